package expr

import (
	"fmt"
	"maps"
	"math/big"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/expr-lang/expr/ast"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
)

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func raise(base, exponent int) *big.Int {
	return new(big.Int).Exp(big.NewInt(int64(base)), big.NewInt(int64(exponent)), nil)
}

// holds reports whether t has the value v.
func holds(t columnar.Type, v *big.Rat) bool {
	scaled := new(big.Rat).Mul(v, new(big.Rat).SetInt(raise(10, t.Scale)))
	switch n := scaled.Num(); {
	case !scaled.IsInt():
		return false
	case t.Kind == columnar.Decimal:
		return n.CmpAbs(raise(10, t.Precision)) < 0
	case t.Kind == columnar.Uint64:
		return n.IsUint64()
	default:
		return n.IsInt64() && (t.Kind == columnar.Int64 || n.Int64() == int64(int32(n.Int64())))
	}
}

// randomColumn favours values at the edges of types and of fast paths.
func randomColumn(r *rand.Rand) (t columnar.Type, values []*big.Rat, text string) {
	precision := oneOf(r, 38, 38, 19, 1+r.IntN(38))
	decimal := columnar.Type{Kind: columnar.Decimal, Precision: precision, Scale: oneOf(r, 0, r.IntN(precision+1))}
	t = oneOf(r, columnar.Type{Kind: columnar.Int32}, intType, uintType, decimal, decimal, decimal)
	var spelt []string
	for len(values) < 40 {
		n := oneOf(r, big.NewInt(0), raise(2, oneOf(r, 31, 32, 63, 64, r.IntN(127))), raise(10, t.Precision), raise(10, r.IntN(39)),
			new(big.Int).Mul(big.NewInt(5), raise(10, r.IntN(38))), new(big.Int).Lsh(big.NewInt(r.Int64()>>r.IntN(63)), oneOf(r, 0, r.UintN(64))))
		n.Add(n, big.NewInt(r.Int64N(3)-1)).Mul(n, big.NewInt(oneOf[int64](r, 1, -1)))
		if v := new(big.Rat).SetFrac(n, raise(10, t.Scale)); holds(t, v) {
			values, spelt = append(values, v), append(spelt, v.FloatString(t.Scale))
		}
	}
	return t, values, strings.Join(spelt, "|")
}

func truncated(v *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Quo(v.Num(), v.Denom())) }

func floored(v *big.Rat) *big.Rat { return new(big.Rat).SetInt(new(big.Int).Div(v.Num(), v.Denom())) }

// exactModels give each expression's true value, or nil if it has none.
var exactModels = map[string]func(a, b *big.Rat) *big.Rat{
	"a + b": func(a, b *big.Rat) *big.Rat { return new(big.Rat).Add(a, b) },
	"a - b": func(a, b *big.Rat) *big.Rat { return new(big.Rat).Sub(a, b) },
	"a * b": func(a, b *big.Rat) *big.Rat { return new(big.Rat).Mul(a, b) },
	"a % b": func(a, b *big.Rat) *big.Rat {
		if b.Sign() == 0 {
			return nil
		}
		whole := truncated(new(big.Rat).Quo(a, b))
		return whole.Sub(a, whole.Mul(whole, b))
	},
	"-a":       func(a, _ *big.Rat) *big.Rat { return new(big.Rat).Neg(a) },
	"int(a)":   func(a, _ *big.Rat) *big.Rat { return truncated(a) },
	"floor(a)": func(a, _ *big.Rat) *big.Rat { return floored(a) },
	"ceil(a)":  func(a, _ *big.Rat) *big.Rat { return new(big.Rat).Neg(floored(new(big.Rat).Neg(a))) },
	"a ?? b":   func(a, _ *big.Rat) *big.Rat { return a },
	"decimal(a, 25, 3)": func(a, _ *big.Rat) *big.Rat {
		v, _ := new(big.Rat).SetString(a.FloatString(3))
		return v
	},
}

func TestExactNumbersAgreeWithBig(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 300 {
		typeA, as, textA := randomColumn(r)
		typeB, bs, textB := randomColumn(r)
		batch := batchOf(t, "a: "+typeA.String(), textA, "b: "+typeB.String(), textB)
		check := func(source string, want func(result columnar.Type, a, b *big.Rat) string) {
			p, err := Compile(source, batch.Schema)
			if source == "a * b" && typeA.Scale+typeB.Scale > columnar.MaxPrecision {
				require.ErrorContains(t, err, "digits after the point")
				return
			}
			require.NoError(t, err)
			for row, got := range run(t, p, batch) {
				require.Equal(t, want(p.Type(), as[row], bs[row]), got, "%s of %s and %s in %s", source, as[row], bs[row], batch.Schema)
			}
		}
		for source, model := range exactModels {
			check(source, func(result columnar.Type, a, b *big.Rat) string {
				if v := model(a, b); v != nil && holds(result, v) {
					return v.FloatString(result.Scale)
				}
				return "FAIL"
			})
		}
		for operator, orders := range map[string][]int{"<": {-1}, "<=": {-1, 0}, "==": {0}, "!=": {-1, 1}, ">": {1}, ">=": {0, 1}} {
			check("a "+operator+" b", func(_ columnar.Type, a, b *big.Rat) string {
				return strconv.FormatBool(slices.Contains(orders, a.Cmp(b)))
			})
		}
		literal := as[0].FloatString(typeA.Scale) + "e0"
		check("a in ["+literal+"]", func(_ columnar.Type, a, _ *big.Rat) string { return strconv.FormatBool(a.Cmp(as[0]) == 0) })
		check("b < "+literal, func(_ columnar.Type, _, b *big.Rat) string { return strconv.FormatBool(b.Cmp(as[0]) < 0) })
	}
}

func TestWideDecimalsDoNotAllocate(t *testing.T) {
	b := batchOf(t, "a: decimal(38,2)", "123456789012345678901234567.89|-5", "b: decimal(38,8)", "7|-123456789012345678901.5")
	for _, source := range []string{"a + b", "a * b", "a % b", "a < b", "a / b", "round(b, 1)", "float(a)"} {
		p, err := Compile(source, b.Schema)
		require.NoError(t, err)
		require.Zero(t, testing.AllocsPerRun(100, func() { p.Eval(b) }), source)
	}
}

func randomSource(r *rand.Rand, depth int) string {
	if depth == 0 {
		return oneOf(r, "a", "1", "0.10", ".5", "1e3", `"é\n\"\\"`, "nil", `$env["a b"]`, "at.x", "tags[0]")
	}
	operand := func() string { return "(" + randomSource(r, r.IntN(depth)) + ")" }
	switch r.IntN(8) {
	case 0, 1:
		return oneOf(r, "-", "not ", "!") + operand()
	case 2:
		return fmt.Sprintf(oneOf(r, "%s ? %s : %s", "if %s { %s } else { %s }", "%s in %s..%s", "max(%s, %s)[%s]"), operand(), operand(), operand())
	}
	return operand() + oneOf(r, "+", "-", "*", "/", "%", "**", "??", "<", "==", "&&", " or ", " contains ", " not in ") + operand()
}

func TestSplitCallKeepsMeaning(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 5000 {
		source := randomSource(r, 5)
		_, arguments, err := SplitCall("sum("+source+")", nil)
		require.NoError(t, err, source)
		want, err := parse(source)
		require.NoError(t, err)
		got, err := parse(arguments[0])
		require.NoError(t, err, source)
		require.Equal(t, ast.Dump(want.origin.syntax), ast.Dump(got.origin.syntax), "%s became %s", source, arguments[0])
	}
}

// Whatever compiles must keep Eval's promises, and give a row the same value in any batch.
func TestRowsAreIndependent(t *testing.T) {
	r, b := rand.New(rand.NewPCG(5, 6)), sample(t)
	names := slices.Sorted(maps.Keys(functions))
	sources := append(b.Schema.Names()[:14], "nil", "0", "2", "-1", "0.5", "1e30", "true", `""`, `"1h"`, `"2024-02-29"`, `duration("1h")`)
	operand := func() string { return "(" + sources[r.IntN(1+r.IntN(len(sources)))] + ")" }
	for len(sources) < 3000 {
		arguments := []string{operand(), operand(), operand()}
		source := oneOf(r,
			oneOf(r, names...)+"("+strings.Join(arguments[:r.IntN(4)], ", ")+")",
			arguments[0]+oneOf(r, "+", "-", "*", "/", "%", "**", "??", "<", "==", "&&", "||", " contains ")+arguments[1],
			oneOf(r, "p", "q", "a % b > 0")+" ? "+arguments[0]+" : "+arguments[1],
			arguments[0]+oneOf(r, "", " in ")+"["+arguments[1]+"]",
			oneOf(r, "-", "!")+arguments[0])
		p, err := Compile(source, b.Schema)
		if err != nil {
			require.ErrorContains(t, err, "(1:", "an error without a position")
			continue
		}
		sources = append(sources, source)
		for row, want := range run(t, p, b) {
			require.Equal(t, []string{want}, run(t, p, pick(b, int32(row))), source)
		}
	}
}

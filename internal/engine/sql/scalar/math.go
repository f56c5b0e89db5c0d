package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var errDomain = errors.New("the argument is outside the function's range")

func mathFunctions() table {
	functions := table{
		{"pi() float8", rewritten(func(e *rel.Expr) (*rel.Expr, error) {
			return readLiteral(Literal(fmt.Sprint(math.Pi), e.At), e.Type)
		})},
		{"atan2(float8, float8) float8", pure2(math.Atan2)},
		{"finite only(float8) float8", try1(finiteOnly)},
		{"sign(float8) float8", pure1(sign)},
		{"sign(numeric) numeric", rewritten(func(e *rel.Expr) (*rel.Expr, error) {
			return cast(apply(e.Name, held[double], cast(e.Args[0], held[double])), held[numeric]), nil
		})},
		{"power(float8, float8) float8", try2(power)},
		{"power(numeric, numeric) numeric", try2(power).checked(inexactly)},
		{"pow(any, any) any", alias("power")},
		{"^(any, any) any", alias("power")},
		{"log(any) any", alias("log10")},
		{"log(numeric, numeric) numeric", try2(logarithm).checked(inexactly)},
	}
	for name, f := range map[string]func(float64) float64{"sqrt": math.Sqrt, "exp": math.Exp, "ln": math.Log, "log10": log10} {
		functions = append(functions, function{name + "(float8) float8", finite(f)}, function{name + "(numeric) numeric", finite(f).checked(inexactly)})
	}
	for name, f := range map[string]func(float64) float64{
		"cbrt": math.Cbrt, "sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
		"radians": func(x float64) float64 { return x * (math.Pi / 180) }, "degrees": func(x float64) float64 { return x / (math.Pi / 180) },
	} {
		functions = append(functions, function{name + "(float8) float8", finite(f)})
	}
	return functions
}

func inexactly(e *rel.Expr) (*rel.Expr, error) {
	e.Type, e.Args = inexact, rel.Map(e.Args, func(arg *rel.Expr) *rel.Expr { return cast(arg, inexact) })
	return e, nil
}

// finite fails where a function makes NaN or an infinity of what was not.
func finite(f func(float64) float64) body {
	return try1(func(x float64) (float64, error) { return checkFloat(f(x), x) })
}

func checkFloat(result float64, from ...float64) (float64, error) {
	switch {
	case math.IsNaN(result) && !slices.ContainsFunc(from, math.IsNaN):
		return 0, errDomain
	case math.IsInf(result, 0) && !slices.ContainsFunc(from, func(x float64) bool { return math.IsInf(x, 0) }):
		return 0, errDomain
	}
	return result, nil
}

func sign(x float64) float64 {
	if math.IsNaN(x) {
		return 0
	}
	return float64(cmp.Compare(x, 0))
}

func power(x, y float64) (float64, error) {
	if x == 0 && y < 0 || x < 0 && y > math.Floor(y) {
		return 0, errDomain
	}
	return checkFloat(math.Pow(x, y), x, y)
}

func log10(x float64) float64 { return exactExponent(math.Log10(x), 10, x) }

func logarithm(base, x float64) (float64, error) {
	if base <= 0 {
		return 0, errDomain
	}
	return checkFloat(exactExponent(math.Log(x)/math.Log(base), base, x), base, x)
}

// exactExponent makes the logarithm of a whole power whole, so that floor gives the right one.
func exactExponent(exponent, base, x float64) float64 {
	if whole := math.Round(exponent); math.Pow(base, whole) == x {
		return whole
	}
	return exponent
}

package scalar

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// comparison is an operator's spelling in pipeline expressions, and its result for less, equal and greater.
type comparison struct {
	symbol string
	holds  [3]bool
}

var comparisonOf = map[string]comparison{
	rel.Equal: {"==", [3]bool{false, true, false}}, rel.NotEqual: {"!=", [3]bool{true, false, true}},
	rel.Less: {"<", [3]bool{true, false, false}}, rel.LessOrEqual: {"<=", [3]bool{true, true, false}},
	rel.Greater: {">", [3]bool{false, false, true}}, rel.GreaterOrEqual: {">=", [3]bool{false, true, true}},
}

func comparisons() table {
	functions := table{
		{"!=(any, any) boolean", alias(rel.NotEqual)},
		{rel.Same + "(any, any) boolean", withNulls(comparing(comparisonOf[rel.Equal])).safe().checked(aligned)},
		{"is distinct from(any, any) boolean", negated(rel.Same)},
		{"in(any, any...) boolean", body{check: aligned, tree: inTree, isSafe: true}},
		{"sort key(any...) bytea", withNulls(sortKey).safe()},
		{"zero signs(any) bytea", withNulls(zeroSigns).safe()},
		{"float rank(any) bigint", pure1(floatRank)},
		{"float of rank(bigint) float8", pure1(floatOfRank)},
	}
	for name, c := range comparisonOf {
		functions = append(functions, function{name + "(any, any) boolean", body{check: aligned, tree: c.tree, isSafe: true}})
	}
	return functions
}

func hasOrder(t rel.Type) error {
	if t.Form == rel.JSON || t.Form == rel.JSONB || t.IsMap() {
		return fmt.Errorf("values of %s cannot be compared: pick a part of them, as with ->> or [key]", typeName(t))
	}
	return nil
}

// Comparable refuses what GROUP BY, DISTINCT and set operations cannot take. What it accepts is its own [Key].
func Comparable(e *rel.Expr) error {
	// Differences of times have one spelling for each length, and so has a constant.
	if is(e, interval) && !isConstant(e) && (!e.Is(rel.Minus) || !is(e.Args[0], local, instant)) {
		return rel.Errorf(e.At, "intervals cannot be grouped, because equal ones such as '1 day' and '24 hours' differ: use extract(epoch FROM x)")
	}
	return placed(e.At, hasOrder(e.Type))
}

// Key gives equal values equal bytes, for joins and partitions. It keeps the type. The engine's keys already take -0 for 0, and all NaNs for one.
func Key(e *rel.Expr) *rel.Expr {
	if is(e, interval) {
		return apply("interval key", e.Type, e)
	}
	return Settle(e)
}

// aligned holds the operands of a comparison alike. It leaves alone what already is, so that passes still see columns.
func aligned(e *rel.Expr) (*rel.Expr, error) {
	t, err := common(e.Args)
	if err != nil {
		return nil, rel.Errorf(e.At, "cannot compare: %v", err)
	}
	holds := comparisonOf[e.Name].holds
	isInequality := holds[0] != holds[2]
	e.Args, err = each(e.Args, func(arg *rel.Expr) (*rel.Expr, error) {
		if !is(arg, unknown) && arg.Type.Equal(t.Type) || isInequality && t.Kind == columnar.Decimal && arg.Type.Kind == t.Kind {
			return arg, nil
		}
		return convert(arg, t)
	})
	return e, cmp.Or(err, hasOrder(t))
}

func isNaN(e *rel.Expr) bool { return e.Value == "NaN" && e.Type.Kind == columnar.Float64 }

func (c comparison) tree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	left, right := e.Args[0], e.Args[1]
	isFloat := left.Type.Kind == columnar.Float64 && right.Type.Kind == columnar.Float64
	switch {
	case is(left, interval, array, mapping, record), isFloat && (!isConstant(right) || isNaN(right)):
		return rowwise(comparing(c)).tree(e, args)
	case isFloat && c.holds[2] && !c.holds[0]: // NaN is greater than any number, which is to say not less.
		return expr.Unary("not", expr.Binary(map[string]string{">": "<=", ">=": "<"}[c.symbol], args[0], args[1]))
	}
	return expr.Binary(c.symbol, args[0], args[1])
}

func comparing(c comparison) func(*rel.Expr) expr.RowFunc {
	return func(e *rel.Expr) expr.RowFunc {
		compare := comparer(e.Args[0].Type)
		return func(out *column, in []*column, row int) error {
			appendBool(out, c.holds[1+compare(in[0], row, in[1], row)])
			return nil
		}
	}
}

func inTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	if all(e.Args[1:], isConstant) && !slices.ContainsFunc(e.Args[1:], isNull) && !slices.ContainsFunc(e.Args, isNaN) && !is(e.Args[0], interval, array, record) {
		return expr.Binary("in", args[0], expr.List(args[1:]...))
	}
	return rowwiseIn.tree(e, args)
}

var rowwiseIn = withNulls(func(e *rel.Expr) expr.RowFunc {
	compare := comparer(e.Args[0].Type)
	return func(out *column, in []*column, row int) error {
		isUnknown := in[0].IsNull(row)
		for _, member := range in[1:] {
			if member.IsNull(row) {
				isUnknown = true
			} else if compare(in[0], row, member, row) == 0 {
				appendBool(out, true)
				return nil
			}
		}
		if isUnknown {
			out.AppendNull()
		} else {
			appendBool(out, false)
		}
		return nil
	}
})

// comparer orders two values of a type as PostgreSQL does. Nulls are equal, and last.
func comparer(t rel.Type) func(a *column, i int, b *column, j int) int {
	var left, right []byte
	return func(a *column, i int, b *column, j int) int {
		switch {
		case a.IsNull(i) || b.IsNull(j):
		case t.Kind == columnar.Int64:
			return cmp.Compare(a.Ints[i], b.Ints[j])
		case t.Kind == columnar.Float64:
			return cmp.Compare(floatRank(a.Floats[i]), floatRank(b.Floats[j]))
		case t.Kind == columnar.String:
			return bytes.Compare(a.Bytes(i), b.Bytes(j))
		}
		left, right = appendKey(left[:0], a, i, t.Form), appendKey(right[:0], b, j, t.Form)
		return bytes.Compare(left, right)
	}
}

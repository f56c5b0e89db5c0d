package expr

import (
	"fmt"
	"math"

	"github.com/varve-stream/varve/columnar"
)

func not(n *node) *node {
	return vector(boolType, func(_ *frame, out *column, in []*column) {
		for row, v := range in[0].Ints {
			out.Ints[row] = v ^ 1
		}
	}, n)
}

// logical builds three-valued and and or.
func logical(operator string, left, right *node) (*node, error) {
	if !both(left, right, bools|nils) {
		return nil, fmt.Errorf("%s takes two bools, not %s and %s: compare each side, as in x != nil or x > 0", operator, left, right)
	}
	// One operand with this value decides the result, even beside null.
	decisive := bit(operator == "or" || operator == "||")
	decides := func(c *column, row int) bool { return c.Ints[row] == decisive && !c.IsNull(row) }
	out := columnar.NewColumn(boolType)
	var a *column
	isOpen := &guard{needed: func(row int) bool { return !decides(a, row) }}
	return &node{typ: boolType, eval: func(f *frame) *column {
		a = left.eval(f)
		b := f.evalWhere(right, isOpen)
		out.Ints, out.Nulls = resize(out.Ints, f.rows), out.Nulls[:0]
		// Null slots hold zero, so these rows come out right, null or not.
		for row, x := range a.Ints {
			y := b.Ints[row]
			out.Ints[row] = x&y | decisive&(x|y)
		}
		addNulls(out, a.Nulls)
		addNulls(out, b.Nulls)
		for row, null := range out.Nulls {
			out.Nulls[row] = null && !decides(a, row) && !decides(b, row)
		}
		out.Truncate(f.rows) // Nulls is then empty if no row is null.
		return out
	}}, nil
}

// nullTest builds == nil if wantNull is set, and != nil otherwise.
func nullTest(n *node, wantNull bool) *node {
	out := columnar.NewColumn(boolType)
	return &node{typ: boolType, eval: func(f *frame) *column {
		in := n.eval(f)
		out.Ints = resize(out.Ints, f.rows)
		for row := range out.Ints {
			out.Ints[row] = bit(in.IsNull(row) == wantNull)
		}
		return out
	}}
}

// branch builds a conditional. A null condition takes the second branch, as in SQL.
func branch(condition, first, second *node) (*node, error) {
	first, second, err := unify("a conditional", first, second)
	if err != nil {
		return nil, err
	}
	out := columnar.NewColumn(first.typ)
	var takeFirst []int64
	isTrue, isNotTrue := &guard{needed: func(row int) bool { return takeFirst[row] != 0 }}, &guard{needed: func(row int) bool { return takeFirst[row] == 0 }}
	return &node{typ: out.Type, eval: func(f *frame) *column {
		takeFirst = condition.eval(f).Ints
		choose(out, takeFirst, f.evalWhere(first, isTrue), f.evalWhere(second, isNotTrue))
		return out
	}}, nil
}

func coalesce(first, second *node) (*node, error) {
	first, second, err := unify("??", first, second)
	if err != nil {
		return nil, err
	}
	out := columnar.NewColumn(first.typ)
	var takeFirst []int64
	isNull := &guard{needed: func(row int) bool { return takeFirst[row] == 0 }}
	return &node{typ: out.Type, eval: func(f *frame) *column {
		a := first.eval(f)
		if len(a.Nulls) == 0 {
			return a
		}
		takeFirst = resize(takeFirst, f.rows)
		for row := range takeFirst {
			takeFirst[row] = bit(!a.IsNull(row))
		}
		choose(out, takeFirst, a, f.evalWhere(second, isNull))
		return out
	}}, nil
}

// extreme builds min or max, which keeps its first argument where operator holds.
func extreme(name, operator string) func(args []*node) (*node, error) {
	fold := func(args []*node) (*node, error) {
		best := args[0]
		for _, next := range args[1:] {
			a, b, err := unify(name, best, next)
			if err != nil {
				return nil, err
			}
			order, want := comparer(a.typ, b.typ), outcomes[operator]
			var takeFirst []int64
			best = strict(a.typ, func(f *frame, out *column, in []*column) {
				takeFirst = resize(takeFirst, f.rows)
				order(takeFirst, in[0], in[1], &want)
				// A NaN wins on either side, as in an aggregate.
				for row, x := range in[0].Floats[:min(f.rows, len(in[0].Floats))] {
					takeFirst[row] |= bit(math.IsNaN(x))
				}
				for row, null := range out.Nulls {
					if null {
						takeFirst[row] = bit(in[0].IsNull(row))
					}
				}
				choose(out, takeFirst, in[0], in[1])
			}, a, b)
		}
		return best, nil
	}
	return func(args []*node) (*node, error) { return withLiterals(fold, args...) }
}

// choose fills out from a where takeFirst is set, and from b elsewhere.
func choose(out *column, takeFirst []int64, a, b *column) {
	out.Truncate(0)
	sides := [2]*column{b, a}
	if out.Children != nil || a.HasClamped() || b.HasClamped() {
		for row, side := range takeFirst {
			out.AppendRange(sides[side], row, row+1)
		}
		return
	}
	switch out.Type.Kind {
	case columnar.String, columnar.Bytes:
		for row, side := range takeFirst {
			out.AppendBytes(sides[side].Bytes(row))
		}
	case columnar.Float64:
		out.Floats = blend(out.Floats, takeFirst, a.Floats, b.Floats)
	case columnar.Decimal:
		out.Decimals = blend(out.Decimals, takeFirst, a.Decimals, b.Decimals)
	default:
		out.Ints = blend(out.Ints, takeFirst, a.Ints, b.Ints)
	}
	nulls := resize(out.Nulls, max(len(a.Nulls), len(b.Nulls)))
	clear(nulls)
	for side, from := range sides {
		for row, isNull := range from.Nulls {
			nulls[row] = bit(nulls[row])|bit(isNull)&bit(takeFirst[row] == int64(side)) != 0 // with no branch to guess
		}
	}
	out.Nulls = nulls
	out.Truncate(len(takeFirst)) // Nulls is then empty if no row is null.
}

func blend[T slot](out []T, takeFirst []int64, a, b []T) []T {
	out = resize(out, len(takeFirst))
	sides := [2][]T{b, a}
	for row, side := range takeFirst {
		out[row] = sides[side&1][row]
	}
	return out
}

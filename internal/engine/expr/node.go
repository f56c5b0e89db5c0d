package expr

import (
	"errors"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

type column = columnar.Column

var (
	errOverflow  = errors.New("the result does not fit its type")
	errZero      = errors.New("division by zero")
	errNotFinite = errors.New("the result is not a finite number")
	errTooLong   = errors.New("the text of one batch would pass 2 GiB")
)

// node is a typed part of an expression. It owns the column that eval returns,
// unless that is one of the batch's.
type node struct {
	typ  columnar.Type
	eval func(*frame) *column
	// value is the one row of a constant. A node of constants that fails has
	// broken instead, and fails only the rows that need it.
	value  *column
	broken error
	// untyped marks a number made of literals alone. If one of them has a
	// fraction, exact builds the same number with decimals for floats.
	untyped bool
	exact   func() (*node, error)
}

// frame is the state of one evaluation.
type frame struct {
	columns  []*column
	rows     int
	failures []failure
	// guards are those of the branches that the node at work is in, outermost first.
	guards []*guard
}

// guard says which rows need a branch. It belongs to one node.
type guard struct {
	needed func(row int) bool
	// skipped marks the rows that this or an outer guard rules out. It is empty until a costly kernel asks.
	skipped []bool
}

type failure struct {
	row int
	err error
	// site spells the innermost part of the source that failed.
	site func() string
}

// fail makes a row of a [vector] kernel's output null. A row that is null
// already was computed from a placeholder, and does not fail.
func (f *frame) fail(out *column, row int, err error) {
	if !out.IsNull(row) {
		setNull(out, row)
		f.failures = append(f.failures, failure{row: row, err: err})
	}
}

// evalWhere evaluates n for the rows that need it. The others do not fail, and may hold anything.
func (f *frame) evalWhere(n *node, g *guard) *column {
	start := len(f.failures)
	f.guards, g.skipped = append(f.guards, g), g.skipped[:0]
	result := n.eval(f)
	kept := slices.DeleteFunc(f.failures[start:], func(x failure) bool { return !g.needed(x.row) })
	f.failures, f.guards = f.failures[:start+len(kept)], f.guards[:len(f.guards)-1]
	return result
}

// skipped marks the rows that do not need the node at work. It is empty outside any branch.
func (f *frame) skipped() (outer []bool) {
	for _, g := range f.guards {
		for row := len(g.skipped); row < f.rows; row++ {
			g.skipped = append(g.skipped, outer != nil && outer[row] || !g.needed(row))
		}
		outer = g.skipped
	}
	return outer
}

// constant repeats a column of one row.
func constant(value *column) *node {
	out := columnar.NewColumn(value.Type)
	return &node{typ: value.Type, value: value, eval: func(f *frame) *column {
		if out.Len() == 0 {
			out.AppendRange(value, 0, 1)
		}
		for have := out.Len(); have < f.rows; have = out.Len() {
			out.AppendRange(out, 0, min(have, f.rows-have))
		}
		out.Truncate(f.rows)
		return out
	}}
}

func intConstant(t columnar.Type, v int64) *node {
	return constant(&column{Type: t, Ints: []int64{v}})
}

func textConstant(t columnar.Type, text []byte) *node {
	value := columnar.NewColumn(t)
	value.AppendBytes(text)
	return constant(value)
}

func nullConstant(t columnar.Type) *node {
	value := columnar.NewColumn(t)
	value.AppendNull()
	return constant(value)
}

// strict builds a node that is null wherever an argument is. Its kernel finds
// out empty but for those nulls. Constant arguments are computed once.
func strict(t columnar.Type, kernel func(f *frame, out *column, in []*column), args ...*node) *node {
	out, in := columnar.NewColumn(t), make([]*column, len(args))
	n := &node{typ: t, eval: func(f *frame) *column {
		out.Truncate(0)
		for i, arg := range args {
			in[i] = arg.eval(f)
			addNulls(out, in[i].Nulls)
		}
		kernel(f, out, in)
		return out
	}}
	if slices.ContainsFunc(args, func(arg *node) bool { return arg.value == nil }) {
		return n
	}
	once := frame{rows: 1}
	n.eval(&once)
	if len(once.failures) > 0 {
		n.broken = once.failures[0].err
		return n
	}
	return constant(out)
}

// vector builds a strict node of fixed width. Its kernel fills every slot of
// out, null or not, so that it can be a plain loop.
func vector(t columnar.Type, kernel func(f *frame, out *column, in []*column), args ...*node) *node {
	return strict(t, func(f *frame, out *column, in []*column) {
		switch t.Kind {
		case columnar.Float64:
			out.Floats = resize(out.Floats, f.rows)
			kernel(f, out, in)
			zeroNulls(out.Floats, out.Nulls)
		case columnar.Decimal:
			out.Decimals = resize(out.Decimals, f.rows)
			kernel(f, out, in)
			zeroNulls(out.Decimals, out.Nulls)
		default:
			out.Ints = resize(out.Ints, f.rows)
			kernel(f, out, in)
			zeroNulls(out.Ints, out.Nulls)
		}
	}, args...)
}

// rowwise builds a strict node from a function that is called for the rows that
// are needed and not null. The function appends one row to out, or nothing if it fails.
func rowwise(t columnar.Type, appendRow func(out *column, in []*column, row int) error, args ...*node) *node {
	return strict(t, func(f *frame, out *column, in []*column) {
		addNulls(out, f.skipped())
		for row := range f.rows {
			if out.IsNull(row) {
				out.AppendNull()
			} else if err := appendRow(out, in, row); err != nil {
				f.fail(out, row, err)
				out.AppendNull()
			}
		}
	}, args...)
}

// mapped builds a strict node of fixed width from a function of one row.
func mapped[T slot](t columnar.Type, value func(in []*column, row int) (T, error), args ...*node) *node {
	return vector(t, func(f *frame, out *column, in []*column) {
		values := slots[T](out)
		for row := range values {
			if out.IsNull(row) {
				continue
			}
			var err error
			if values[row], err = value(in, row); err != nil {
				f.fail(out, row, err)
			}
		}
	}, args...)
}

// textual builds a strict string node from a function that appends one row's text.
func textual(appendText func(to []byte, in []*column, row int) []byte, args ...*node) *node {
	return rowwise(stringType, func(out *column, in []*column, row int) error {
		return endText(out, appendText(out.Data, in, row))
	}, args...)
}

// endText adds a row to out, given its Data with that row's text appended.
func endText(out *column, data []byte) error {
	if len(data) > math.MaxInt32 {
		return errTooLong
	}
	out.Data, out.Offsets = data, append(out.Offsets, int32(len(data)))
	return nil
}

// relabel gives n another type that is held in the same way.
func relabel(n *node, t columnar.Type) *node {
	view := func(c *column) column {
		v := *c
		v.Type = t
		return v
	}
	if n.value != nil {
		return constant(new(view(n.value)))
	}
	var out column
	return &node{typ: t, eval: func(f *frame) *column {
		out = view(n.eval(f))
		return &out
	}}
}

// shared lets n be read twice and computed once, or nesting would double the work at
// each level. Every evaluation of again must follow one of first.
func shared(n *node) (first, again *node) {
	if n.value != nil {
		return n, n
	}
	var result *column
	first, again = new(*n), new(*n)
	first.eval = func(f *frame) *column {
		result = n.eval(f)
		return result
	}
	again.eval = func(*frame) *column { return result }
	return first, again
}

// slot is a value of fixed width.
type slot interface {
	int64 | float64 | decimal128.Num
}

// slots returns the slice of c that holds T. Kernels call it once per batch.
func slots[T slot](c *column) []T {
	var values []T
	switch to := any(&values).(type) {
	case *[]int64:
		*to = c.Ints
	case *[]float64:
		*to = c.Floats
	case *[]decimal128.Num:
		*to = c.Decimals
	}
	return values
}

// resize returns n slots, which hold anything.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

func zeroNulls[T slot](values []T, nulls []bool) {
	var zero T
	for row, null := range nulls {
		if null {
			values[row] = zero
		}
	}
}

func setNull(c *column, row int) {
	for len(c.Nulls) <= row {
		c.Nulls = append(c.Nulls, false)
	}
	c.Nulls[row] = true
}

func addNulls(c *column, nulls []bool) {
	shared := min(len(c.Nulls), len(nulls))
	for row, null := range nulls[:shared] {
		c.Nulls[row] = c.Nulls[row] || null
	}
	c.Nulls = append(c.Nulls, nulls[shared:]...)
}

// copyWithNulls makes out a copy of from in which the marked rows are null.
func copyWithNulls(out, from *column, nulls []bool) {
	out.Truncate(0)
	start := 0
	for row, null := range nulls {
		if null {
			out.AppendRange(from, start, row)
			out.AppendNull()
			start = row + 1
		}
	}
	out.AppendRange(from, start, from.Len())
}

func bit(b bool) int64 {
	if b {
		return 1
	}
	return 0
}

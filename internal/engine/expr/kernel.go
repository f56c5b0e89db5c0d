package expr

import (
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// RowFunc appends one row's result to out. After an error, what it appended is dropped.
type RowFunc = func(out *columnar.Column, in []*columnar.Column, row int) error

// Kernel is a function of another language, which text cannot call.
type Kernel struct {
	Type columnar.Type
	// TakesNulls has it called for every row that needs it. Otherwise a null argument gives null.
	TakesNulls bool
	// Open is called once for each program, so that what it returns may keep state.
	Open func() RowFunc
}

// Apply calls a kernel with arguments that are known to suit it.
func Apply(k Kernel, args ...*Tree) *Tree { return &Tree{form: kernelForm, value: k, args: args} }

// Constant is the one row of a column, which keeps its type whatever is beside it.
func Constant(value *columnar.Column) *Tree { return &Tree{form: literalForm, value: value} }

// Spelt returns the tree with the spelling that its errors show.
func (t *Tree) Spelt(spelling func() string) *Tree {
	spelt := *t
	spelt.spelling = spelling
	return &spelt
}

func (c *compiler) apply(k Kernel, arguments []*Tree) (*node, error) {
	args, err := c.compileAll(arguments)
	if err != nil {
		return nil, err
	}
	out, in, appendRow := columnar.NewColumn(k.Type), make([]*column, len(args)), k.Open()
	var skipped column
	return &node{typ: k.Type, eval: func(f *frame) *column {
		out.Truncate(0)
		skipped.Nulls = append(skipped.Nulls[:0], f.skipped()...)
		for i, arg := range args {
			if in[i] = arg.eval(f); !k.TakesNulls {
				addNulls(&skipped, in[i].Nulls)
			}
		}
		for row := range f.rows {
			if skipped.IsNull(row) {
				out.AppendNull()
				continue
			}
			err := appendRow(out, in, row)
			if err == nil && isOverfull(out) {
				err = errTooLong
			}
			if err != nil {
				out.Truncate(row)
				out.AppendNull()
				f.failures = append(f.failures, failure{row: row, err: err})
			}
		}
		return out
	}}, nil
}

func isOverfull(c *column) bool {
	return len(c.Data) > math.MaxInt32 || len(c.Children) > 0 && slices.ContainsFunc(c.Children, isOverfull)
}

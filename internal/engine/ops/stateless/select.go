package stateless

import (
	"slices"
	"strconv"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
)

// Select keeps the listed columns, in that order. A hidden column that is
// listed stops being hidden.
type Select struct {
	Columns []string

	renames op.Renames
}

// Kind implements op.Step.
func (*Select) Kind() op.Kind { return op.Kind{Name: "select", Pure: true} }

// Plan implements op.Step.
func (s *Select) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	if len(s.Columns) == 0 {
		report.Errorf("it selects nothing: list the columns to keep")
	}
	var out op.Edge
	out, s.renames = in.Losing(slices.DeleteFunc(in.Columns.Names(), func(name string) bool { return slices.Contains(s.Columns, name) })...)
	out.Columns = in.Fields(s.Columns, report)
	out.Hidden = slices.DeleteFunc(slices.Clone(out.Hidden), func(f columnar.Field) bool { return slices.Contains(s.Columns, f.Name) })
	if !op.ContainsAll(s.Columns, in.Identity) {
		out.Identity = nil
	}
	if !op.ContainsAll(out.All().Names(), out.PlacedBy) {
		out.PlacedBy = nil
	}
	if report.Count() > before {
		return op.Props{}
	}
	return op.Props{Out: out, PassesTombstones: true}
}

// Needs implements op.Step.
func (*Select) Needs(wanted op.Names) op.Names { return wanted }

// Open implements op.Step.
func (s *Select) Open(at *op.Context) (op.Operator, error) {
	return newPassOperator(at, s.renames), nil
}

// Merge interleaves the rows of nodes that have the same columns.
type Merge struct{}

// Kind implements op.Step.
func (*Merge) Kind() op.Kind { return op.Kind{Name: "merge", Inputs: op.ManyInputs, Pure: true} }

// Prepare implements op.Preparer. If any input is a table all become one, and their rows get keys of one form.
func (*Merge) Prepare(inputs []op.Edge, _ op.Reporter) (chains [][]op.Inner) {
	if slices.ContainsFunc(inputs, op.Edge.IsTable) {
		for i, in := range inputs {
			chains = append(chains, changes.Tagged(in, strconv.Itoa(i+1)))
		}
	}
	return chains
}

// Plan implements op.Step.
func (*Merge) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	out, before := inputs[0], report.Count()
	out.Identity = nil
	for _, in := range inputs {
		if len(in.Columns) != len(out.Columns) || len(op.SharedFields(out.Columns, in.Columns)) != len(out.Columns) {
			report.Errorf("its inputs have different columns, (%s) and (%s): make them alike with select or derive", out.Columns, in.Columns)
		}
		// An operator's promise is about its own rows: another input may place the same key elsewhere.
		if !in.Original || !slices.Equal(in.PlacedBy, out.PlacedBy) || !slices.Equal(in.Topics, inputs[0].Topics) {
			out.PlacedBy = nil
		}
		if in.EventColumn != out.EventColumn {
			out.EventColumn = ""
		}
		out.Hidden, out.Topics = op.SharedFields(out.Hidden, in.Hidden), op.SortedUnion(out.Topics, in.Topics)
		out.Original, out.MayBeLate = out.Original && in.Original, out.MayBeLate || in.MayBeLate
	}
	if report.Count() > before {
		return op.Props{}
	}
	if !out.IsTable() {
		return op.Props{Out: out, PassesTombstones: true}
	}
	// Each input's keys live in their own way, and the state behind it needs one.
	props := op.Props{Out: out, Keyed: &op.Keying{By: out.UpdateKey}}
	for i := range inputs {
		props.Require = append(props.Require, op.Requirement{Side: "-" + strconv.Itoa(i+1)})
	}
	return props
}

// Needs implements op.Step.
func (*Merge) Needs(wanted op.Names) op.Names { return wanted }

// Open implements op.Step.
func (*Merge) Open(at *op.Context) (op.Operator, error) { return newPassOperator(at, nil), nil }

// passOperator hands every input's rows on, with the columns that the node carries.
type passOperator struct {
	*op.Context
	op.NoFlush
	carry []*op.Projection
}

func newPassOperator(at *op.Context, renames op.Renames) *passOperator {
	operator := &passOperator{Context: at}
	for _, input := range at.In {
		operator.carry = append(operator.carry, renames.Projection(input.Carried, at.Carried))
	}
	return operator
}

func (p *passOperator) Push(input int, in *op.Batch) error { return p.Emit(p.carry[input].Of(in)) }

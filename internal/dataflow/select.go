package dataflow

import (
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

// Select keeps the listed columns, in that order. A hidden column that is
// listed stops being hidden.
type Select struct{ Columns []string }

func (*Select) kind() string { return "select" }

func (s *Select) describe(inputs []edge, report reporter) edge {
	in, before := inputs[0], report.count()
	if len(s.Columns) == 0 {
		report.errorf("it selects nothing: list the columns to keep")
	}
	if !containsAll(s.Columns, in.updateKey) {
		report.errorf("updates need their key: keep %s", strings.Join(in.updateKey, ", "))
	}
	out := in
	out.columns = in.fields(s.Columns, report)
	out.hidden = slices.DeleteFunc(slices.Clone(in.hidden), func(f columnar.Field) bool { return slices.Contains(s.Columns, f.Name) })
	if !containsAll(out.all().Names(), in.placedBy) {
		out.placedBy = nil
	}
	if report.count() > before {
		return edge{}
	}
	return out
}

func (*Select) needs(_ *node, wanted names) names { return wanted }

func (*Select) open(at *site) (operator, error) { return newPassOperator(at), nil }

// Merge interleaves the rows of nodes that have the same columns.
type Merge struct{}

func (*Merge) kind() string { return "merge" }

func (*Merge) describe(inputs []edge, report reporter) edge {
	out, before := inputs[0], report.count()
	for _, in := range inputs {
		in.requireAppendOnly(report)
		if len(in.columns) != len(out.columns) || len(sharedFields(out.columns, in.columns)) != len(out.columns) {
			report.errorf("its inputs have different columns, (%s) and (%s): make them alike with select or derive", out.columns, in.columns)
		}
		// An operator's promise is about its own rows: another input may place the same key elsewhere.
		if !in.original || !slices.Equal(in.placedBy, out.placedBy) || !slices.Equal(in.topics, inputs[0].topics) {
			out.placedBy = nil
		}
		out.hidden, out.topics = sharedFields(out.hidden, in.hidden), sortedUnion(out.topics, in.topics)
		out.original, out.mayBeOvertaken = out.original && in.original, out.mayBeOvertaken || in.mayBeOvertaken
	}
	if report.count() > before {
		return edge{}
	}
	return out
}

func sharedFields(a, b columnar.Schema) columnar.Schema {
	return slices.DeleteFunc(slices.Clone(a), func(f columnar.Field) bool {
		at := b.Index(f.Name)
		return at < 0 || !b[at].Type.Equal(f.Type) && !isUntyped(f) && !isUntyped(b[at])
	})
}

func (*Merge) needs(_ *node, wanted names) names { return wanted }

func (*Merge) open(at *site) (operator, error) { return newPassOperator(at), nil }

// passOperator hands every input's rows on, with the columns that the node carries.
type passOperator struct {
	*site
	carry []*view
}

func newPassOperator(at *site) *passOperator {
	op := &passOperator{site: at}
	for _, input := range at.inputs {
		op.carry = append(op.carry, newView(input.carried, at.carried))
	}
	return op
}

func (p *passOperator) push(input int, in *rows) error { return p.emit(p.carry[input].of(in)) }

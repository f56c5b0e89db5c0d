package lower

import (
	"fmt"

	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// countRows stands in where an aggregate has no value of its own.
var countRows = op.Assignment{Name: "(rows)", Expression: "count()"}

func (l *lowering) aggregate(n *rel.Node, a rel.Aggregate) flow {
	var operands []rel.Item
	for _, m := range a.Measures {
		if m.Argument != nil {
			operands = append(operands, valueOf(m.Argument))
		}
	}
	in := l.project(n, l.input(n, nil), a.By, operands)
	if len(a.Measures) == 0 && len(a.By) > 0 && a.Window == nil {
		return l.add(n, "distinct", &aggregate.Distinct{}, in)
	}
	step := &aggregate.Aggregate{By: in.namesOf(a.By), Always: len(a.By) == 0 && a.Window == nil}
	if a.Window != nil {
		step.Window = new(a.Window.Window)
		l.checkWindowed(n, in)
	}
	for _, m := range a.Measures {
		step.Values = append(step.Values, op.Assignment{Name: heldName(m.Name), Expression: spellMeasure(m, in)})
	}
	if len(a.Measures) == 0 {
		step.Values = []op.Assignment{countRows}
	}
	out := l.add(n, "aggregate", step, in)
	for i := 0; i < len(a.Measures) && l.err == nil; i++ {
		out.names[a.Measures[i].Name] = step.Values[i].Name
	}
	return withBounds(out, a.Window)
}

// spellMeasure is as a pipeline file has it.
func spellMeasure(m rel.Measure, in flow) string {
	if m.Argument == nil {
		return m.Function + "()"
	}
	function, arguments := m.Function, expr.Reference(in.names[valueOf(m.Argument).Name])
	if m.Distinct {
		function += "_distinct"
	}
	if accumulator.TakesFraction(function) {
		arguments += fmt.Sprint(", ", m.Fraction)
	}
	return function + "(" + arguments + ")"
}

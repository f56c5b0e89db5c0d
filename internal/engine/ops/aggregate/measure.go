package aggregate

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// measure is one checked value of an aggregate, such as total: sum(amount).
type measure struct {
	accumulator.Call
	accumulator.Function
	// operands are the expressions that its accumulator takes.
	operands []*expr.Tree
	reads    []string
}

func parseMeasure(value op.Assignment, in op.Edge, report op.Reporter) (measure, bool) {
	call, condition := splitCondition(value.Expression)
	function, arguments, err := expr.SplitCall(call, in.All())
	var fraction float64
	switch err = cmp.Or(err, accumulator.CheckName(function)); {
	case err != nil:
		report.Errorf("%v", err)
		return measure{}, false
	case accumulator.TakesFraction(function):
		if fraction, err = parseFraction(function, arguments); err != nil {
			report.Errorf("%v", err)
			return measure{}, false
		}
		arguments = arguments[:1]
	case len(arguments) > 1 || len(arguments) == 0 && function != "count":
		report.Errorf("%s takes one argument, as in %[1]s(amount)", function)
		return measure{}, false
	}
	m := measure{Call: accumulator.Call{Function: function, Name: value.Name, Text: strings.Join(arguments, ""), Fraction: fraction, Weighted: in.IsTable()}}
	// A table's rows that were stored before a count was added must not be taken off it, so it needs an operand that they lack.
	if m.Text != "" || condition != "" || m.Weighted {
		operand := parseOperand(m.Text, condition, in, report)
		if operand == nil {
			return measure{}, false
		}
		program := in.CompileTree(operand, report)
		if program == nil {
			return measure{}, false
		}
		m.Argument, m.operands, m.reads = op.HeldType(program.Type()), []*expr.Tree{operand}, program.Columns()
	}
	if m.Function, err = accumulator.Plan(m.Call); err != nil {
		report.Errorf("%v", err)
		return measure{}, false
	}
	if m.Ordered && in.All().Index(op.OrderColumn) < 0 {
		report.Errorf("%s needs rows in an order, and those of its input have none: use min or max, or a top of 1 by the column that orders them", function)
		return measure{}, false
	}
	if m.Ordered {
		m.operands, m.reads = append(m.operands, expr.Column(op.OrderColumn)), append(m.reads, op.OrderColumn)
	}
	return m, true
}

func parseFraction(function string, arguments []string) (float64, error) {
	if len(arguments) == 2 {
		if fraction, err := strconv.ParseFloat(arguments[1], 64); err == nil && fraction >= 0 && fraction <= 1 {
			return fraction, nil
		}
	}
	return 0, fmt.Errorf("%s takes a value and then a number from 0 to 1, as in %[1]s(amount, 0.95)", function)
}

// parseOperand returns nil after a problem. Every function skips null, so a row that the condition leaves out becomes one.
func parseOperand(argument, condition string, in op.Edge, report op.Reporter) *expr.Tree {
	operand, err := expr.Parse(cmp.Or(argument, "true"), in.All())
	if err != nil {
		report.Errorf("%v", err)
		return nil
	}
	if condition == "" {
		return operand
	}
	before := report.Count()
	in.Condition(condition, report)
	when, err := expr.Parse(condition, nil)
	if err != nil || report.Count() > before { // Condition has said why
		return nil
	}
	return expr.If(when, operand, expr.Null())
}

var conditionAfterCall = regexp.MustCompile(`\)\s+where\s+`)

// splitCondition splits "sum(x) where y > 0" at the first where that follows a whole call.
func splitCondition(text string) (call, condition string) {
	for _, at := range conditionAfterCall.FindAllStringIndex(text, -1) {
		if _, _, err := expr.SplitCall(text[:at[0]+1], nil); err == nil {
			return text[:at[0]+1], text[at[1]:]
		}
	}
	return text, ""
}

// spell names the function as its stored state does.
func (m *measure) spell() string {
	if accumulator.TakesFraction(m.Call.Function) {
		return parts.Percentile(m.Call.Function, m.Fraction)
	}
	return m.Call.Function
}

package dataflow

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var aggregateFunctions = []string{"count", "sum", "min", "max", "avg", "first", "last", "count_distinct"}

// measure is one checked value of an aggregate, such as total: sum(amount).
type measure struct {
	function string
	argument columnar.Type // zero for count()
	// operands are the expressions that its accumulator takes.
	operands []string
	reads    []string
	// state is what it keeps per key, and partial how that is handed to another accumulator.
	state, partial columnar.Schema
	result         columnar.Field
}

func parseMeasure(value Assignment, in edge, report reporter) (measure, bool) {
	call, condition := splitCondition(value.Expression)
	function, arguments, err := expr.SplitCall(call, in.all())
	switch {
	case err != nil:
		report.errorf("%v", err)
		return measure{}, false
	case !slices.Contains(aggregateFunctions, function):
		report.errorf("no aggregate function %q: %s", function, suggest.Among(function, aggregateFunctions))
		return measure{}, false
	case len(arguments) > 1 || len(arguments) == 0 && function != "count":
		report.errorf("%s takes one argument, as in %[1]s(amount)", function)
		return measure{}, false
	}
	if condition != "" {
		before := report.count()
		if in.condition(condition, report); report.count() > before {
			return measure{}, false
		}
		// Every function skips null, so a row that is left out becomes one.
		arguments = []string{fmt.Sprintf("(%s) ? (%s) : nil", condition, append(arguments, "true")[0])}
	}
	m := measure{function: function, operands: arguments, result: columnar.Field{Name: value.Name}}
	if len(arguments) == 1 {
		program := in.compile(arguments[0], report)
		if program == nil {
			return measure{}, false
		}
		m.argument, m.reads = heldType(program.Type()), program.Columns()
	}
	if err := m.layOut(); err != nil {
		report.errorf("%v", err)
		return measure{}, false
	}
	return m, true
}

// layOut chooses the measure's state columns and result type.
func (m *measure) layOut() error {
	name, kind := m.result.Name, m.argument.Kind
	m.result.Type = m.argument
	var more columnar.Schema
	switch m.function {
	case "count", "count_distinct":
		m.result.Type = int64Type
	case "sum", "avg":
		if kind < columnar.Int32 || kind > columnar.Decimal {
			return fmt.Errorf("%s needs a number, but %s is %s", m.function, m.operands[0], m.argument)
		}
		m.result.Type = sumType(m.argument, m.function == "avg")
	case "min", "max":
		if kind == columnar.List || kind == columnar.Struct {
			return fmt.Errorf("%s needs values that have an order, but %s is %s", m.function, m.operands[0], m.argument)
		}
	case "first", "last":
		m.operands, m.reads = append(m.operands, orderColumn), append(m.reads, orderColumn)
		more = columnar.Schema{{Name: "__" + name + orderColumn, Type: bytesType}}
	}
	m.state = append(columnar.Schema{m.result}, more...)
	if m.function == "avg" {
		m.state, m.result.Type = append(m.state, columnar.Field{Name: "__" + name + "__count", Type: int64Type}), float64Type
	}
	if m.partial = m.state; m.function == "count_distinct" {
		m.partial = columnar.Schema{{Name: name, Type: columnar.ListOf(m.argument)}}
	}
	return nil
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

// sumType is wide for an average, whose sum nobody sees and so must not overflow.
func sumType(argument columnar.Type, wide bool) columnar.Type {
	switch {
	case argument.Kind == columnar.Float64:
		return float64Type
	case wide || argument.Kind == columnar.Decimal || argument.Kind == columnar.Uint64:
		return columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision, Scale: argument.Scale}
	default:
		return int64Type
	}
}

// signature spells what the measure's state means.
func (m measure) signature() string {
	switch m.function {
	case "count":
		return "count"
	case "count_distinct":
		return "count_distinct of " + m.argument.String()
	}
	return m.function + " of " + m.state[0].Type.String()
}

func (m measure) accumulator(cells []*keyed.Cells, g *groups, newTable tableMaker) accumulator {
	held := holder{cells[0]}
	switch m.function {
	case "count":
		return &counter{tally{held}}
	case "count_distinct":
		return newDistinctCounter(held, m, g, newTable)
	case "sum":
		return &summer{holder: held}
	case "avg":
		return &averager{sum: summer{holder: held}, count: counter{tally{holder{cells[1]}}}}
	case "min", "max":
		return &extreme{holder: held, wantMax: m.function == "max"}
	default:
		return &picker{holder: held, order: cells[1], wantLast: m.function == "last"}
	}
}

// heldType drops how input spells a type, which stored state does not depend on.
func heldType(t columnar.Type) columnar.Type {
	t.Unit, t.Layout, t.Fields = 0, "", heldSchema(t.Fields)
	return t
}

func heldSchema(schema columnar.Schema) columnar.Schema {
	schema = slices.Clone(schema)
	for i := range schema {
		schema[i].Type = heldType(schema[i].Type)
	}
	return schema
}

// Package over computes SQL's window functions.
package over

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// Over gives its input's rows with a column for each call. The rows of a key are what SQL calls a partition.
type Over struct {
	By []string
	// Order names a column of bytes that sort as the rows do, and are equal for peers. Without one all rows are peers.
	Order string
	// Along names the one column that Order is made from, and Descending says how. Only a Range with an offset needs them.
	Along      string
	Descending bool
	Calls      []Call
	// InTime is for a stream whose Order starts with its event time, ascending, and for calls that LookBack. Each row is then
	// emitted once, when the watermark has passed it. Otherwise every row is kept, and the output is a table.
	InTime bool

	key       columnar.Schema
	functions []function
	reads     op.Names
	// rest are the columns that tell a table's rows apart under one key.
	rest columnar.Schema
}

// Kind implements op.Step.
func (*Over) Kind() op.Kind { return op.Kind{Name: "over"} }

// Prepare implements op.Preparer.
func (o *Over) Prepare(in []op.Edge, _ op.Reporter) [][]op.Inner {
	if o.InTime {
		return nil
	}
	return [][]op.Inner{changes.KeyedBy(in[0], o.By, "places")}
}

// Plan implements op.Step.
func (o *Over) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	o.key, o.functions = in.ShownKey(o.By, report), nil
	if o.Order != "" && typeOf(o.Order, in, report).Kind != columnar.Bytes {
		report.Errorf("the order %q must be bytes", o.Order)
	}
	columns := slices.Clone(in.Columns)
	for _, call := range o.Calls {
		f, err := o.check(call, in, report)
		if err != nil {
			report.Errorf("%s: %v", call.Name, err)
		} else if columns.Index(call.Name) >= 0 {
			report.Errorf("two output columns are named %q: rename one", call.Name)
		}
		o.functions, columns = append(o.functions, f), append(columns, columnar.Field{Name: call.Name, Type: f.result})
	}
	if report.Count() > before {
		return op.Props{}
	}
	props := op.Props{
		Out:   op.Edge{Columns: columns, PlacedBy: in.PlacedBy},
		Keyed: &op.Keying{By: o.By, Local: in.Keeps(o.By)}, State: &op.State{Key: o.key},
	}
	if o.InTime {
		o.declareInTime(in, &props, report)
	} else {
		o.declareTable(in, &props, report)
	}
	// The other columns break ties, so stored results are right only while those stay the same.
	spelt := parts.Keyed(o.key, nil).Over(o.Order, o.InTime, o.rest).Rows(inputs)
	for _, c := range o.Calls {
		spelt.WindowCall(c.Name, c.Function, c.Argument, c.Default, c.N, c.Fraction, c.Frame.spell())
	}
	props.State.Parts = spelt
	return props
}

func (o *Over) declareInTime(in op.Edge, props *op.Props, report op.Reporter) {
	in.RequireAppendOnly(report)
	in.RequireEventTime(report)
	if o.Order == "" || !LookBack(o.Calls) {
		report.Errorf("only calls that look back along an order can be computed in time")
	}
	o.reads = op.NamesIn(buffer.Schema(in))
	props.Out.Hidden, props.Out.EventColumn, props.Out.Identity = op.TimeSchema, in.EventColumn, in.Identity
	props.Clocks = op.Clocks{Event: &op.LateRule{}, Sliced: true}
}

func (o *Over) declareTable(in op.Edge, props *op.Props, report op.Reporter) {
	// Hidden ones come last, since they break the last ties and may differ on a replay.
	rest := slices.DeleteFunc(in.Fields(in.UpdateKey, report), func(f columnar.Field) bool { return o.key.Index(f.Name) >= 0 })
	hidden := op.SharedFields(rest, in.Hidden)
	o.rest, o.reads = slices.Concat(op.SharedFields(rest, in.Columns), hidden), op.NamesIn(in.Columns, hidden)
	props.Out = props.Out.AsChanges(in.UpdateKey)
	props.Out.Hidden, props.Out.UniqueBy = hidden, in.TableKey()
	props.State.Identity, props.State.Mirrors, props.Spreads = props.Out.UpdateKey, true, true
}

// Needs implements op.Step.
func (o *Over) Needs(op.Names) op.Names { return o.reads }

// Open implements op.Step.
func (o *Over) Open(at *op.Context) (op.Operator, error) {
	if o.InTime {
		return newTimedOperator(o, at), nil
	}
	return newTableOperator(o, at), nil
}

// typeOf is zero for no name, and after a problem.
func typeOf(name string, in op.Edge, report op.Reporter) columnar.Type {
	if name != "" {
		for _, f := range in.ShownKey([]string{name}, report) {
			return op.HeldType(f.Type)
		}
	}
	return columnar.Type{}
}

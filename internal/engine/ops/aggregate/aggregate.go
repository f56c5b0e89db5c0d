// Package aggregate computes values for each key, running or in windows.
package aggregate

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
)

// Aggregate computes values per key. Without a window it emits each changed key
// once per commit; with one, each window when it closes.
type Aggregate struct {
	By     []string
	Values []op.Assignment
	Window *op.Window
	// TTL forgets a key that has had no row for this long, by the wall clock.
	TTL time.Duration
	// Always, with no By, Window or TTL, gives the one row even over no input.
	Always bool

	key      columnar.Schema
	measures []measure
	// combined says that its input is a combiner's partials.
	combined bool
	// ofTable, if Prepare has set it, does all its work.
	ofTable op.Step
}

// Kind implements op.Step.
func (*Aggregate) Kind() op.Kind { return op.Kind{Name: "aggregate"} }

// Plan implements op.Step.
func (a *Aggregate) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	if a.Always && (len(a.By) > 0 || a.Window != nil || a.TTL != 0) {
		report.Errorf("only an aggregate with no key, window or ttl can always have a row")
	}
	if a.ofTable != nil {
		return a.ofTable.Plan(inputs, report)
	}
	in, before := inputs[0], report.Count()
	in.RequireAppendOnly(report)
	a.key, a.measures = in.Fields(a.By, report.At("by")), nil
	if len(a.Values) == 0 {
		report.Errorf("it computes nothing: add values, as in lines: count()")
	}
	if a.TTL < 0 || a.TTL > 0 && a.Window != nil {
		report.At("ttl").Errorf("ttl is a positive time, for an aggregate without a window: a window frees its state when it closes")
	}
	out := op.Edge{Columns: slices.Clone(a.key), PlacedBy: in.PlacedBy, UpdateKey: append([]string{}, a.By...), Retracts: a.TTL > 0}
	if a.Window != nil {
		a.Window.Check(in, report.At("window"))
		if clash := op.SharedNames(a.key, op.BoundsSchema); len(clash) > 0 {
			report.At("by").Errorf("the window adds its own %s: derive the key under another name first", clash[0])
		}
		out.Columns, out.UpdateKey = append(out.Columns, op.BoundsSchema...), append(out.UpdateKey, op.BoundsSchema.Names()...)
		out.Retracts = a.Window.Updates && a.Window.Session > 0
		if a.Window.Revises() {
			out.WindowEnd = op.BoundsSchema[1].Name
		} else {
			out.Identity, out.UpdateKey, out.Hidden = out.UpdateKey, nil, op.TimeSchema
		}
	}
	for _, value := range a.Values {
		report := report.At("values", value.Name)
		op.CheckColumnName(value.Name, report)
		if out.Columns.Index(value.Name) >= 0 {
			report.Errorf("two output columns are named %q: rename this value", value.Name)
		}
		if m, ok := parseMeasure(value, in, report); ok {
			a.measures, out.Columns = append(a.measures, m), append(out.Columns, columnar.Field{Name: m.Name, Type: m.Result})
		}
	}
	if report.Count() > before || len(a.measures) < len(a.Values) {
		return op.Props{}
	}
	return op.Props{Out: out, Keyed: a.keying(in), State: a.state(), Clocks: a.clocks()}
}

func (a *Aggregate) keying(in op.Edge) *op.Keying {
	keying := &op.Keying{By: a.By, Local: in.Keeps(a.By)}
	// A row that is late on arrival must still be a row to be sent aside.
	w := a.Window
	a.combined = !keying.Local && (w == nil || w.Session == 0 && !w.ProcessingTime && !in.MayBeLate)
	if a.combined {
		keying.Combiner = &combine{a}
	}
	return keying
}

func (a *Aggregate) state() *op.State {
	spelt := parts.Keyed(a.key, a.Window)
	for _, m := range a.measures {
		spelt.Value(m.Name, m.spell(), m.Of)
	}
	state := &op.State{Key: a.key, Parts: spelt, Window: a.Window, Identity: append([]string{}, a.By...), Direct: a.Window == nil}
	if a.Window != nil {
		state.Identity = append(state.Identity, op.BoundsSchema.Names()...)
	}
	return state
}

func (a *Aggregate) clocks() op.Clocks {
	clocks := a.Window.Clocks()
	// A hopping window counts the keys that it has emitted, so it needs them all.
	clocks.Sliced, clocks.Expires = a.Window != nil && !a.Window.Hops(), a.TTL > 0
	return clocks
}

// groupKey is the key of the table: a window's rows are also told apart by which windows they are in.
func (a *Aggregate) groupKey() columnar.Schema {
	switch {
	case a.Window == nil:
		return a.key
	case a.Window.Session > 0:
		return slices.Concat(a.key, op.SpanSchema[:1])
	default:
		return slices.Concat(a.key, op.SpanSchema)
	}
}

func (a *Aggregate) rowNeeds() op.Names {
	reads := op.Names{}.With(a.By...)
	for _, m := range a.measures {
		reads = reads.With(m.reads...)
	}
	if w := a.Window; w != nil && !w.ProcessingTime {
		reads = reads.With(op.TimeColumn)
		if w.Hops() {
			reads = reads.With(op.WatermarkColumn)
		}
	}
	return reads
}

// Needs implements op.Step.
func (a *Aggregate) Needs(wanted op.Names) op.Names {
	if a.ofTable != nil {
		return a.ofTable.Needs(wanted)
	}
	if a.combined {
		return op.NamesIn(partialSchema(a.groupKey(), a.measures))
	}
	return a.rowNeeds()
}

// Open implements op.Step.
func (a *Aggregate) Open(at *op.Context) (op.Operator, error) {
	if a.ofTable != nil {
		return a.ofTable.Open(at)
	}
	in, err := newIntake(at, a.groupKey(), a.measures, a.combined)
	switch {
	case err != nil:
		return nil, err
	case a.Window == nil:
		return newRunningOperator(a, in), nil
	case a.Window.Session > 0:
		return newSessionOperator(a, in), nil
	case a.Window.Amend > 0:
		return newAmendOperator(a, in), nil
	default:
		return newPaneOperator(a, in), nil
	}
}

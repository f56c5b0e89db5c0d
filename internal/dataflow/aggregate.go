package dataflow

import (
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// Aggregate computes values per key. Without a window it emits each changed key
// once per commit; with one, each window when it closes.
type Aggregate struct {
	By     []string
	Values []Assignment
	Window *Window
	// TTL forgets a key that has had no row for this long, by the wall clock.
	TTL time.Duration

	key      columnar.Schema
	measures []measure
	// combined says that its input is a combiner's partials.
	combined bool
}

func (*Aggregate) kind() string { return "aggregate" }

func (a *Aggregate) describe(inputs []edge, report reporter) edge {
	in, before := inputs[0], report.count()
	in.requireAppendOnly(report)
	a.key, a.measures = in.fields(a.By, report.at("by")), nil
	if len(a.Values) == 0 {
		report.errorf("it computes nothing: add values, as in lines: count()")
	}
	if a.TTL < 0 || a.TTL > 0 && a.Window != nil {
		report.at("ttl").errorf("ttl is a positive time, for an aggregate without a window: a window frees its state when it closes")
	}
	out := edge{columns: slices.Clone(a.key), placedBy: in.placedBy, updateKey: append([]string{}, a.By...), retracts: a.TTL > 0}
	if a.Window != nil {
		a.Window.check(in, report.at("window"))
		if clash := sharedNames(a.key, boundsSchema); len(clash) > 0 {
			report.at("by").errorf("the window adds its own %s: derive the key under another name first", clash[0])
		}
		out.columns, out.updateKey = append(out.columns, boundsSchema...), append(out.updateKey, boundsSchema.Names()...)
		if out.retracts = a.Window.Updates && a.Window.Session > 0; !a.Window.Updates {
			out.updateKey, out.hidden = nil, timeSchema
		}
	}
	for _, value := range a.Values {
		report := report.at("values", value.Name)
		checkColumnName(value.Name, report)
		if out.columns.Index(value.Name) >= 0 {
			report.errorf("two output columns are named %q: rename this value", value.Name)
		}
		if m, ok := parseMeasure(value, in, report); ok {
			a.measures, out.columns = append(a.measures, m), append(out.columns, m.result)
		}
	}
	if report.count() > before || len(a.measures) < len(a.Values) {
		return edge{}
	}
	return out
}

func sharedNames(a, b columnar.Schema) []string {
	return slices.DeleteFunc(a.Names(), func(name string) bool { return b.Index(name) < 0 })
}

func (a *Aggregate) approach(inputs []edge) approach {
	way := approach{key: a.By, local: inputs[0].keeps(a.By)}
	a.combined = !way.local
	if w := a.Window; w != nil {
		way.gate, way.byWallClock = w.gate(), w.ProcessingTime
		// A row that is late on arrival must still be a row to be sent aside.
		a.combined = a.combined && w.Session == 0 && !w.ProcessingTime && !inputs[0].mayBeOvertaken
	}
	if a.combined {
		way.combiner = &combine{a}
	}
	return way
}

// groupKey is the key of the table: a window's rows are also told apart by which windows they are in.
func (a *Aggregate) groupKey() columnar.Schema {
	switch {
	case a.Window == nil:
		return a.key
	case a.Window.Session > 0:
		return slices.Concat(a.key, spanSchema[:1])
	default:
		return slices.Concat(a.key, spanSchema)
	}
}

func (a *Aggregate) rowNeeds() names {
	reads := names{}.with(a.By...)
	for _, m := range a.measures {
		reads = reads.with(m.reads...)
	}
	if w := a.Window; w != nil && !w.ProcessingTime {
		if reads = reads.with(timeColumn); w.hops() {
			reads = reads.with(watermarkColumn)
		}
	}
	return reads
}

func (a *Aggregate) needs(*node, names) names {
	if a.combined {
		return names{}.with(partialSchema(a.groupKey(), a.measures).Names()...)
	}
	return a.rowNeeds()
}

func (a *Aggregate) stateParts(*node) map[string]string {
	parts := map[string]string{"the key": "(" + heldSchema(a.key).String() + ")"}
	for _, m := range a.measures {
		parts[fmt.Sprintf("%s%q", valuePart, m.result.Name)] = m.signature()
	}
	if a.Window != nil {
		parts["the window"] = a.Window.String()
	}
	return parts
}

func (a *Aggregate) open(at *site) (operator, error) {
	in, err := newIntake(at, a.groupKey(), a.measures, a.combined)
	switch {
	case err != nil:
		return nil, err
	case a.Window == nil:
		return newRunningOperator(a, in), nil
	case a.Window.Session > 0:
		return newSessionOperator(a, in), nil
	default:
		return newPaneOperator(a, in), nil
	}
}

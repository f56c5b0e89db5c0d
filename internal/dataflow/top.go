package dataflow

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

const (
	rankColumn = "rank"
	maxTop     = 10_000
)

// Top keeps the N rows per key with the largest values in a column. Of equal
// ones the earlier ranks higher. With a tumbling window it emits each window's
// when it closes; without, it emits updates by key and rank.
type Top struct {
	N        int
	Of       string
	Smallest bool
	By       []string
	Window   *Window

	key columnar.Schema
}

func (*Top) kind() string { return "top" }

func (t *Top) describe(inputs []edge, report reporter) edge {
	in, before := inputs[0], report.count()
	in.requireAppendOnly(report)
	if t.key = in.shownKey(t.By, report.at("by")); t.N < 1 || t.N > maxTop {
		report.at("n").errorf("n is the number of rows to keep, from 1 to %d", maxTop)
	}
	if t.Of == "" {
		report.errorf("it needs the column to rank by, as in of: price")
	} else if of := in.shownKey([]string{t.Of}, report.at("of")); len(of) == 1 && len(of[0].Type.Fields) > 0 {
		report.at("of").errorf("ranking needs values that have an order, but %q is %s", t.Of, of[0].Type)
	}
	if in.columns.Index(rankColumn) >= 0 {
		report.errorf("it adds a column %q, and its input has one: derive that under another name, and select it in place of the old", rankColumn)
	}
	out := edge{columns: slices.Clone(in.columns), placedBy: in.placedBy, updateKey: append(slices.Clone(t.By), rankColumn)}
	if w := t.Window; w != nil {
		if w.check(in, report.at("window")); w.Session > 0 || w.Every > 0 && w.Every != w.Size || w.ProcessingTime || w.Updates {
			report.at("window").errorf("top takes a tumbling window in event time, as in {tumble: 1h}: for another kind, rank the output of an aggregate")
		}
		// Rows from a windowed aggregate keep the bounds that they have.
		if out.updateKey, out.hidden = nil, timeSchema; len(sharedNames(in.columns, boundsSchema)) == 0 {
			out.columns = append(out.columns, boundsSchema...)
		}
	}
	if out.columns = append(out.columns, columnar.Field{Name: rankColumn, Type: int64Type}); report.count() > before {
		return edge{}
	}
	return out
}

func (t *Top) approach(inputs []edge) approach {
	way := approach{key: t.By, local: inputs[0].keeps(t.By)}
	if t.Window != nil {
		way.gate = t.Window.gate()
	}
	// A row that is late on arrival must arrive, to be sent aside.
	if !way.local && (t.Window == nil || !inputs[0].mayBeOvertaken) {
		way.combiner = &shortlist{t}
	}
	return way
}

func (*Top) needs(n *node, _ names) names {
	return names{}.with(bufferedSchema(n.inputs[0].out).Names()...)
}

func (t *Top) stateParts(n *node) map[string]string {
	parts := map[string]string{"the key": "(" + heldSchema(t.key).String() + ")", "the ranking": fmt.Sprintf("the %d largest by %s", t.N, t.Of)}
	if t.Smallest {
		parts["the ranking"] = fmt.Sprintf("the %d smallest by %s", t.N, t.Of)
	}
	if t.Window != nil {
		parts["the window"] = t.Window.String()
	}
	return bufferParts(parts, "the input", n.inputs[0].out)
}

func (t *Top) open(at *site) (operator, error) {
	// The window's end is part of the key, and is zero without one.
	op := &topOperator{
		site: at, top: t, heat: newHeat(t, at.inputSchema()), kept: newKeyedBuffer(at, "rows", 0, slices.Concat(t.key, spanSchema[1:]), nil),
		out: newRows(at.out.columns), carry: newView(at.out.columns, at.carried), stamps: newStamps(at),
	}
	if op.values = op.kept.cells(t.Of); t.Window != nil {
		return windowedTop{op}, nil
	}
	return op, nil
}

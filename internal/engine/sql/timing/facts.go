package timing

import (
	"maps"
	"time"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// facts remembers those of each node.
type facts map[*rel.Node]columnFacts

func (known facts) of(n *rel.Node) columnFacts {
	// What a subquery becomes is a table.
	if _, isKnown := known[n]; !isKnown && !hasSubquery(n) {
		known[n] = known.derive(n)
	}
	return known[n]
}

func (known facts) derive(n *rel.Node) columnFacts {
	out := columnFacts{}
	switch o := n.Op.(type) {
	case rel.Scan:
		for _, pick := range o.Picks {
			if pick.From == o.EventTime && !o.IsTable {
				out[pick.Name] = fact{lead: &span{}}
			}
		}
	case rel.Shared, rel.Filter, rel.Unnest:
		return known.of(n.Inputs[0])
	case rel.Over:
		if o.InTime {
			return known.of(n.Inputs[0])
		}
	case rel.Project:
		for _, item := range o.Items {
			out[item.Name] = known.of(n.Inputs[0]).about(item.Expr)
		}
	case rel.Union:
		for _, column := range n.Columns {
			out[column.Name] = common(rel.Map(n.Inputs, func(arm *rel.Node) fact { return known.of(arm)[column.Name] }))
		}
	case rel.Windows:
		maps.Copy(out, known.of(n.Inputs[0]))
		out[o.Start.Name], out[o.End.Name] = ofBounds(o.Window)
	case rel.Aggregate:
		if o.Window != nil {
			out = known.of(n.Inputs[0]).closed(o.By, o.Window.Window)
			out[o.Window.Start.Name], out[o.Window.End.Name] = ofClosedBounds(o.Window.Window)
		}
	case rel.Top:
		if o.Window != nil {
			out = known.of(n.Inputs[0]).closed(n.Inputs[0].Columns.Items(), *o.Window)
		}
	case rel.Join:
		return known.ofJoin(n, o)
	}
	return out
}

// common is what holds in every arm of a union.
func common(arms []fact) fact {
	all := arms[0]
	for _, f := range arms[1:] {
		all.mayBeNull = all.mayBeNull || f.mayBeNull
		if all.lead == nil || f.lead == nil || *all.lead != *f.lead {
			all.lead = nil
		}
		if all.pane == nil || f.pane == nil || *all.pane != *f.pane || all.bound != f.bound {
			all.pane = nil
		}
	}
	return all
}

func hasFixedSize(w op.Window) bool { return w.Size > 0 && !w.IsZoned() }

// ofBounds is for rows that keep their own times.
func ofBounds(w op.Window) (start, end fact) {
	if hasFixedSize(w) {
		start.lead, end.lead = &span{1 - w.Size, 0}, &span{1, w.Size}
	}
	if w.Session == 0 && !w.Hops() {
		start.pane, end.pane, start.bound.isStart = &w, &w, true
	}
	return start, end
}

// ofClosedBounds is for a window's results, whose time is its last instant.
func ofClosedBounds(w op.Window) (start, end fact) {
	start, end = ofBounds(w)
	if end.lead = (&span{1, 1}); hasFixedSize(w) {
		start.lead = &span{1 - w.Size, 1 - w.Size}
	}
	if step := time.Duration(w.Step()); w.Hops() {
		start.pane = &op.Window{Size: step, Offset: w.Size % step}
		end.pane, start.bound.less = start.pane, w.Size
	}
	return start, end
}

// closed is what holds of some items once their rows have the time of their window's last instant.
func (c columnFacts) closed(items []rel.Item, w op.Window) columnFacts {
	out := columnFacts{}
	for _, item := range items {
		if f := c.about(item.Expr); f.pane != nil && *f.pane == w {
			if f.lead != nil {
				f.lead = &span{f.lead.from, f.lead.from}
			}
			out[item.Name] = f
		}
	}
	return out
}

func (known facts) ofJoin(n *rel.Node, j rel.Join) columnFacts {
	if j.Method == rel.AsOf || j.Method == rel.Lookup {
		return known.of(n.Inputs[0])
	}
	out := columnFacts{}
	for side := 0; side < 2 && j.Method == rel.Within; side++ {
		// A pair has the later of its two times, and a row without a match its own.
		delay := span{max(0, j.Earliest), max(0, j.Latest)}
		if side == 1 {
			delay = span{max(0, -j.Latest), max(0, -j.Earliest)}
		}
		if j.Type == rel.Full || j.Type == rel.Left && side == 0 {
			delay.from = 0
		}
		for name, f := range known.of(n.Inputs[side]) {
			f.mayBeNull = f.mayBeNull || j.Type == rel.Full || j.Type == rel.Left && side == 1
			if f.mayBeNull || delay != (span{}) {
				f.pane = nil
			}
			if f.lead != nil {
				f.lead = &span{f.lead.from - delay.to, f.lead.to - delay.from}
			}
			out[name] = f
		}
	}
	return out
}

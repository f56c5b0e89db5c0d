package lower

import (
	"github.com/varve-stream/varve/internal/engine/ops/rank"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

const (
	rankColumn = "rank"
	// largestTop is the most that a top keeps. More rows are numbered as by OVER.
	largestTop = 10_000
)

func (l *lowering) top(n *rel.Node, t rel.Top, wanted rel.Columns) flow {
	place := rel.Column{Name: t.Rank, Type: rel.IntType}
	within := rel.Test(rel.LessOrEqual, rel.Ref(place), rel.Int(t.Count))
	if t.Count > largestTop {
		number := rel.WindowCall{Measure: rel.Measure{Column: place, Function: "row_number"}, Frame: rel.Frame{Start: rel.Bound{Unbounded: true}}}
		return l.node(n.With(rel.Over{By: t.By, Order: t.Order, Calls: []rel.WindowCall{number}}, n.Inputs...).Where(within), wanted)
	}
	by, order := rel.Map(t.By, itemFor), itemFor(scalar.SortKey(t.Order))
	in := l.project(n, l.input(n, wanted), by, wanted.Among(n.Inputs[0].Columns).Items(), []rel.Item{order})
	step := &rank.Top{N: int(max(1, t.Count)), Of: in.names[order.Name], Smallest: true, By: in.namesOf(by)}
	if t.Window != nil {
		step.Window = new(*t.Window)
	}
	out := l.add(n, "top", step, in)
	if l.err != nil {
		return out
	}
	if out.names[t.Rank] = rankColumn; t.Count < 1 {
		return l.filter(n, out, []*rel.Expr{within}, wanted)
	}
	return out
}

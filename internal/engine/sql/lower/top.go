package lower

import (
	"github.com/varve-stream/varve/columnar"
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
	step, order := ranking(t.Order)
	by := rel.Map(t.By, keyFor)
	in := l.project(n, l.input(n, wanted), by, wanted.Among(n.Inputs[0].Columns).Items(), []rel.Item{order})
	step.N, step.Of, step.By = int(max(1, t.Count)), in.names[order.Name], in.namesOf(by)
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

// ranking returns a top for an order, and what that ranks by. One term needs no sort key, if a top orders its type as PostgreSQL does.
func ranking(order []rel.Order) (*rank.Top, rel.Item) {
	if len(order) != 1 {
		return &rank.Top{Smallest: true, Nulls: rank.NullsLast}, itemFor(scalar.SortKey(order))
	}
	value := scalar.Settle(order[0].Expr)
	if t := value.Type; t.Kind == columnar.Float64 || t.Form == rel.Interval || len(t.Fields) > 0 {
		return &rank.Top{Smallest: true, Nulls: rank.NullsLast}, itemFor(scalar.SortKey(order))
	}
	step := &rank.Top{Smallest: !order[0].Descending, Nulls: rank.NullsLast}
	if order[0].NullsFirst {
		step.Nulls = rank.NullsFirst
	}
	return step, itemFor(value)
}

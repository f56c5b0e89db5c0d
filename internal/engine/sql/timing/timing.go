// Package timing finds the parts of a plan that can go by event time, and so free their state as the watermark passes.
package timing

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// Joins makes interval joins, and the aggregates that close with their windows, whose results such a join can take.
// The root keeps its columns.
func Joins(root *rel.Node) *rel.Node { return root.Rewrite(facts{}.joinOrAggregate) }

// Plan is Joins, and also makes tops that close with their windows, and OVER in time.
func Plan(root *rel.Node) *rel.Node {
	known := facts{}
	return root.Rewrite(func(n *rel.Node) *rel.Node {
		switch o := n.Op.(type) {
		case rel.Top:
			o.Window = known.of(n.Inputs[0]).paneOf(o.By)
			return n.With(o, n.Inputs...)
		case rel.Over:
			o.InTime = o.LooksBack() && len(o.Order) > 0 && !o.Order[0].Descending && known.of(n.Inputs[0]).isTime(o.Order[0].Expr)
			return n.With(o, n.Inputs...)
		}
		return known.joinOrAggregate(n)
	})
}

func (known facts) joinOrAggregate(n *rel.Node) *rel.Node {
	if len(n.Outer) > 0 || hasSubquery(n) {
		return n
	}
	switch o := n.Op.(type) {
	case rel.Join:
		return known.intervalJoin(n, o)
	case rel.Aggregate:
		return known.closingAggregate(n, o)
	}
	return n
}

func hasSubquery(n *rel.Node) bool {
	return slices.ContainsFunc(n.Exprs(), func(e *rel.Expr) bool { return e.Has(func(part *rel.Expr) bool { return part.Query != nil }) })
}

// fact is what a column of a stream says about its row's event time.
type fact struct {
	// lead, if not nil, bounds the column's value less that time, wherever it is not null.
	lead      *span
	mayBeNull bool
	// pane, if not nil, tumbles, and all rows with one value have their times in one of its windows.
	pane *op.Window
	// bound says how the value follows from that window. Equal values of two bounds are of different windows.
	bound bound
}

// bound is a window's start, or its end less some time.
type bound struct {
	isStart bool
	less    time.Duration
}

// span has both its ends.
type span struct{ from, to time.Duration }

func (s span) isPoint() bool { return s.from == s.to }

// columnFacts are those of one node, by column. A table has none.
type columnFacts map[string]fact

func (c columnFacts) about(e *rel.Expr) fact {
	if e.Kind != rel.ColumnRef {
		return fact{}
	}
	return c[e.Name]
}

// isTime reports that rows are in the same order by an expression as by event time.
func (c columnFacts) isTime(e *rel.Expr) bool {
	f := c.about(e)
	return f.lead != nil && f.lead.isPoint() && !f.mayBeNull
}

// paneOf returns windows in which each value of a key has all its rows, if there are any.
func (c columnFacts) paneOf(key []*rel.Expr) *op.Window {
	for _, e := range key {
		if pane := c.about(e).pane; pane != nil {
			return pane
		}
	}
	return nil
}

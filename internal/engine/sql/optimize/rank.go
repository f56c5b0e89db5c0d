package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// mostRanked is the most rows that the engine's top keeps for a key.
const mostRanked = 10_000

// rankByTop makes a Top of a row_number that is bounded by the filter over it.
func rankByTop(root *rel.Node) *rel.Node {
	return rewrite(root, func(n *rel.Node) *rel.Node {
		if !is[rel.Filter](n) {
			return n
		}
		ranked := n.Inputs[0]
		over, ok := ranked.Op.(rel.Over)
		if !ok || len(over.Calls) != 1 || over.Calls[0].Function != "row_number" {
			return n
		}
		top := rel.Top{By: over.By, Order: over.Order, Count: mostRanked + 1, Rank: over.Calls[0].Name}
		for _, e := range n.Exprs() {
			if _, last, ok := ranks(e, top.Rank); ok {
				top.Count = min(top.Count, max(last, 1))
			}
		}
		if top.Count > mostRanked {
			return n
		}
		return filter(n, ranked.With(top, ranked.Inputs...), slices.DeleteFunc(n.Exprs(), func(e *rel.Expr) bool {
			first, last, ok := ranks(e, top.Rank)
			return ok && first <= 1 && last >= top.Count && !e.Is(rel.In)
		}))
	})
}

var mirrored = map[string]string{
	rel.Equal: rel.Equal, rel.Less: rel.Greater, rel.Greater: rel.Less, rel.LessOrEqual: rel.GreaterOrEqual, rel.GreaterOrEqual: rel.LessOrEqual,
}

// ranks returns the first and the last rank that a condition lets through, if it compares the rank with integers.
func ranks(e *rel.Expr, rank string) (first, last int64, ok bool) {
	if !isComparison(e) && !e.Is(rel.In) {
		return 0, 0, false
	}
	name, args := e.Name, e.Args
	if isComparison(e) && isColumn(args[1]) {
		name, args = mirrored[name], []*rel.Expr{args[1], args[0]}
	}
	var values []int64
	for _, arg := range args[1:] {
		if value, ok := arg.Value.(int64); ok {
			values = append(values, min(max(value, 0), mostRanked+2))
		}
	}
	if !isColumn(args[0]) || args[0].Name != rank || len(values) < len(args)-1 {
		return 0, 0, false
	}
	switch name {
	case rel.Equal, rel.In:
		return slices.Min(values), slices.Max(values), true
	case rel.Less:
		return 1, values[0] - 1, true
	case rel.LessOrEqual:
		return 1, values[0], true
	case rel.GreaterOrEqual:
		return values[0], mostRanked + 1, true
	}
	return 0, 0, false
}

package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// mergeProjections joins neighbouring projections, and drops those that change nothing.
func mergeProjections(root *rel.Node) *rel.Node { return rewrite(root, mergeProjection) }

func mergeProjection(n *rel.Node) *rel.Node {
	outer, ok := n.Op.(rel.Project)
	if !ok {
		return n
	}
	input := n.Inputs[0]
	if inner, ok := input.Op.(rel.Project); ok && computesOnce(n.Exprs(), inner.Items) {
		return mergeProjection(n.With(n.MapExprs(substituting(inner.Items)), input.Inputs...))
	}
	if every(outer.Items, passesOn) && slices.Equal(n.Columns.Names(), input.Columns.Names()) {
		return input
	}
	return n
}

// passesOn reports whether an item gives a column under the name that it has.
func passesOn(item rel.Item) bool { return isColumn(item.Expr) && item.Expr.Name == item.Name }

// computesOnce reports whether items can be written into the expressions that read them, with none computed twice.
func computesOnce(exprs []*rel.Expr, items []rel.Item) bool {
	uses := map[string]int{}
	for _, e := range exprs {
		e.Has(func(part *rel.Expr) bool {
			if isColumn(part) {
				uses[part.Name]++
			}
			return false
		})
	}
	return !hasSubquery(exprs...) && every(items, func(item rel.Item) bool {
		return isPlain(item.Expr) || uses[item.Name] <= 1 && !hasSubquery(item.Expr)
	})
}

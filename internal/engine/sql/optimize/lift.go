package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// liftProjections moves out from between inner joins the projections that compute nothing, so that the joins are ordered as one.
func liftProjections(root *rel.Node) *rel.Node {
	return rewrite(root, func(n *rel.Node) *rel.Node {
		if !isMovable(n) && !is[rel.Filter](n) || hasSubquery(n.Exprs()...) {
			return mergeProjection(n)
		}
		inputs, items, inScope := slices.Clone(n.Inputs), []rel.Item{}, slices.Clone(n.Outer)
		for i, input := range inputs {
			if project, ok := input.Op.(rel.Project); ok && every(input.Exprs(), isColumn) && isJoinTree(input.Inputs[0]) {
				inputs[i], items = input.Inputs[0], append(items, project.Items...)
			} else {
				items = append(items, input.Columns.Items()...)
			}
			inScope = append(inScope, inputs[i].Columns...)
		}
		// A projection may be there to keep two columns of one name apart.
		if slices.Equal(inputs, n.Inputs) || len(inScope.Sorted()) < len(inScope) {
			return n
		}
		defined := definitions(items)
		return n.With(n.MapExprs(func(e *rel.Expr) *rel.Expr { return e.Substitute(defined) }), inputs...).Then(rel.Project{Items: items})
	})
}

// isJoinTree reports whether a node is an inner join, or a filter of one, that can be ordered with those around it.
func isJoinTree(n *rel.Node) bool {
	if is[rel.Filter](n) {
		return !hasSubquery(n.Exprs()...) && isJoinTree(n.Inputs[0])
	}
	return isMovable(n)
}

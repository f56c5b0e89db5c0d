package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// liftProjections moves above inner joins the projections that compute nothing, so that the joins are ordered as one and store no constant.
func liftProjections(root *rel.Node) *rel.Node {
	return rewrite(root, func(n *rel.Node) *rel.Node {
		if !isMovable(n) && !is[rel.Filter](n) || hasSubquery(n.Exprs()...) {
			return mergeProjection(n)
		}
		if made := joinConstants(n); made != nil {
			return made
		}
		inputs, items, inScope := slices.Clone(n.Inputs), []rel.Item{}, slices.Clone(n.Outer)
		for i, input := range inputs {
			if project, ok := input.Op.(rel.Project); ok && every(input.Exprs(), isPlain) &&
				(isJoinTree(input.Inputs[0]) || slices.ContainsFunc(input.Exprs(), isConstant)) {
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
		return n.With(n.MapExprs(substituting(items)), inputs...).Then(rel.Project{Items: items})
	})
}

// joinConstants makes a projection of an inner join with one row of constants, as from a WITH of settings. It returns nil for any other node.
func joinConstants(n *rel.Node) *rel.Node {
	for side := 0; side < 2 && isMovable(n); side++ {
		if items, ok := constantRow(n.Inputs[side]); ok {
			kept := filter(n, n.Inputs[1-side], rel.Map(n.Exprs(), substituting(items)))
			return arrange(n.With(rel.Project{Items: append(kept.Columns.Items(), items...)}, kept), n.Columns)
		}
	}
	return nil
}

func constantRow(n *rel.Node) (items []rel.Item, ok bool) {
	switch o := n.Op.(type) {
	case rel.Shared:
		return constantRow(n.Inputs[0])
	case rel.Project:
		if below, ok := constantRow(n.Inputs[0]); ok {
			o = n.MapExprs(substituting(below)).(rel.Project)
			return o.Items, every(o.Items, func(item rel.Item) bool { return isConstant(item.Expr) })
		}
	}
	return nil, is[rel.OneRow](n)
}

// isJoinTree reports whether a node is an inner join, or a filter of one, that can be ordered with those around it.
func isJoinTree(n *rel.Node) bool {
	if is[rel.Filter](n) {
		return !hasSubquery(n.Exprs()...) && isJoinTree(n.Inputs[0])
	}
	return isMovable(n)
}

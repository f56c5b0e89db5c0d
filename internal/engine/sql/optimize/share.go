package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// unshare unwraps the shared parts that have one reader, so that passes can go through them.
func unshare(root *rel.Node) *rel.Node {
	readers := map[*rel.Node]int{}
	for _, n := range nodes(root) {
		for _, read := range below(n) {
			readers[read]++
		}
	}
	var visit func(*rel.Node) *rel.Node
	visit = once(func(n *rel.Node) *rel.Node {
		if is[rel.Shared](n) && (readers[n] <= 1 || is[rel.Shared](n.Inputs[0]) && readers[n.Inputs[0]] > 1) {
			return visit(n.Inputs[0])
		}
		return rebuild(n, visit)
	})
	return visit(root)
}

// share keeps once the state of parts that have the same rows. The widest serves all those whose columns it has.
func share(root *rel.Node) *rel.Node {
	shapeOf := shapeFinder()
	parts := keep(nodes(root), func(n *rel.Node) bool { return hasState(n) && len(n.Outer) == 0 })
	widest := map[string]*rel.Node{}
	for _, n := range parts {
		if rows := shapeOf(n).rows; widest[rows] == nil || len(n.Columns) > len(widest[rows].Columns) {
			widest[rows] = n
		}
	}
	served, serves := map[*rel.Node][]rel.Item{}, map[*rel.Node]bool{}
	for _, n := range parts {
		if server := widest[shapeOf(n).rows]; server != n {
			if items, ok := takeColumns(n, server, shapeOf); ok {
				served[n], serves[server] = items, true
			}
		}
	}
	var visit func(*rel.Node) *rel.Node
	visit = once(func(n *rel.Node) *rel.Node {
		if items, ok := served[n]; ok {
			return n.With(rel.Project{Items: items}, visit(widest[shapeOf(n).rows]))
		}
		if serves[n] {
			return rebuild(n, visit).Then(rel.Shared{})
		}
		return rebuild(n, visit)
	})
	return unshare(visit(root))
}

// takeColumns finds each column of a node in another with the same rows.
func takeColumns(n, from *rel.Node, shapeOf func(*rel.Node) shape) (items []rel.Item, ok bool) {
	for _, c := range n.Columns {
		at := slices.IndexFunc(from.Columns, func(other rel.Column) bool {
			return shapeOf(from).columns[other.Name] == shapeOf(n).columns[c.Name] && other.Type.String() == c.Type.String()
		})
		if at < 0 {
			return nil, false
		}
		items = append(items, rel.Item{Name: c.Name, Expr: rel.Ref(from.Columns[at])})
	}
	return items, true
}

// Package optimize rewrites a plan so that it gives the same answer with less state and fewer changes.
//
// A plan runs for ever: a join keeps both its inputs, every column that is kept is stored, and a join with no equality
// runs on one partition. There are no statistics, only keys. No pass lets an expression that can fail see a row that a
// condition or a join kept from it, except to give a join its only key or its bounds in time.
package optimize

import "github.com/varve-stream/varve/internal/engine/sql/rel"

// Plan runs every pass over a plan that has no subqueries. The root keeps its columns.
func Plan(root *rel.Node) *rel.Node {
	// Dropping one part can leave another unread, with one reader, or equal to a third. The second round finds those.
	for range 2 {
		root = rankByTop(Push(ungroup(root)))
		root = rankByTop(Prune(share(root)))
	}
	return mergeProjections(Prune(unshare(share(root))))
}

// Push simplifies conditions, moves them towards the scans and orders joins, in subqueries too. It takes a whole plan,
// and the root keeps its columns. A condition that has a subquery, or reads an outer column, stays above the joins.
func Push(root *rel.Node) *rel.Node {
	return pushConditions(liftProjections(tightenJoins(simplifyPlan(unshare(root)))))
}

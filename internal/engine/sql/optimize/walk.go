package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// is reports whether a node has an operator.
func is[Op rel.Op](n *rel.Node) bool {
	_, ok := n.Op.(Op)
	return ok
}

func isSubquery(e *rel.Expr) bool { return e.Query != nil }

func hasSubquery(exprs ...*rel.Expr) bool {
	return slices.ContainsFunc(exprs, func(e *rel.Expr) bool { return e.Has(isSubquery) })
}

// below returns a node's inputs, and then its subqueries.
func below(n *rel.Node) []*rel.Node {
	nodes := slices.Clone(n.Inputs)
	withSubqueries(n, func(query *rel.Node) *rel.Node {
		nodes = append(nodes, query)
		return query
	})
	return nodes
}

// withSubqueries replaces the subqueries in a node's own expressions.
func withSubqueries(n *rel.Node, change func(*rel.Node) *rel.Node) *rel.Node {
	if !hasSubquery(n.Exprs()...) {
		return n
	}
	replace := func(e *rel.Expr) *rel.Expr {
		if isSubquery(e) {
			e = new(*e)
			e.Query = change(e.Query)
		}
		return e
	}
	return n.With(n.MapExprs(func(e *rel.Expr) *rel.Expr { return e.Rewrite(replace) }), n.Inputs...)
}

// once makes a function of a node run once for each, so that what was shared stays so and is not walked again.
func once[T any](f func(*rel.Node) T) func(*rel.Node) T {
	done := map[*rel.Node]T{}
	return func(n *rel.Node) T {
		result, ok := done[n]
		if !ok {
			result = f(n)
			done[n] = result
		}
		return result
	}
}

// rebuild makes a node again over its changed inputs and subqueries.
func rebuild(n *rel.Node, change func(*rel.Node) *rel.Node) *rel.Node {
	return withSubqueries(n.With(n.Op, rel.Map(n.Inputs, change)...), change)
}

// rewrite is [rel.Node.Rewrite], in subqueries too.
func rewrite(root *rel.Node, change func(*rel.Node) *rel.Node) *rel.Node {
	var visit func(*rel.Node) *rel.Node
	visit = once(func(n *rel.Node) *rel.Node { return change(rebuild(n, visit)) })
	return visit(root)
}

// nodes lists each node of a plan once, after all that are below it.
func nodes(root *rel.Node) (all []*rel.Node) {
	var visit func(*rel.Node) bool
	visit = once(func(n *rel.Node) bool {
		for _, next := range below(n) {
			visit(next)
		}
		all = append(all, n)
		return true
	})
	visit(root)
	return all
}

// containing makes a test of whether a node, or any that feeds it, passes another.
func containing(test func(*rel.Node) bool) func(*rel.Node) bool {
	var contains func(*rel.Node) bool
	contains = once(func(n *rel.Node) bool { return test(n) || slices.ContainsFunc(n.Inputs, contains) })
	return contains
}

func hasState(n *rel.Node) bool {
	return is[rel.Join](n) || is[rel.Aggregate](n) || is[rel.Top](n) || is[rel.Over](n)
}

// isLateral reports whether a join's right input reads its left.
func isLateral(join *rel.Node) bool {
	return len(join.Inputs[1].Outer.Among(join.Inputs[0].Columns)) > 0
}

// isMovable reports whether a node is a join whose inputs can be joined in any order.
func isMovable(n *rel.Node) bool {
	join, ok := n.Op.(rel.Join)
	return ok && join.Type == rel.Inner && join.Method == rel.Whole && !isLateral(n)
}

// pairsAll reports whether a join pairs each row with every match, so that a filter of its right input means the same as one in On.
func pairsAll(join rel.Join) bool { return join.Method == rel.Whole || join.Method == rel.Within }

// arrange makes a node give just some of its columns, in their order.
func arrange(n *rel.Node, columns rel.Columns) *rel.Node {
	if slices.Equal(n.Columns.Names(), columns.Names()) {
		return n
	}
	return mergeProjection(n.Then(rel.Project{Items: columns.Items()}))
}

// substituting makes a function that writes items into an expression that reads them.
func substituting(items []rel.Item) func(*rel.Expr) *rel.Expr {
	defined := make(map[string]*rel.Expr, len(items))
	for _, item := range items {
		defined[item.Name] = item.Expr
	}
	return func(e *rel.Expr) *rel.Expr { return e.Substitute(defined) }
}

// keep returns the items that pass a test.
func keep[S ~[]T, T any](items S, test func(T) bool) S {
	return slices.DeleteFunc(slices.Clone(items), func(item T) bool { return !test(item) })
}

func every[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

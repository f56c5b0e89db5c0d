// Package decorrelate rewrites subqueries, and the joins and measures that the engine has no node for, into joins on equal keys.
//
// It works from the outside in. A subquery is first lifted into a plan that reads nothing of the query around it, and is joined to that
// query. The subqueries inside it are then correlated with nothing further out than it, and get the same treatment.
package decorrelate

import (
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// Some rewrites repeat a subquery or an operand, so nesting can double a plan at each level.
const (
	mostJoins = 200
	mostTerms = 2000
)

// Remove returns a plan with the same columns and rows. It has no subquery, no Outer, no Semi or Anti join and no DISTINCT measure but
// count, and each outer join of whole tables has only Equal and Same conditions between its two sides.
//
// Nothing moves into an input once it is shared, so the plan's conditions should have been pushed down first.
func Remove(root *rel.Node) (*rel.Node, error) {
	r := &remover{taken: map[string]bool{}, done: map[*rel.Node]*rel.Node{}}
	r.reserve(root, map[*rel.Node]bool{})
	if root = r.visit(root); r.err != nil {
		return nil, r.err
	}
	return root, nil
}

type remover struct {
	// taken has the names of columns.
	taken map[string]bool
	done  map[*rel.Node]*rel.Node
	joins int
	// err is the first refusal. After it plans are well formed, and mean nothing.
	err error
}

// visit rewrites a plan that has no Outer.
func (r *remover) visit(n *rel.Node) *rel.Node {
	if r.err != nil {
		return n
	}
	if r.done[n] == nil {
		plan := keep(r.rewrite(n), n.Columns)
		r.done[n], r.done[plan] = plan, plan
	}
	return r.done[n]
}

// rewrite may give more columns than the node has.
func (r *remover) rewrite(n *rel.Node) *rel.Node {
	switch op := n.Op.(type) {
	case rel.Join:
		return r.join(n, op)
	case rel.Filter:
		return r.host(n).filter(op.Conditions)
	}
	if slices.ContainsFunc(n.Exprs(), hasSubquery) {
		n = r.host(n).evaluate()
	} else {
		n = n.With(n.Op, rel.Map(n.Inputs, r.visit)...)
	}
	return r.removeDistinct(n)
}

// share takes a plan that has been visited.
func (r *remover) share(n *rel.Node) *rel.Node {
	n = shared(n)
	r.done[n] = n
	return n
}

func (r *remover) refuse(at int, format string, args ...any) {
	if r.err == nil {
		r.err = rel.Errorf(at, format, args...)
	}
}

func (r *remover) reserve(n *rel.Node, seen map[*rel.Node]bool) {
	if seen[n] {
		return
	}
	seen[n] = true
	for _, c := range n.Columns {
		r.taken[c.Name] = true
	}
	for _, below := range slices.Concat(n.Inputs, subqueries(n.Exprs()...)) {
		r.reserve(below, seen)
	}
}

// name makes one for a new column of a block.
func (r *remover) name(label, role string) string {
	if label != "" && !strings.HasPrefix(role, label+".") {
		role = label + "." + role
	}
	name := rel.NameFor(role)
	for i := 2; r.taken[name]; i++ {
		name = rel.NameFor(fmt.Sprint(role, "#", i))
	}
	r.taken[name] = true
	return name
}

func shared(n *rel.Node) *rel.Node {
	if _, is := n.Op.(rel.Shared); is {
		return n
	}
	return n.Then(rel.Shared{})
}

// keep gives just some of a plan's columns, in their order.
func keep(n *rel.Node, columns rel.Columns) *rel.Node {
	if slices.Equal(n.Columns.Names(), columns.Names()) {
		return n
	}
	return project(n, columns.Items())
}

// extend adds columns to a plan.
func extend(n *rel.Node, items ...rel.Item) *rel.Node {
	if len(items) == 0 {
		return n
	}
	return project(n, slices.Concat(n.Columns.Items(), items))
}

func project(n *rel.Node, items []rel.Item) *rel.Node { return n.Then(rel.Project{Items: items}) }

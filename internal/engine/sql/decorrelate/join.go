package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func isLateral(join *rel.Node) bool {
	return len(join.Inputs[1].Outer.Among(join.Inputs[0].Columns)) > 0
}

func (r *remover) join(n *rel.Node, op rel.Join) *rel.Node {
	left, right := n.Inputs[0], n.Inputs[1]
	switch {
	case op.Method != rel.Whole:
		if isLateral(n) || slices.ContainsFunc(op.On, hasSubquery) {
			r.refuse(n.At, "a join in time cannot be lateral or have a subquery in its condition: move that to WHERE")
		}
	case op.Type == rel.Semi, op.Type == rel.Anti:
		test := &rel.Expr{Kind: rel.Exists, Type: rel.BoolType, Query: right.Where(op.On...), At: n.At}
		if op.Type == rel.Anti {
			test = not(test)
		}
		return r.host(n).filter([]*rel.Expr{test})
	case op.Type == rel.Inner && isLateral(n):
		h := r.host(n)
		h.lateral(rel.Inner, right)
		return h.filter(op.On)
	case op.Type == rel.Inner:
		if plain, rest := advance(op.On, func(e *rel.Expr) bool { return !hasSubquery(e) }); len(rest) > 0 {
			return r.visit(n.With(rel.Join{On: plain}, left, right).Where(rest...))
		}
	case op.Type == rel.Left:
		return r.leftJoin(n, op)
	case !all(op.On, isKeyOf(n)):
		return r.visit(fullJoin(n, op))
	}
	return n.With(op, r.visit(left), r.visit(right))
}

// isKeyOf tests whether a condition is an equality between a join's two sides.
func isKeyOf(join *rel.Node) func(*rel.Expr) bool {
	return func(e *rel.Expr) bool {
		_, _, ok := join.Equates(e)
		return ok && !hasSubquery(e)
	}
}

// leftJoin treats conditions other than keys as those of a lateral subquery. As in PostgreSQL, the right input's own come first.
func (r *remover) leftJoin(n *rel.Node, op rel.Join) *rel.Node {
	own, rest := partition(rel.Conjuncts(op.On...), func(e *rel.Expr) bool { return !reads(e, n.Inputs[0].Columns) })
	h, right := r.host(n), n.Inputs[1].Where(own...)
	if !isLateral(n) && all(rest, isKeyOf(n)) {
		return n.With(rel.Join{Type: rel.Left, On: rest}, h.plan, r.visit(right))
	}
	h.lateral(rel.Left, right.Where(rest...))
	return h.plan
}

// lateral joins a plan that reads the input's columns to the input.
func (h *host) lateral(kind rel.JoinType, query *rel.Node) {
	if hasOneRow(query) {
		items := query.Columns.Items()
		for i, value := range h.row(query, nil, query.At) {
			items[i].Expr = value
		}
		h.plan = extend(h.plan, items...)
	} else if stacked := stack(query, h.plan); stacked != nil && kind == rel.Inner {
		h.plan = h.visit(stacked)
	} else {
		f := h.lifter(query, nil)
		h.attach(kind, query, f.unbind(f.lift(query)), nil, query.Columns.Items()...)
	}
}

// stack puts a plan that reads no table, and treats each row by itself, on top of an input. It returns nil for any other.
func stack(n, input *rel.Node) *rel.Node {
	switch n.Op.(type) {
	case rel.OneRow:
		return input
	case rel.Project, rel.Filter, rel.Unnest:
		below := stack(n.Inputs[0], input)
		if below == nil {
			return nil
		}
		if op, ok := n.Op.(rel.Project); ok {
			return n.With(rel.Project{Items: slices.Concat(input.Columns.Items(), op.Items)}, below)
		}
		return n.With(n.Op, below)
	}
	return nil
}

// fullJoin is a left join, and the right rows that it did not match, unless each condition that is no key can be folded into one.
func fullJoin(n *rel.Node, op rel.Join) *rel.Node {
	if folded := fold(n, op); folded != nil {
		return folded
	}
	left, right := shared(n.Inputs[0]), shared(n.Inputs[1])
	nulls := rel.Map(left.Columns, func(c rel.Column) rel.Item { return rel.Item{Name: c.Name, Expr: rel.Null(c.Type)} })
	unmatched := n.With(rel.Join{Type: rel.Anti, On: op.On}, right, left)
	return n.With(rel.Union{}, n.With(rel.Join{Type: rel.Left, On: op.On}, left, right), project(unmatched, slices.Concat(nulls, right.Columns.Items())))
}

// fold makes a key null for the rows that fail a condition on their own side, so that they match nothing. It returns nil if it cannot.
func fold(n *rel.Node, op rel.Join) *rel.Node {
	left, right := n.Inputs[0].Columns, n.Inputs[1].Columns
	keys, rest := partition(op.On, isKeyOf(n))
	ofLeft, ofRight := partition(rest, func(e *rel.Expr) bool { return !reads(e, right) })
	i := slices.IndexFunc(keys, func(e *rel.Expr) bool { return e.Is(rel.Equal) })
	if i < 0 || reads(rel.All(ofRight), left) || hasSubquery(rel.All(rest)) || canFail(rel.All(rest)) {
		return nil
	}
	leftKey, rightKey, _ := n.Equates(keys[i])
	keys[i] = rel.Test(rel.Equal, when(ofLeft, leftKey), when(ofRight, rightKey))
	return n.With(rel.Join{Type: rel.Full, On: keys}, n.Inputs...)
}

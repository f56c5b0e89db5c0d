package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// lifted answers a correlated plan for every outer row at once. One outer row's answer is the rows that match it in every key.
type lifted struct {
	plan *rel.Node
	keys []key
	// isBound says that the plan has been joined to the domain. Its keys are then the outer columns under their own names, so that
	// expressions can read them as they did, and it has no row that no outer row asks for.
	isBound bool
}

// key matches a column with an expression over the outer row, by Equal or Same.
type key struct {
	inner rel.Column
	test  string
	outer *rel.Expr
}

func (l lifted) keyColumns() rel.Columns {
	return rel.Map(l.keys, func(k key) rel.Column { return k.inner })
}

func (l lifted) conditions() []*rel.Expr {
	return rel.Map(l.keys, func(k key) *rel.Expr { return rel.Test(k.test, k.outer, rel.Ref(k.inner)) })
}

func (l lifted) with(plan *rel.Node) lifted {
	l.plan = plan
	return l
}

// lifter lifts one subquery. An equality with the outer row becomes a key, and costs nothing. For any other use of the outer row it
// joins the plan to the domain, which is the distinct values of the outer columns.
type lifter struct {
	*remover
	query  *rel.Node
	domain func() lifted
}

func (f lifter) lift(n *rel.Node) lifted {
	if len(n.Outer) == 0 {
		return lifted{plan: n}
	}
	switch op := n.Op.(type) {
	case rel.Filter:
		return f.filter(f.lift(n.Inputs[0]), op.Conditions)
	case rel.Join:
		return f.liftJoin(n, op)
	case rel.Union:
		return f.union(n)
	case rel.Aggregate:
		if isTotal(n) {
			return f.total(n, op)
		}
	}
	return f.perKey(n)
}

// perKey lifts a node that has one input, by having it keep the keys apart.
func (f lifter) perKey(n *rel.Node) lifted {
	l := f.ready(f.lift(n.Inputs[0]), n.Exprs()...)
	items, refs := l.keyColumns().Without(n.Columns).Items(), rel.Map(l.keyColumns(), rel.Ref)
	changed := n.Op
	switch op := n.Op.(type) {
	case rel.Project:
		changed = rel.Project{Items: slices.Concat(items, op.Items)}
	case rel.Aggregate:
		op.By = slices.Concat(items, op.By)
		changed = op
		// A group's key has lost the signs of its zeros. Whatever reads it next must go to the domain again.
		if slices.ContainsFunc(l.keyColumns(), hasFloat) {
			return f.unbind(l.with(n.With(op, l.plan)))
		}
	case rel.Top:
		op.By = slices.Concat(refs, op.By)
		changed = op
	case rel.Over:
		op.By = slices.Concat(refs, op.By)
		changed = op
	}
	return l.with(n.With(changed, l.plan))
}

// ready binds a plan if expressions need the outer row, or could fail on a row that no outer row asks for.
func (f lifter) ready(l lifted, exprs ...*rel.Expr) lifted {
	if slices.ContainsFunc(exprs, f.isCorrelated) || len(l.keys) > 0 && slices.ContainsFunc(exprs, canFail) {
		return f.bind(l)
	}
	return l
}

func (f lifter) isCorrelated(e *rel.Expr) bool { return reads(e, f.query.Outer) }

func (f lifter) bind(l lifted) lifted {
	if l.isBound {
		return l
	}
	domain := f.domain()
	if _, isOneRow := l.plan.Op.(rel.OneRow); isOneRow {
		return domain
	}
	return domain.with(domain.plan.Then(rel.Join{On: l.conditions()}, l.plan))
}

// domainOf returns the distinct values that a subquery reads of some rows.
func (r *remover) domainOf(query, rows *rel.Node) lifted {
	items := query.Outer.Items()
	for _, c := range query.Outer {
		// Joins take '1 day' for '24 hours', and the subquery may not.
		if spelt, err := scalar.Cast(rel.Ref(c), "text", nil, query.At); err == nil && c.Type.Form == rel.Interval {
			items = append(items, rel.Item{Name: r.name(query.Label, c.Name), Expr: spelt})
		} else if hasFloat(c) { // and -0 for 0
			items = append(items, rel.Item{Name: r.name(query.Label, c.Name), Expr: scalar.ZeroSigns(rel.Ref(c))})
		}
	}
	keys := rel.Map(items, func(item rel.Item) key { return key{item.Column(), rel.Same, item.Expr} })
	distinct := query.With(rel.Aggregate{By: items}, rows)
	if columns := distinct.Columns; slices.ContainsFunc(columns, hasFloat) { // a top keeps a row as it is
		distinct = keep(query.With(rel.Project{Items: items}, rows).Then(rel.Top{By: rel.Map(columns, rel.Ref), Count: 1, Rank: r.name(query.Label, "rank")}), columns)
	}
	return lifted{r.share(distinct), keys, true}
}

// unbind renames the outer columns, so that the plan can be joined to one that has them.
func (f lifter) unbind(l lifted) lifted {
	if !l.isBound {
		return l
	}
	items := l.plan.Columns.Without(l.keyColumns()).Items()
	keys := rel.Map(l.keys, func(k key) key {
		item := rel.Item{Name: f.name(f.query.Label, k.inner.Name), Expr: rel.Ref(k.inner)}
		items = append(items, item)
		return key{item.Column(), k.test, k.outer}
	})
	return lifted{plan: project(l.plan, items), keys: keys}
}

func (f lifter) filter(l lifted, conditions []*rel.Expr) lifted {
	own, rest := advance(rel.Conjuncts(conditions...), func(e *rel.Expr) bool { return !f.isCorrelated(e) })
	l = f.ready(l, own...)
	l.plan = l.plan.Where(own...)
	if !l.isBound {
		hasKey := len(l.keys) > 0
		var equalities []*rel.Expr
		equalities, rest = advance(rest, func(e *rel.Expr) bool {
			_, ok := asKey(e, l.plan.Columns)
			ok = ok && f.isCorrelated(e) && (!hasKey || !canFail(e))
			hasKey = hasKey || ok
			return ok
		})
		l = f.addKeys(l, equalities)
	}
	l = f.ready(l, rest...)
	return l.with(l.plan.Where(rest...))
}

// asKey takes a condition on the outer row alone as its equality with true.
func asKey(e *rel.Expr, inner rel.Columns) (comparison, bool) {
	if !reads(e, inner) && !hasSubquery(e) {
		return comparison{rel.Bool(true), rel.Equal, e}, true
	}
	return equated(e, inner)
}

func (f lifter) addKeys(l lifted, equalities []*rel.Expr) lifted {
	var items []rel.Item
	for _, e := range equalities {
		c, _ := asKey(e, l.plan.Columns)
		item := rel.Item{Name: f.name(f.query.Label, "key"), Expr: scalar.Key(c.inner)}
		items = append(items, item)
		l.keys = append(slices.Clip(l.keys), key{item.Column(), c.test, c.outer})
	}
	return l.with(extend(l.plan, items...))
}

func (f lifter) union(n *rel.Node) (l lifted) {
	inputs := rel.Map(n.Inputs, func(input *rel.Node) *rel.Node {
		l = f.bind(f.lift(input))
		return keep(l.plan, slices.Concat(l.keyColumns(), n.Columns))
	})
	return l.with(n.With(n.Op, inputs...))
}

// isTotal reports whether a node is an aggregate that has its one row even over no input.
func isTotal(n *rel.Node) bool {
	op, ok := n.Op.(rel.Aggregate)
	return ok && len(op.By) == 0 && op.Window == nil
}

// total makes up the row of each outer value that has no group.
func (f lifter) total(n *rel.Node, op rel.Aggregate) lifted {
	groups, domain := f.unbind(f.perKey(n)), f.domain()
	items := domain.plan.Columns.Items()
	var renames []rel.Item
	for _, m := range op.Measures {
		partial := rel.Item{Name: f.name(f.query.Label, m.Name), Expr: rel.Ref(m.Column)}
		renames = append(renames, partial)
		items = append(items, rel.Item{Name: m.Name, Expr: orEmpty(m, rel.Ref(partial.Column()))})
	}
	joined := n.With(rel.Join{Type: rel.Left, On: groups.conditions()}, domain.plan, project(groups.plan, slices.Concat(groups.keyColumns().Items(), renames)))
	return domain.with(project(joined, items))
}

// orEmpty gives a measure's value over no rows in place of null.
func orEmpty(m rel.Measure, value *rel.Expr) *rel.Expr {
	if isCount(m) {
		return orElse(value, rel.Int(0))
	}
	return value
}

func isCount(m rel.Measure) bool {
	return m.Function == "count" || m.Function == "count_distinct" || m.Function == "approx_count_distinct"
}

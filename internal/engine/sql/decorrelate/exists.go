package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// semiJoin keeps the input's rows for which a subquery has a row.
func (h *host) semiJoin(query *rel.Node) {
	query = bare(query)
	if test := h.byExtremes(query, nil); test != nil {
		h.where(test)
		return
	}
	h.match(rel.Inner, query, nil)
}

// exists says whether a subquery has a row.
func (h *host) exists(query *rel.Node, g guard, onlyTruth bool) *rel.Expr {
	query = bare(query)
	switch test := h.byExtremes(query, g); {
	case test == nil:
		return h.match(rel.Left, query, g)
	case onlyTruth:
		return test
	default:
		return orElse(test, rel.Bool(false))
	}
}

// bare drops what has no say in whether there is a row.
func bare(n *rel.Node) *rel.Node {
	switch op := n.Op.(type) {
	case rel.Project, rel.Over:
		return bare(n.Inputs[0])
	case rel.Top:
		if op.Count > 0 {
			return bare(n.Inputs[0])
		}
	case rel.Aggregate:
		if isTotal(n) {
			return n.With(rel.OneRow{})
		}
	}
	return n
}

// match joins a subquery's distinct keys to the input, and says whether a row found its own.
func (h *host) match(kind rel.JoinType, query *rel.Node, g guard) *rel.Expr {
	f := h.lifter(query, g)
	l := f.unbind(f.lift(query))
	l, marks, found := f.mark(l, kind)
	if !isUnique(l.plan, l.keyColumns()) {
		l.plan = query.With(rel.Aggregate{By: slices.Concat(l.keyColumns(), marks).Items()}, l.plan)
	}
	h.attach(kind, query, l, g, marks.Items()...)
	return found
}

// mark returns a test of whether a join found a row of a plan, and the column that it added for that, if no key will do.
func (f lifter) mark(l lifted, kind rel.JoinType) (_ lifted, added rel.Columns, found *rel.Expr) {
	if kind == rel.Inner && len(l.keys) > 0 {
		return l, nil, rel.Bool(true)
	}
	if i := slices.IndexFunc(l.keys, func(k key) bool { return k.test == rel.Equal }); i >= 0 {
		return l, nil, not(isNull(rel.Ref(l.keys[i].inner)))
	}
	item := rel.Item{Name: f.name(f.query.Label, "found"), Expr: rel.Bool(true)}
	return l.with(extend(l.plan, item)), rel.Columns{item.Column()}, not(isNull(rel.Ref(item.Column())))
}

// byExtremes answers EXISTS with true, or else false or null, if just one inequality would need the domain. Some row meets an
// inequality if the least or the greatest does. It returns nil for any other subquery.
func (h *host) byExtremes(query *rel.Node, g guard) *rel.Expr {
	filter, ok := query.Op.(rel.Filter)
	if !ok {
		return nil
	}
	input := query.Inputs[0]
	others, hard := advance(filter.Conditions, func(e *rel.Expr) bool {
		_, isKey := asKey(e, input.Columns)
		return isKey || !reads(e, query.Outer)
	})
	if len(hard) != 1 {
		return nil
	}
	c, ok := compared(hard[0], input.Columns)
	if !ok || extremes[c.test] == nil {
		return nil
	}
	var measures []rel.Measure
	var items []rel.Item
	for _, function := range extremes[c.test] {
		extreme, err := scalar.Aggregate(scalar.Aggregation{Name: function, Args: []*rel.Expr{c.inner}}, func(m rel.Measure) *rel.Expr {
			m.Name = h.name(query.Label, function)
			measures = append(measures, m)
			return rel.Ref(m.Column)
		})
		if err != nil {
			return nil
		}
		items = append(items, rel.Item{Name: function, Expr: extreme})
	}
	values := h.row(project(query.With(rel.Aggregate{Measures: measures}, input.Where(others...)), items), g, query.At)
	test := or(rel.Map(values, func(value *rel.Expr) *rel.Expr { return rel.Test(c.test, value, c.outer) })...)
	if canFail(c.outer) {
		return when(guard{not(isNull(values[0]))}, test)
	}
	return test
}

var extremes = map[string][]string{
	rel.Less: {"min"}, rel.LessOrEqual: {"min"}, rel.Greater: {"max"}, rel.GreaterOrEqual: {"max"}, rel.NotEqual: {"min", "max"},
}

func (r *remover) measure(block *rel.Node, role, function string, argument *rel.Expr) rel.Measure {
	m := rel.Measure{Column: rel.Column{Name: r.name(block.Label, role), Type: rel.IntType}, Function: function, Argument: argument}
	if argument != nil {
		m.Type = argument.Type
	}
	return m
}

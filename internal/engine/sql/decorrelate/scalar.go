package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// row returns the values of a subquery's one row, which are null if it has none, and fail if it has two.
func (h *host) row(query *rel.Node, g guard, at int) []*rel.Expr {
	values, query := peel(query)
	if _, isOneRow := query.Op.(rel.OneRow); isOneRow {
		return values
	}
	if isTotal(query) {
		return h.totals(query, values, g)
	}
	f := h.lifter(query, g)
	l := f.unbind(f.lift(query))
	read := rel.Reads(values...).Among(query.Columns)
	if !isUnique(l.plan, l.keyColumns()) {
		return h.checked(query, l, values, g, at)
	}
	items, renamed := h.rename(query, read)
	var found guard
	if !all(values, func(e *rel.Expr) bool { return e.Kind == rel.ColumnRef && read.Has(e.Name) }) {
		marked, marks, test := f.mark(l, rel.Left)
		l, items, found = marked, append(items, marks.Items()...), guard{test}
	}
	h.attach(rel.Left, query, l, g, items...)
	return rel.Map(values, func(e *rel.Expr) *rel.Expr { return when(found, e.Substitute(renamed)) })
}

// peel returns a subquery's columns as expressions over a plan beneath it. They are then evaluated beside the outer row, which they
// can read, and only if they are used.
func peel(n *rel.Node) ([]*rel.Expr, *rel.Node) {
	values := rel.Map(n.Columns, rel.Ref)
	for {
		var peeled []*rel.Expr
		switch op := n.Op.(type) {
		case rel.Project:
			peeled = rel.Map(values, func(e *rel.Expr) *rel.Expr { return e.Substitute(byName(op.Items)) })
		case rel.Filter:
			if hasOneRow(n.Inputs[0]) {
				peeled = rel.Map(values, func(e *rel.Expr) *rel.Expr { return when(op.Conditions, e) })
			}
		}
		if peeled == nil || slices.ContainsFunc(peeled, func(e *rel.Expr) bool { return terms(e) > mostPeeled || hasSubquery(e) }) {
			return values, n
		}
		values, n = peeled, n.Inputs[0]
	}
}

// mostPeeled bounds an expression's terms, which each projection can multiply.
const mostPeeled = 500

// hasOneRow reports whether a plan always has exactly one.
func hasOneRow(n *rel.Node) bool {
	switch n.Op.(type) {
	case rel.OneRow:
		return true
	case rel.Project:
		return hasOneRow(n.Inputs[0])
	}
	return isTotal(n)
}

// totals is row for an aggregate with no groups. Lifted, it has no row for an outer row that matches nothing.
func (h *host) totals(query *rel.Node, values []*rel.Expr, g guard) []*rel.Expr {
	f := h.lifter(query, g)
	l := f.unbind(f.perKey(query))
	items, renamed := h.rename(query, rel.Reads(values...).Among(query.Columns))
	kind := rel.Inner
	if len(l.keys) > 0 {
		kind = rel.Left
		for _, m := range query.Op.(rel.Aggregate).Measures {
			if value := renamed[m.Name]; value != nil {
				renamed[m.Name] = orEmpty(m, value)
			}
		}
	}
	h.attach(kind, query, l, g, items...)
	return rel.Map(values, func(e *rel.Expr) *rel.Expr { return e.Substitute(renamed) })
}

// checked is row for a plan that could have several. It counts them, and keeps any one.
func (h *host) checked(query *rel.Node, l lifted, values []*rel.Expr, g guard, at int) []*rel.Expr {
	rows, read := h.measure(query, "rows", "count", nil), rel.Reads(values...).Among(query.Columns)
	items, renamed := h.rename(query, read)
	if all(read, hasMinimum) {
		measures := []rel.Measure{rows}
		for i, item := range items {
			measures = append(measures, rel.Measure{Column: item.Column(), Function: "min", Argument: item.Expr})
			items[i].Expr = rel.Ref(item.Column())
		}
		l.plan = query.With(rel.Aggregate{By: l.keyColumns().Items(), Measures: measures}, l.plan)
	} else {
		by := rel.Map(l.keyColumns(), rel.Ref)
		whole := rel.Frame{Start: rel.Bound{Unbounded: true}, End: rel.Bound{Unbounded: true, Following: true}}
		l.plan = query.With(rel.Over{By: by, Calls: []rel.WindowCall{{Measure: rows, Frame: whole}}}, l.plan)
		l.plan = l.plan.Then(rel.Top{By: by, Count: 1, Rank: h.name(query.Label, "rank")})
	}
	h.attach(rel.Left, query, l, g, append(items, rel.Columns{rows.Column}.Items()...)...)
	count := func(test string) *rel.Expr { return rel.Test(test, rel.Ref(rows.Column), rel.Int(1)) }
	return rel.Map(values, func(e *rel.Expr) *rel.Expr {
		failure := rel.Apply(rel.Fail, e.Type, rel.Text("more than one row returned by a subquery used as an expression"))
		failure.At = at
		return rel.Apply(rel.Case, e.Type, count(rel.Equal), e.Substitute(renamed), count(rel.Greater), failure, rel.Null(e.Type))
	})
}

// rename gives a subquery's columns new names, since one input can be joined to two subqueries that have the same.
func (r *remover) rename(query *rel.Node, columns rel.Columns) (items []rel.Item, renamed map[string]*rel.Expr) {
	renamed = map[string]*rel.Expr{}
	for _, c := range columns {
		item := rel.Item{Name: r.name(query.Label, c.Name), Expr: rel.Ref(c)}
		items, renamed[c.Name] = append(items, item), rel.Ref(item.Column())
	}
	return items, renamed
}

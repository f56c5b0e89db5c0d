package decorrelate

import "github.com/varve-stream/varve/internal/engine/sql/rel"

// any returns two tests: that an Any's condition is true for some row, and that it is null for some row.
func (h *host) any(e *rel.Expr, g guard) (isTrue, isUnknown *rel.Expr) {
	query, condition := e.Query, h.predicate(e, g)
	if len(query.Outer) == 0 {
		query = shared(query)
	}
	return h.exists(query.Where(condition), g, true), h.unknown(query, condition, g)
}

// unknown tests whether a condition is null for some row. A comparison is null only for a null, so few pairs of rows need to meet.
func (h *host) unknown(query *rel.Node, condition *rel.Expr, g guard) *rel.Expr {
	var inner, outer []*rel.Expr
	for _, e := range rel.Conjuncts(condition) {
		if c, ok := compared(e, query.Columns); ok && c.test != rel.Same {
			inner, outer = append(inner, isNull(c.inner)), append(outer, isNull(c.outer))
		}
	}
	among := func(rows *rel.Expr) *rel.Expr { return h.exists(query.Where(rows, isNull(condition)), g, true) }
	switch {
	case len(inner) == 0 || len(inner) < len(rel.Conjuncts(condition)):
		return among(rel.Bool(true))
	case len(inner) > 1:
		return or(among(or(inner...)), among(or(outer...)))
	}
	// This is null over no rows. It changes far less often than counts would, and each change reaches every row of the input.
	hasNull := h.measure(query, "has null", "max", rel.Apply(rel.Case, rel.IntType, inner[0], rel.Int(1), rel.Int(0)))
	value := h.row(query.Then(rel.Aggregate{Measures: []rel.Measure{hasNull}}), g, query.At)[0]
	return when(guard{not(isNull(value))}, or(rel.Test(rel.Equal, value, rel.Int(1)), outer[0]))
}

// predicate returns the condition of an Any, without the subqueries in its operand, and with a negation taken in.
func (h *host) predicate(e *rel.Expr, g guard) *rel.Expr {
	// What reads the Any's own rows is no guard for the input's.
	var replace func(*rel.Expr) *rel.Expr
	replace = func(part *rel.Expr) *rel.Expr {
		if !reads(part, e.Query.Columns) {
			return h.replace(part, g, false)
		}
		part = new(*part)
		part.Args = rel.Map(part.Args, replace)
		return part
	}
	p := replace(e.Args[0])
	if p.Is(rel.Not) {
		return not(p.Args[0])
	}
	return p
}

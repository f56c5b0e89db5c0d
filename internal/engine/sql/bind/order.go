package bind

import (
	"math"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// ordering is a block's ORDER BY and DISTINCT ON.
type ordering struct {
	// targets are the select list, and then what only these clauses need.
	targets, selected []*target
	// sortedBy has the target of each term of ORDER BY.
	sortedBy, distinctOn []*target
}

func (s *scope) ordering(selected []*target) *ordering {
	o, q := &ordering{targets: slices.Clip(selected), selected: selected}, s.block
	for _, n := range q.SortClause {
		t := o.target(s, n.GetSortBy().Node, "ORDER BY")
		if o.sortedBy = append(o.sortedBy, t); isDistinct(q) && len(o.targets) > len(selected) {
			fail(t.at, "with SELECT DISTINCT, what ORDER BY takes must be in the select list")
		}
	}
	if isDistinct(q) || len(q.DistinctClause) == 0 {
		return o
	}
	o.distinctOn = rel.Map(q.DistinctClause, func(n *ast.Node) *target { return o.target(s, n, "DISTINCT ON") })
	other := slices.IndexFunc(o.sortedBy, func(t *target) bool { return !isAmong(t, o.distinctOn) })
	if other >= 0 && slices.ContainsFunc(o.distinctOn, func(t *target) bool { return !isAmong(t, o.sortedBy[:other]) }) {
		fail(place(q.SortClause[other]), "ORDER BY must start with what DISTINCT ON takes")
	}
	return o
}

func isAmong(t *target, others []*target) bool {
	return slices.ContainsFunc(others, func(other *target) bool { return other == t || other.spelling() == t.spelling() })
}

// target finds what a term stands for: a result by its name or number, or else an expression.
func (o *ordering) target(s *scope, n *ast.Node, clause string) *target {
	if t := s.resultFor(n, o.selected, clause); t != nil {
		return t
	}
	if isSetOperation(s.block) {
		s.seeing(s.namespace, clause).expr(n)
		fail(place(n), "after UNION, INTERSECT or EXCEPT, ORDER BY takes only a result's name or number: put the whole in a subquery")
	}
	if i := slices.IndexFunc(o.targets, func(t *target) bool { return t.source != nil && s.same(t.source, n) }); i >= 0 {
		return o.targets[i]
	}
	t := &target{at: place(n), source: n, expr: s.expr(n)}
	if i := slices.IndexFunc(o.targets, func(other *target) bool { return other.spelling() == t.spelling() }); i >= 0 {
		return o.targets[i]
	}
	o.targets = append(o.targets, t)
	return t
}

// resultFor gives the result that a number or a bare name stands for, or nil.
func (s *scope) resultFor(n *ast.Node, targets []*target, clause string) *target {
	at := place(n)
	if constant := n.GetAConst(); constant != nil {
		number := int(constant.GetIval().GetIval())
		if constant.GetIval() == nil {
			fail(at, "%s cannot take a constant: name a column, without single quotes", clause)
		}
		if number < 1 || number > len(targets) {
			fail(at, "%s %d is not in the select list, which has %d columns", clause, number, len(targets))
		}
		return targets[number-1]
	}
	if bareName(n) == "" {
		return nil
	}
	id := s.identAt(bareName(n), int32(at), 0)
	isInput := slices.ContainsFunc(s.fields, func(f field) bool { return f.name == id.name })
	if isInput && !slices.ContainsFunc(targets, func(t *target) bool { return t.name == id.name }) {
		return nil
	}
	found := find(id, targets)
	if len(found) == 0 {
		return nil
	}
	for _, other := range found[1:] {
		first := found[0]
		if (first.source == nil) != (other.source == nil) || first.source != nil && !s.same(first.source, other.source) ||
			first.source == nil && first.field.expr.String() != other.field.expr.String() {
			fail(at, "more than one result is named %q: give them other names with AS, or use a number", id.name)
		}
	}
	return found[0]
}

// term is an expression with the direction that a term of ORDER BY has.
func term(e *rel.Expr, by *ast.SortBy) rel.Order {
	at := place(by.Node)
	if by.SortbyDir == ast.SortByDir_SORTBY_USING {
		fail(at, "ORDER BY with USING is not supported: write ASC or DESC")
	}
	e = scalar.Settle(e)
	if _, err := scalar.Call(rel.Less, at, e, e); err != nil {
		fail(at, "values of this type have no order: %v", err)
	}
	isDescending := by.SortbyDir == ast.SortByDir_SORTBY_DESC
	nullsFirst := by.SortbyNulls == ast.SortByNulls_SORTBY_NULLS_FIRST || isDescending && by.SortbyNulls != ast.SortByNulls_SORTBY_NULLS_LAST
	return rel.Order{Expr: e, Descending: isDescending, NullsFirst: nullsFirst}
}

// terms binds the ORDER BY of a window or an aggregate, in which a number is only a number.
func (s *scope) terms(list []*ast.Node) []rel.Order {
	return rel.Map(list, func(n *ast.Node) rel.Order { return term(s.expr(n.GetSortBy().Node), n.GetSortBy()) })
}

// sorted applies the last clauses to a set operation or VALUES, whose results are already columns.
func (s *scope) sorted(r result) result {
	s.fields, s.clause = r.fields, "ORDER BY"
	o := s.ordering(rel.Map(r.fields, func(f field) *target {
		return &target{name: f.name, at: f.at, field: f, expr: f.expr, column: f.expr}
	}))
	if len(o.targets) > len(o.selected) {
		r.node = s.compute(r.node, place(s.block), o.targets)
	}
	return o.apply(s, r.node)
}

// apply adds DISTINCT ON and LIMIT to a node that has computed the targets.
func (o *ordering) apply(s *scope, node *rel.Node) (r result) {
	var withinGroup []rel.Order
	for i, t := range o.sortedBy {
		if r.order = append(r.order, term(t.column, s.block.SortClause[i].GetSortBy())); !isAmong(t, o.distinctOn) {
			withinGroup = append(withinGroup, r.order[i])
		}
	}
	if len(o.distinctOn) > 0 {
		at := place(s.block.DistinctClause[0])
		s.requireOwnOrder(len(r.order) > 0, at, "DISTINCT ON")
		by := rel.Reads(rel.Map(o.distinctOn, func(t *target) *rel.Expr { return groupable(t.column, t.at) })...)
		node = s.node(rel.Top{By: rel.Map(by, rel.Ref), Order: withinGroup, Count: 1, Rank: s.column("first()")}, at, node)
	}
	node = s.limit(node, r.order)

	for _, t := range o.selected {
		f := field{name: t.name, expr: t.column, at: t.at}
		if t.expr.Type.Form == rel.Unknown && !isAmong(t, o.sortedBy) && len(s.block.DistinctClause) == 0 {
			f.literal = t.expr
		}
		r.fields = append(r.fields, f)
	}
	keeping := func(targets []*target) *rel.Node {
		if columns := rel.Reads(rel.Map(targets, func(t *target) *rel.Expr { return t.column })...); len(columns) < len(node.Columns) {
			return s.project(node, node.At, columns.Items())
		}
		return node
	}
	if r.node = keeping(o.selected); s.path == "" {
		r.withOrder = keeping(slices.Concat(o.selected, o.sortedBy))
	}
	return r
}

// requireOwnOrder refuses what PostgreSQL would answer in the order of a subquery, which no table here has.
func (s *scope) requireOwnOrder(hasOrder bool, at int, what string) {
	if s.isInputSorted && !hasOrder {
		fail(at, "a subquery's ORDER BY does not carry over to %s: give that an ORDER BY of its own", what)
	}
}

func (s *scope) limit(node *rel.Node, order []rel.Order) *rel.Node {
	q := s.block
	count, skipped := s.count(q.LimitCount, "LIMIT", math.MaxInt64), s.count(q.LimitOffset, "OFFSET", 0)
	if count == math.MaxInt64 && skipped == 0 {
		return node
	}
	at := max(place(q.LimitCount), place(q.LimitOffset))
	s.requireOwnOrder(len(order) > 0, at, "LIMIT or OFFSET")
	if count == 0 {
		return s.filter(node, at, rel.Bool(false))
	}
	last := skipped + min(count, math.MaxInt64-skipped)
	number := func(function string) rel.WindowCall {
		return rel.WindowCall{Measure: rel.Measure{Column: rel.Column{Name: s.column(function + "()"), Type: rel.IntType}, Function: function}, Frame: defaultFrame}
	}
	position := number("row_number")
	var conditions []*rel.Expr
	if skipped > 0 {
		conditions = append(conditions, rel.Test(rel.Greater, rel.Ref(position.Column), rel.Int(skipped)))
	}
	if last < math.MaxInt64 && q.LimitOption != ast.LimitOption_LIMIT_OPTION_WITH_TIES {
		return s.filter(s.node(rel.Top{Order: order, Count: last, Rank: position.Name}, at, node), at, conditions...)
	}
	over := rel.Over{Order: order}
	if last < math.MaxInt64 {
		over.Calls = append(over.Calls, number("rank"))
		conditions = append(conditions, rel.Test(rel.LessOrEqual, rel.Ref(over.Calls[0].Column), rel.Int(last)))
	}
	if skipped > 0 {
		over.Calls = append(over.Calls, position)
	}
	if len(over.Calls) == 0 {
		return node
	}
	return s.filter(s.node(over, at, node), at, conditions...)
}

// count binds a number of rows, which may be left out or null.
func (s *scope) count(n *ast.Node, clause string, otherwise int64) int64 {
	if n == nil {
		return otherwise
	}
	count, ok := s.integer(n, clause)
	if !ok {
		return otherwise
	}
	if count < 0 {
		fail(place(n), "%s must not be negative", clause)
	}
	return count
}

// integer binds a constant, and reports whether it is not null.
func (s *scope) integer(n *ast.Node, what string) (int64, bool) {
	e := scalar.Fold(must(scalar.Cast(s.in(what).expr(n), "int8", nil, place(n))))
	if e.Kind != rel.Constant {
		fail(place(n), "%s must be a constant", what)
	}
	value, ok := e.Value.(int64)
	return value, ok
}

package bind

import (
	"cmp"
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// result is a bound query. Its fields are in the order of its tree, and each is a column of node, which has no others.
type result struct {
	node   *rel.Node
	fields []field
	// order is its ORDER BY, over the columns of withOrder.
	order     []rel.Order
	withOrder *rel.Node
}

// target is an item of a select list, or something else that a block sorts by.
type target struct {
	name string
	at   int
	// It comes from a part of the tree, or else from a field of the scope owner.
	source *ast.Node
	field  field
	owner  *scope
	// expr is nil until it is bound, and column reads it once it is computed.
	expr, column *rel.Expr
	spelt        string
}

func (t *target) spelling() string {
	if t.spelt == "" {
		t.spelt = t.expr.String()
	}
	return t.spelt
}

func (t *target) label() string { return t.name }

// query binds a block within this scope.
func (s *scope) query(q *ast.SelectStmt, path string) result {
	s = &scope{binder: s.binder, outer: s, path: path, block: q}
	if q.IntoClause != nil {
		fail(place(q.IntoClause), "SELECT INTO is not supported: the node holds the result, and a sink can follow it")
	}
	if len(q.LockingClause) > 0 {
		fail(s.script.placeOfLocking(place(q)), "FOR UPDATE and FOR SHARE are not supported, since a query locks nothing: leave it out")
	}
	s.define(q)
	switch {
	case isSetOperation(q):
		return s.sorted(s.setOperation(q))
	case len(q.ValuesLists) > 0:
		return s.sorted(s.values(q.ValuesLists))
	}
	return s.selection(q)
}

// selection binds the clauses of a SELECT, in the order in which they apply.
func (s *scope) selection(q *ast.SelectStmt) result {
	at := place(q)
	input := s.from(q.FromClause, at)
	s.namespace, s.isInputSorted = input.namespace, input.isSorted
	node := input.node
	if q.WhereClause != nil {
		node = s.filter(node, place(q.WhereClause), s.in("WHERE").condition(q.WhereClause))
	}
	targets := s.targets(q.TargetList)
	node, groups := s.groupBy(node, targets)

	grouped := s.in("HAVING")
	grouped.groups = groups
	having := rel.Bool(true)
	if q.HavingClause != nil {
		having = grouped.condition(q.HavingClause)
	}
	last := *grouped
	last.clause, last.windows, last.sets = "the select list", grouped.defineWindows(q.WindowClause), &unnesting{}
	for _, t := range targets {
		if t.expr == nil {
			t.expr = last.target(t)
		}
	}
	order := last.ordering(targets)

	node = s.filter(groups.apply(node, at), place(q.HavingClause), having)
	node = last.sets.apply(s, last.windows.apply(s, node))
	if last.sets.list != nil && len(order.distinctOn) > 0 {
		fail(last.sets.at, "a function that gives rows cannot be in a select list with DISTINCT ON: move it to FROM")
	}
	node = s.compute(node, at, order.targets)
	if isDistinct(q) {
		for _, t := range targets {
			groupable(t.column, t.at)
		}
		node = s.node(rel.Aggregate{By: node.Columns.Items()}, at, node)
	}
	return order.apply(s, node)
}

func isDistinct(q *ast.SelectStmt) bool {
	return len(q.DistinctClause) == 1 && q.DistinctClause[0].GetNode() == nil
}

// targets expands the stars of a select list.
func (s *scope) targets(list []*ast.Node) (targets []*target) {
	for _, n := range list {
		item := n.GetResTarget()
		at, ref := int(item.Location), item.Val.GetColumnRef()
		switch {
		case isStar(item.Val):
			fields, owner := s.star(ref)
			for _, f := range shown(fields) {
				targets = append(targets, &target{name: f.name, at: at, field: f, owner: owner})
			}
		case ref != nil:
			f, owner := s.resolve(ref)
			targets = append(targets, &target{name: cmp.Or(item.Name, f.name), at: at, field: f, owner: owner})
		default:
			targets = append(targets, &target{name: resultName(item), at: at, source: item.Val})
		}
		checkWidth(len(targets), n)
	}
	return targets
}

func (s *scope) star(ref *ast.ColumnRef) ([]field, *scope) {
	switch {
	case len(ref.Fields) == 2:
		t, owner := s.table(ref)
		return t.fields, owner
	case len(ref.Fields) > 2:
		fail(int(ref.Location), "only a table's name can stand before .*")
	case len(s.block.FromClause) == 0:
		fail(int(ref.Location), "* needs a FROM")
	}
	return s.fields, s
}

// target binds an item in this clause.
func (s *scope) target(t *target) *rel.Expr {
	switch {
	case t.source != nil:
		return s.expr(t.source)
	case t.owner.block == s.block:
		return s.value(t.field, t.at)
	}
	return t.owner.value(t.field, t.at)
}

// compute gives each target a column. They claim their names in an order that does not depend on a star's.
func (s *scope) compute(input *rel.Node, at int, targets []*target) *rel.Node {
	var items []rel.Item
	for _, t := range slices.SortedStableFunc(slices.Values(targets), func(a, b *target) int {
		return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.spelling(), b.spelling()))
	}) {
		name := t.name
		if name == "" || name == unnamed {
			name = "value(" + t.spelling() + ")"
		}
		item := rel.Item{Name: s.column(name), Expr: scalar.Settle(t.expr)}
		items, t.column = append(items, item), rel.Ref(item.Column())
	}
	return s.project(input, at, items)
}

// unnesting is the function that gives rows in a select list or a GROUP BY.
type unnesting struct {
	list *rel.Expr
	item rel.Column
	at   int
}

func (s *scope) unnest(name string, call *ast.FuncCall) *rel.Expr {
	at := int(call.Location)
	if s.sets == nil {
		fail(at, "%s gives rows, so it cannot be in %s: move it to FROM", name, s.clause)
	}
	list := apply(name, at, s.withoutSets("the argument of another").exprs(call.Args)...)
	if s.sets.list == nil {
		*s.sets = unnesting{list, rel.Column{Name: s.column("item(" + list.String() + ")"), Type: scalar.Item(list.Type)}, at}
	} else if s.sets.list.String() != list.String() {
		fail(max(at, s.sets.at), "a select list can have only one function that gives rows: move them to FROM")
	}
	return rel.Ref(s.sets.item)
}

func (s *scope) withoutSets(clause string) *scope {
	inner := *s
	if inner.sets != nil {
		inner.clause, inner.sets = clause, nil
	}
	return &inner
}

func (u *unnesting) apply(s *scope, input *rel.Node) *rel.Node {
	if u.list == nil {
		return input
	}
	return s.node(rel.Unnest{List: u.list, Item: u.item}, u.at, input)
}

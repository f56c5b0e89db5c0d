package bind

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

func setOperationName(q *ast.SelectStmt) string { return strings.TrimPrefix(q.Op.String(), "SETOP_") }

// arms gives the queries that a set operation takes. A chain of unions is one.
func arms(whole, q *ast.SelectStmt) []*ast.SelectStmt {
	isLink := whole.Op == ast.SetOperation_SETOP_UNION && q.Op == whole.Op && (q.All || !whole.All) &&
		q.WithClause == nil && q.SortClause == nil && q.LimitCount == nil && q.LimitOffset == nil && q.LockingClause == nil
	if q == whole || isLink {
		return append(arms(whole, q.Larg), arms(whole, q.Rarg)...)
	}
	return []*ast.SelectStmt{q}
}

func (s *scope) setOperation(q *ast.SelectStmt) result {
	parts, at := arms(q, q), place(q.Rarg)
	results := rel.Map(parts, func(arm *ast.SelectStmt) result { return s.query(arm, s.pathFor(anonymous(arm))) })
	for i, r := range results {
		if first := results[0].fields; len(r.fields) != len(first) || len(first) == 0 {
			fail(place(parts[i]), "each query of %s must have the same columns, at least one: this has %d, and the first has %d", setOperationName(q), len(r.fields), len(first))
		}
	}
	var fields []field
	var columns rel.Columns
	items := make([][]rel.Item, len(results))
	for c, first := range results[0].fields {
		values := rel.Map(results, func(r result) *rel.Expr { return cmp.Or(r.fields[c].literal, r.fields[c].expr) })
		values = unify(values, func(i int) int { return results[i].fields[c].at })
		column := rel.Column{Name: s.column(first.name), Type: values[0].Type}
		for i, value := range values {
			items[i] = append(items[i], rel.Item{Name: column.Name, Expr: value})
		}
		fields, columns = append(fields, field{name: first.name, expr: rel.Ref(column), at: first.at}), append(columns, column)
		if !q.All || q.Op != ast.SetOperation_SETOP_UNION {
			groupable(rel.Ref(column), first.at)
		}
	}
	// INTERSECT and EXCEPT count each row's copies on either side, by a column that is null on the other.
	var counts []rel.Measure
	if q.Op != ast.SetOperation_SETOP_UNION {
		for i, side := range []string{"left", "right"} {
			mark := rel.Column{Name: s.column(side + "()"), Type: rel.BoolType}
			items[i] = append(items[i], rel.Item{Name: mark.Name, Expr: rel.Bool(true)})
			items[1-i] = append(items[1-i], rel.Item{Name: mark.Name, Expr: rel.Null(rel.BoolType)})
			counts = append(counts, rel.Measure{Column: rel.Column{Name: s.column("count(" + side + ")"), Type: rel.IntType}, Function: "count", Argument: rel.Ref(mark)})
		}
	}
	inputs := make([]*rel.Node, len(results))
	for i, r := range results {
		inputs[i] = s.admit(r.node.Then(rel.Project{Items: byName(items[i])}))
	}
	node, kept := s.node(rel.Union{}, at, inputs...), columns.Sorted().Items()
	if counts != nil || !q.All {
		node = s.node(rel.Aggregate{By: kept, Measures: counts}, at, node)
	}
	if counts != nil {
		node = s.project(s.copies(q, node, rel.Ref(counts[0].Column), rel.Ref(counts[1].Column)), at, kept)
	}
	return result{node: node, fields: fields}
}

// copies gives each row as often as INTERSECT or EXCEPT does, from how often each side has it.
func (s *scope) copies(q *ast.SelectStmt, node *rel.Node, left, right *rel.Expr) *rel.Node {
	at, isExcept := node.At, q.Op == ast.SetOperation_SETOP_EXCEPT
	switch {
	case isExcept && q.All:
		node, _ = s.repeat(node, apply(rel.Minus, at, left, right), "copy()")
	case q.All:
		node, _ = s.repeat(node, apply("least", at, left, right), "copy()")
	case isExcept:
		node = s.filter(node, at, rel.Test(rel.Equal, right, rel.Int(0)))
	default:
		node = s.filter(node, at, rel.Test(rel.Greater, left, rel.Int(0)), rel.Test(rel.Greater, right, rel.Int(0)))
	}
	return node
}

// repeat gives each row a number of times, with a column that counts them from 1.
func (s *scope) repeat(node *rel.Node, times *rel.Expr, name string) (*rel.Node, *rel.Expr) {
	list := apply("generate_series", node.At, rel.Int(1), times)
	number := rel.Column{Name: s.column(name), Type: scalar.Item(list.Type)}
	return s.node(rel.Unnest{List: list, Item: number}, node.At, node), rel.Ref(number)
}

// unify converts values to one type, and refuses the first that does not fit at its own place.
func unify(values []*rel.Expr, placeOf func(int) int) []*rel.Expr {
	unified, err := scalar.Unify(placeOf(0), values...)
	if err == nil {
		return unified
	}
	typed := max(0, slices.IndexFunc(values, func(e *rel.Expr) bool { return e.Type.Form != rel.Unknown }))
	for i, value := range values {
		must(scalar.Unify(placeOf(i), values[typed], value))
	}
	panic(err)
}

// values binds VALUES. Its rows are picked by their number, so that it takes three nodes however many there are.
func (s *scope) values(lists []*ast.Node) result {
	at, in := place(lists[0]), s.in("VALUES")
	rows := rel.Map(lists, func(n *ast.Node) []*ast.Node { return n.GetList().Items })
	for i, row := range rows {
		if checkWidth(len(row), lists[i]); len(row) != len(rows[0]) {
			fail(place(lists[i]), "this row of VALUES has %d columns, and the first has %d: give them as many", len(row), len(rows[0]))
		}
	}
	node, number := s.node(rel.OneRow{}, at), rel.Int(1)
	if len(rows) > 1 {
		node, number = s.repeat(node, rel.Int(int64(len(rows))), "row()")
	}
	var items []rel.Item
	var fields []field
	for c := range rows[0] {
		values := unify(rel.Map(rows, func(row []*ast.Node) *rel.Expr { return in.expr(row[c]) }), func(i int) int { return place(rows[i][c]) })
		var branches []*rel.Expr
		value := values[len(values)-1]
		for i, earlier := range values[:len(values)-1] {
			branches = append(branches, rel.Test(rel.Equal, number, rel.Int(int64(i+1))), earlier)
		}
		if branches != nil {
			value = rel.Apply(rel.Case, value.Type, append(branches, value)...)
		}
		name := fmt.Sprint("column", c+1)
		items = append(items, rel.Item{Name: s.column(name), Expr: value})
		fields = append(fields, field{name: name, expr: rel.Ref(items[c].Column()), at: at})
	}
	return result{node: s.project(node, at, items), fields: fields}
}

package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant"
	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// spell gives the text of a query, on one line. It is stored, and names are made from it.
func spell(q *ast.SelectStmt) string {
	text, err := oliphant.Deparse(&ast.ParseResult{Stmts: []*ast.RawStmt{{Stmt: &ast.Node{Node: &ast.Node_SelectStmt{SelectStmt: q}}}}})
	if err != nil {
		fail(place(q), "this form of query is not supported")
	}
	return text
}

// normalize sorts the lists whose order has no meaning. Their items keep their places in the text, which give the written order.
func normalize(root *ast.SelectStmt) {
	isSortable := sortableIn(root)
	walk(root, func(m proto.Message) {
		switch part := m.(type) {
		case *ast.JoinExpr:
			flatten(part.Quals)
		case *ast.SelectStmt:
			flatten(part.WhereClause)
			nameOrdinals(part)
			if isSortable(part) {
				permute(part, sortedPlaces(leaves(part)[0].TargetList, func(target *ast.Node) *ast.SelectStmt {
					return &ast.SelectStmt{Op: ast.SetOperation_SETOP_NONE, TargetList: []*ast.Node{target}}
				}))
			}
			sortGroupBy(part)
		}
	})
}

// flatten drops the parentheses of a AND (b AND c). After GROUP BY they are not redundant, since they may enclose a key.
func flatten(condition *ast.Node) {
	e := condition.GetBoolExpr()
	if e == nil {
		return
	}
	var args []*ast.Node
	for _, arg := range e.Args {
		if flatten(arg); arg.GetBoolExpr().GetBoolop() == e.Boolop && e.Boolop != ast.BoolExprType_NOT_EXPR {
			args = append(args, arg.GetBoolExpr().Args...)
		} else {
			args = append(args, arg)
		}
	}
	e.Args = args
}

// sortableIn tells the queries whose columns nothing takes by position.
func sortableIn(root *ast.SelectStmt) func(*ast.SelectStmt) bool {
	isFixed := map[*ast.SelectStmt]bool{}
	// Through a star, or a list of names for a WITH query, a position can reach any inner query.
	areInnerFixed := false
	var starred []*ast.SelectStmt
	walk(root, func(m proto.Message) {
		switch part := m.(type) {
		case *ast.SelectStmt:
			isFixed[part.Larg], isFixed[part.Rarg], isFixed[part] = true, true, hasStar(part) && len(ordinals(part)) > 0
			if hasStar(part) {
				starred = append(starred, part)
			}
		case *ast.SubLink:
			if part.SubLinkType != ast.SubLinkType_EXISTS_SUBLINK {
				isFixed[part.Subselect.GetSelectStmt()] = true
			}
		case *ast.CommonTableExpr:
			if len(part.Aliascolnames) > 0 {
				isFixed[part.Ctequery.GetSelectStmt()] = true
			}
		case *ast.RangeSubselect:
			if len(part.Alias.GetColnames()) > 0 {
				isFixed[part.Subquery.GetSelectStmt()] = true
			}
		case interface{ GetAlias() *ast.Alias }:
			_, isFunction := part.(*ast.RangeFunction)
			areInnerFixed = areInnerFixed || len(part.GetAlias().GetColnames()) > 0 && !isFunction
		}
	})
	areInnerFixed = areInnerFixed || slices.ContainsFunc(starred, func(q *ast.SelectStmt) bool { return isFixed[q] })
	return func(q *ast.SelectStmt) bool {
		if isFixed[q] || areInnerFixed && q != root {
			return false
		}
		arms := leaves(q)
		return !slices.ContainsFunc(arms, func(arm *ast.SelectStmt) bool {
			return len(arm.TargetList) != len(arms[0].TargetList) || len(arms) > 1 && hasStar(arm)
		})
	}
}

func hasStar(q *ast.SelectStmt) bool {
	return slices.ContainsFunc(q.TargetList, func(n *ast.Node) bool { return isStar(n.GetResTarget().Val) })
}

func leaves(q *ast.SelectStmt) []*ast.SelectStmt {
	if isSetOperation(q) {
		return append(leaves(q.Larg), leaves(q.Rarg)...)
	}
	return []*ast.SelectStmt{q}
}

// ordinals are the numbers that stand for a query's results.
func ordinals(q *ast.SelectStmt) (found []*ast.Node) {
	var inGroupBy func(nodes []*ast.Node)
	inGroupBy = func(nodes []*ast.Node) {
		for _, n := range nodes {
			found = append(found, n)
			inGroupBy(n.GetGroupingSet().GetContent())
			inGroupBy(n.GetRowExpr().GetArgs())
		}
	}
	inGroupBy(q.GroupClause)
	found = slices.Concat(found, q.DistinctClause, rel.Map(q.SortClause, func(n *ast.Node) *ast.Node { return n.GetSortBy().Node }))
	return slices.DeleteFunc(found, func(n *ast.Node) bool { return n.GetAConst().GetIval() == nil })
}

// nameOrdinals writes a plain column in place of its number, unless another result has that name.
func nameOrdinals(q *ast.SelectStmt) {
	numbers := ordinals(q)
	if len(numbers) == 0 || hasStar(q) {
		return
	}
	named := map[string]int{}
	for _, target := range q.TargetList {
		named[strings.ToLower(resultName(target.GetResTarget()))]++
	}
	for _, n := range numbers {
		if i := int(n.GetAConst().GetIval().Ival) - 1; i >= 0 && i < len(q.TargetList) {
			target := q.TargetList[i].GetResTarget()
			name := strings.ToLower(bareName(target.Val))
			if target.Val.GetColumnRef() != nil && (named[name] == 0 || named[name] == 1 && strings.EqualFold(resultName(target), name)) {
				n.Node = target.Val.Node
			}
		}
	}
}

// permute reorders a query's results, in every arm, and keeps the ordinals true.
func permute(q *ast.SelectStmt, from []int) {
	for _, n := range ordinals(q) {
		if number := n.GetAConst().GetIval(); number.Ival >= 1 && int(number.Ival) <= len(from) {
			number.Ival = int32(slices.Index(from, int(number.Ival)-1) + 1)
		}
	}
	if isSetOperation(q) {
		permute(q.Larg, from)
		permute(q.Rarg, from)
		return
	}
	q.TargetList = rel.Map(from, func(i int) *ast.Node { return q.TargetList[i] })
	sortGroupBy(q)
}

func sortGroupBy(q *ast.SelectStmt) {
	from := sortedPlaces(q.GroupClause, func(n *ast.Node) *ast.SelectStmt {
		return &ast.SelectStmt{Op: ast.SetOperation_SETOP_NONE, GroupClause: []*ast.Node{n}}
	})
	q.GroupClause = rel.Map(from, func(i int) *ast.Node { return q.GroupClause[i] })
}

// sortedPlaces orders the items of a list by their text, which it takes from a query that has just that item.
func sortedPlaces(items []*ast.Node, alone func(*ast.Node) *ast.SelectStmt) []int {
	places, spelt := make([]int, len(items)), make([]string, len(items))
	for i, item := range items {
		if places[i] = i; len(items) > 1 {
			spelt[i] = spell(alone(item))
		}
	}
	slices.SortStableFunc(places, func(a, b int) int { return cmp.Compare(spelt[a], spelt[b]) })
	return places
}

// written puts a query's results back in the order of its text.
func written(fields []field) []field {
	return slices.SortedStableFunc(slices.Values(fields), func(a, b field) int { return a.at - b.at })
}

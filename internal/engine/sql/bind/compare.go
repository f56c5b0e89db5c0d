package bind

import (
	"slices"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// opposites are the comparisons that are false just where others are true.
var opposites = map[string]string{
	rel.Equal: rel.NotEqual, rel.NotEqual: rel.Equal,
	rel.Less: rel.GreaterOrEqual, rel.GreaterOrEqual: rel.Less,
	rel.Greater: rel.LessOrEqual, rel.LessOrEqual: rel.Greater,
}

func (s *scope) operator(e *ast.A_Expr, at int) *rel.Expr {
	name := builtinName(e.Name, at)
	switch e.Kind {
	case ast.A_Expr_Kind_AEXPR_OP_ANY:
		return apply(name+" any", at, s.expr(e.Lexpr), s.expr(e.Rexpr))
	case ast.A_Expr_Kind_AEXPR_OP_ALL:
		return apply(name+" all", at, s.expr(e.Lexpr), s.expr(e.Rexpr))
	case ast.A_Expr_Kind_AEXPR_NULLIF:
		return apply("nullif", at, s.expr(e.Lexpr), s.expr(e.Rexpr))
	case ast.A_Expr_Kind_AEXPR_NOT_DISTINCT:
		return s.compare(rel.Same, at, s.row(e.Lexpr), s.row(e.Rexpr))
	case ast.A_Expr_Kind_AEXPR_DISTINCT:
		return apply(rel.Not, at, s.compare(rel.Same, at, s.row(e.Lexpr), s.row(e.Rexpr)))
	case ast.A_Expr_Kind_AEXPR_IN:
		return negatedIf(name == rel.NotEqual, at, s.inList(e, at))
	case ast.A_Expr_Kind_AEXPR_BETWEEN, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN, ast.A_Expr_Kind_AEXPR_BETWEEN_SYM, ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM:
		return s.between(e, at)
	}
	if e.Lexpr == nil {
		return apply(name, at, s.expr(e.Rexpr))
	}
	return s.compare(name, at, s.row(e.Lexpr), s.row(e.Rexpr))
}

// row binds the values of a row, or a single value.
func (s *scope) row(n *ast.Node) []*rel.Expr {
	if values := n.GetRowExpr().GetArgs(); len(values) > 0 {
		return s.exprs(values)
	}
	return []*rel.Expr{s.expr(n)}
}

// compare applies an operator to two values, or a comparison to two rows.
func (s *scope) compare(name string, at int, left, right []*rel.Expr) *rel.Expr {
	if len(left) != len(right) {
		fail(at, "one side has %d values and the other %d: give them as many", len(left), len(right))
	}
	pair := func(name string, i int) *rel.Expr {
		s.spend(1, at)
		return apply(name, at, left[i], right[i])
	}
	last := len(left) - 1
	switch {
	case last == 0:
		return pair(name, 0)
	case name == rel.Equal || name == rel.Same || name == rel.NotEqual:
		pairs := make([]*rel.Expr, len(left))
		for i := range pairs {
			pairs[i] = pair(name, i)
		}
		return apply(map[bool]string{false: rel.And, true: rel.Or}[name == rel.NotEqual], at, pairs...)
	case opposites[name] == "" || last > maxNesting:
		fail(at, "rows can only be compared, and by < or > only if they have %d values at most", maxNesting)
	}
	// The first pair that is not equal decides.
	e := pair(name, last)
	for i := last - 1; i >= 0; i-- {
		e = apply(rel.Or, at, pair(name[:1], i), apply(rel.And, at, pair(rel.Equal, i), e))
	}
	return e
}

func (s *scope) inList(e *ast.A_Expr, at int) *rel.Expr {
	left, items := s.row(e.Lexpr), e.Rexpr.GetList().Items
	if len(left) == 1 {
		return apply(rel.In, at, slices.Concat(left, s.exprs(items))...)
	}
	matches := rel.Map(items, func(n *ast.Node) *rel.Expr {
		match := s.compare(rel.Equal, place(n), left, s.row(n))
		s.spend(s.sizeOf(match, at), at)
		return match
	})
	return connect(rel.Or, at, matches)
}

func (s *scope) between(e *ast.A_Expr, at int) *rel.Expr {
	value, ends := s.row(e.Lexpr), rel.Map(e.Rexpr.GetList().Items, s.row)
	from := func(low, high []*rel.Expr) *rel.Expr {
		return apply(rel.And, at, s.compare(rel.GreaterOrEqual, at, value, low), s.compare(rel.LessOrEqual, at, value, high))
	}
	test := from(ends[0], ends[1])
	if e.Kind == ast.A_Expr_Kind_AEXPR_BETWEEN_SYM || e.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM {
		test = apply(rel.Or, at, test, from(ends[1], ends[0]))
	}
	return negatedIf(e.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN || e.Kind == ast.A_Expr_Kind_AEXPR_NOT_BETWEEN_SYM, at, test)
}

// connect is the AND or the OR of one or more conditions.
func connect(name string, at int, conditions []*rel.Expr) *rel.Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return apply(name, at, conditions...)
}

func negatedIf(isNegated bool, at int, e *rel.Expr) *rel.Expr {
	if isNegated {
		return apply(rel.Not, at, e)
	}
	return e
}

func (s *scope) subquery(link *ast.SubLink, at int) *rel.Expr {
	q := link.Subselect.GetSelectStmt()
	r := s.query(q, s.pathFor(anonymous(q)))
	columns := rel.Map(r.fields, func(f field) *rel.Expr { return f.expr })
	switch link.SubLinkType {
	case ast.SubLinkType_EXISTS_SUBLINK:
		return &rel.Expr{Kind: rel.Exists, Type: rel.BoolType, Query: r.node, At: at}
	case ast.SubLinkType_EXPR_SUBLINK:
		if len(columns) != 1 {
			fail(at, "a subquery that stands for a value must have one column, and this has %d", len(columns))
		}
		return &rel.Expr{Kind: rel.Scalar, Type: columns[0].Type, Query: r.node, At: at}
	case ast.SubLinkType_ARRAY_SUBLINK:
		fail(at, "ARRAY(SELECT ...) is not supported: select array_agg in the subquery")
	}
	name := rel.Equal
	if len(link.OperName) > 0 {
		name = builtinName(link.OperName, at)
	}
	// A test holds for all rows unless it fails for any.
	isAll, isOpposed := link.SubLinkType == ast.SubLinkType_ALL_SUBLINK, false
	if isAll && opposites[name] != "" {
		name, isOpposed = opposites[name], true
	}
	test := negatedIf(isAll && !isOpposed, at, must(scalar.Condition(s.compare(name, at, s.row(link.Testexpr), columns))))
	return negatedIf(isAll, at, &rel.Expr{Kind: rel.Any, Type: rel.BoolType, Args: []*rel.Expr{test}, Query: r.node, At: at})
}

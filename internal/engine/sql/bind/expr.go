package bind

import (
	"fmt"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

func apply(name string, at int, args ...*rel.Expr) *rel.Expr {
	return must(scalar.Call(name, at, args...))
}

func (s *scope) exprs(nodes []*ast.Node) []*rel.Expr { return rel.Map(nodes, s.expr) }

func (s *scope) condition(n *ast.Node) *rel.Expr { return must(scalar.Condition(s.expr(n))) }

func (s *scope) expr(n *ast.Node) *rel.Expr {
	at := max(place(n), 0)
	s.spend(1, at)
	var e *rel.Expr
	if s.groups != nil {
		if k := s.groups.keyLike(n); k != nil {
			e = k.result
		}
	}
	if e == nil {
		e = s.form(n, at)
	}
	if e.At == 0 {
		e = new(*e)
		e.At = at
	}
	s.sizeOf(e, at)
	return e
}

func (s *scope) form(n *ast.Node, at int) *rel.Expr {
	switch e := unwrap(n).(type) {
	case *ast.ColumnRef:
		f, owner := s.resolve(e)
		return owner.value(f, at)
	case *ast.A_Const:
		return constant(e, at)
	case *ast.A_Expr:
		return s.operator(e, at)
	case *ast.BoolExpr:
		return apply(strings.TrimSuffix(enumName(e.Boolop, ""), "_expr"), at, rel.Map(e.Args, s.condition)...)
	case *ast.NullTest:
		test := strings.ReplaceAll(enumName(e.Nulltesttype, ""), "_", " ")
		return connect(rel.And, at, rel.Map(s.row(e.Arg), func(part *rel.Expr) *rel.Expr { return apply(test, at, part) }))
	case *ast.BooleanTest:
		return apply(strings.ReplaceAll(enumName(e.Booltesttype, ""), "_", " "), at, s.expr(e.Arg))
	case *ast.CaseExpr:
		return s.withoutSets("CASE").choice(e, at)
	case *ast.CoalesceExpr:
		return apply(rel.Coalesce, at, s.withoutSets("COALESCE").exprs(e.Args)...)
	case *ast.MinMaxExpr:
		return apply(enumName(e.Op, "IS_"), at, s.exprs(e.Args)...)
	case *ast.A_ArrayExpr:
		return apply("array", at, s.exprs(e.Elements)...)
	case *ast.A_Indirection:
		return s.subscript(e, at)
	case *ast.TypeCast:
		return cast(s.expr(e.Arg), e.TypeName, at)
	case *ast.FuncCall:
		return s.call(e, at)
	case *ast.GroupingFunc:
		return s.groupingFlag(e)
	case *ast.SubLink:
		return s.subquery(e, at)
	case *ast.SQLValueFunction:
		name := strings.TrimSuffix(enumName(e.Op, "SVFOP_"), "_n")
		if found := find(ident{name: name}, s.fields); len(found) > 0 {
			fail(at, "%s is a keyword: to mean the column, write %q", name, found[0].name)
		}
		return apply(name, at)
	case *ast.RowExpr:
		fail(at, "a row of values can only be compared with another, or with a subquery by IN")
	case *ast.CollateClause:
		fail(at, "COLLATE is not supported: text is ordered by its bytes")
	case *ast.ParamRef:
		fail(at, "a query has no parameters: write the value in its place")
	case *ast.NamedArgExpr:
		fail(at, "arguments cannot be named: give them in order")
	}
	fail(at, "%s is not supported here", strings.ToUpper(s.script.typed(s.script.index(at))))
	return nil
}

func constant(c *ast.A_Const, at int) *rel.Expr {
	switch {
	case c.Isnull:
		return scalar.Null(at)
	case c.GetIval() != nil:
		return must(scalar.Number(fmt.Sprint(c.GetIval().Ival), at))
	case c.GetFval() != nil:
		return must(scalar.Number(c.GetFval().Fval, at))
	case c.GetBoolval() != nil:
		return rel.Bool(c.GetBoolval().Boolval)
	case c.GetSval() == nil:
		fail(at, `bit strings are not supported: use a number, or bytes such as '\x1f'::bytea`)
	}
	return scalar.Literal(c.GetSval().Sval, at)
}

func cast(e *rel.Expr, to *ast.TypeName, at int) *rel.Expr {
	if to.Setof || to.PctType {
		fail(at, "a value cannot be cast to SETOF a type")
	}
	mods := rel.Map(to.Typmods, func(n *ast.Node) int {
		if n.GetAConst().GetIval() == nil {
			fail(place(n), "a type takes only whole numbers in its parentheses")
		}
		return int(n.GetAConst().GetIval().Ival)
	})
	return must(scalar.Cast(e, builtinName(to.Names, at)+strings.Repeat("[]", len(to.ArrayBounds)), mods, at))
}

func (s *scope) choice(c *ast.CaseExpr, at int) *rel.Expr {
	var subject *rel.Expr
	if c.Arg != nil {
		subject = scalar.Settle(s.expr(c.Arg))
	}
	var args []*rel.Expr
	for _, n := range c.Args {
		if when := n.GetCaseWhen(); subject != nil {
			s.spend(s.sizeOf(subject, at), at)
			args = append(args, apply(rel.Equal, place(when.Expr), subject, s.expr(when.Expr)), s.expr(when.Result))
		} else {
			args = append(args, s.condition(when.Expr), s.expr(when.Result))
		}
	}
	if c.Defresult != nil {
		args = append(args, s.expr(c.Defresult))
	}
	return apply(rel.Case, at, args...)
}

func (s *scope) subscript(path *ast.A_Indirection, at int) *rel.Expr {
	if len(path.Indirection) > maxDepth {
		fail(at, "subscripts are chained more than %d deep", maxDepth)
	}
	e := s.expr(path.Arg)
	for _, n := range path.Indirection {
		name := n.GetString_().GetSval()
		switch index := n.GetAIndices(); {
		case index != nil && !index.IsSlice && e.Type.Kind != columnar.Struct:
			e = apply("subscript", at, e, s.expr(index.Uidx))
		case index != nil:
			fail(at, "a subscript takes one item of a list, a map or JSON: slices are not supported, and a struct's field is (value).name")
		case name == "":
			fail(at, "* cannot follow a value: name its fields one by one")
		case e.Type.Kind != columnar.Struct:
			fail(at, "only a struct has a field such as %q: for a map write value['%s'], and for JSON value->'%s'", name, name, name)
		default:
			field, ok := findOne(ident{name: name, at: at}, plainNames(e.Type.Fields.Names()))
			if !ok {
				fail(at, "the struct has no field %q: %s", name, suggest.Among(name, e.Type.Fields.Names()))
			}
			e = apply("subscript", at, e, rel.Text(string(field)))
		}
	}
	return e
}

func (s *scope) call(call *ast.FuncCall, at int) *rel.Expr {
	name := builtinName(call.Funcname, at)
	_, needsOver := windowFunctions[name]
	switch form, isTimely := timeFunctions[name]; {
	case call.FuncVariadic:
		fail(at, "VARIADIC is not supported: list the arguments")
	case call.Over != nil:
		return s.over(name, call)
	case needsOver && !call.AggWithinGroup:
		fail(at, "%s is a window function, so it needs OVER (...) after it", name)
	case scalar.IsAggregate(name):
		return s.aggregate(name, call)
	case isTimely && form.method == rel.Whole && s.clause == "GROUP BY":
		fail(at, "%s goes in FROM: %s", name, windowHint)
	}
	if !scalar.IsSet(name) {
		// An unknown function is the likelier mistake, and scalar words it.
		e := apply(name, at, s.exprs(call.Args)...)
		requirePlain(call, name)
		return e
	}
	requirePlain(call, name)
	return s.unnest(name, call)
}

func requirePlain(call *ast.FuncCall, name string) {
	if call.AggStar || call.AggDistinct || call.AggFilter != nil || len(call.AggOrder) > 0 || call.FuncVariadic {
		fail(int(call.Location), "%s is no aggregate, so it cannot have *, DISTINCT, VARIADIC, FILTER, WITHIN GROUP or ORDER BY", name)
	}
}

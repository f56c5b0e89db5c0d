package scalar

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// Tree compiles to exactly the expression's type. NameOf gives a column's name in the batch. The expression has no subquery.
func Tree(e *rel.Expr, nameOf func(string) string) *expr.Tree {
	if e.Kind == rel.ColumnRef {
		return expr.Column(nameOf(e.Name))
	}
	return bodyOf(e).tree(e, rel.Map(e.Args, func(arg *rel.Expr) *expr.Tree { return Tree(arg, nameOf) })).Spelt(e.String)
}

// bodyOf finds what a constant or a call that has been checked does.
func bodyOf(e *rel.Expr) body {
	switch {
	case e.Kind == rel.Constant:
		return body{tree: constantTree, isSafe: true}
	case e.Is(rel.Cast):
		return castBody(e.Args[0].Type, e.Type)
	case e.Is(rel.Fail):
		return try1(func(reason string) (bool, error) { return false, errors.New(strings.Clone(reason)) })
	}
	if f := registered(e.Name); f != nil {
		return withNulls(f.open)
	}
	if o, _ := resolve(e.Name, e.Args); o.tree != nil && e.Kind == rel.Call {
		return o.body
	}
	// No function has the call's spelling for a name, so compiling reports it.
	return body{tree: func(*rel.Expr, []*expr.Tree) *expr.Tree { return expr.Call(e.String()) }}
}

func constantTree(e *rel.Expr, _ []*expr.Tree) *expr.Tree {
	value, err := valueOf(e)
	if err != nil {
		return Tree(rel.Apply(rel.Fail, e.Type, rel.Text(err.Error())), nil)
	}
	return expr.Constant(value)
}

// valueOf holds a constant in a column of one row.
func valueOf(e *rel.Expr) (*column, error) {
	value := columnar.NewColumn(e.Type.Type)
	if e.Value == nil {
		value.AppendNull()
		return value, nil
	}
	return value, parserOf(e.Type)(value, fmt.Sprint(e.Value))
}

// constantOf is the reverse of valueOf.
func constantOf(value *column, t rel.Type, at int) *rel.Expr {
	e := &rel.Expr{Kind: rel.Constant, Type: t, At: at}
	switch {
	case value.IsNull(0):
	case t.Kind == columnar.Bool:
		e.Value = value.Ints[0] != 0
	case t.Kind == columnar.Int64 || t.Kind == columnar.Int32:
		e.Value = value.Ints[0]
	default:
		e.Value = string(spellerOf(t)(nil, value, 0))
	}
	return e
}

func isConstant(e *rel.Expr) bool { return e.Kind == rel.Constant }

func isNull(e *rel.Expr) bool { return isConstant(e) && e.Value == nil }

func all(exprs []*rel.Expr, test func(*rel.Expr) bool) bool {
	return !slices.ContainsFunc(exprs, func(e *rel.Expr) bool { return !test(e) })
}

// longestConstant keeps a call such as repeat from filling the plan.
const longestConstant = 1 << 12

// compute gives the value of a call of constants. One that fails stays, and fails the rows that need it.
func compute(e *rel.Expr) *rel.Expr {
	if e.Kind != rel.Call || !all(e.Args, isConstant) || is(e, array, mapping, record) || registered(e.Name) != nil {
		return e
	}
	program, err := expr.CompileTree(Tree(e, nil), nil)
	if err != nil {
		return e
	}
	value, failures := program.Eval(&columnar.Batch{Rows: 1})
	if len(failures) > 0 || len(value.Data) > longestConstant {
		return e
	}
	return constantOf(value, e.Type, e.At)
}

// Fold computes the parts that are constant, and drops the branches that constants rule out. A part that would fail stays.
func Fold(e *rel.Expr) *rel.Expr {
	return e.Rewrite(func(part *rel.Expr) *rel.Expr { return compute(prune(part)) })
}

func prune(e *rel.Expr) *rel.Expr {
	var kept []*rel.Expr
	switch {
	case e.Is(rel.And) || e.Is(rel.Or):
		decisive := e.Is(rel.Or)
		if slices.ContainsFunc(e.Args, func(arg *rel.Expr) bool { return arg.Value == decisive }) {
			return rel.Bool(decisive)
		}
		kept = slices.DeleteFunc(slices.Clone(e.Args), func(arg *rel.Expr) bool { return arg.Value == !decisive })
	case e.Is(rel.Coalesce):
		kept = slices.DeleteFunc(slices.Clone(e.Args), isNull)
		if last := slices.IndexFunc(kept, isConstant); last >= 0 {
			kept = kept[:last+1]
		}
	case e.Is(rel.Case):
		rest := e.Args
		for ; len(rest) > 1 && rest[0].Value != true; rest = rest[2:] {
			if !isConstant(rest[0]) {
				kept = append(kept, rest[:2]...)
			}
		}
		kept = append(kept, rest[min(1, len(rest)-1)])
	}
	switch len(kept) {
	case 0:
		return e
	case 1:
		return kept[0]
	}
	return &rel.Expr{Kind: rel.Call, Type: e.Type, Name: e.Name, Args: kept, At: e.At}
}

// CanFail reports whether an expression may fail for some row. It does not look into subqueries.
func CanFail(e *rel.Expr) bool {
	return e.Has(func(part *rel.Expr) bool {
		if part.Kind != rel.Call {
			return part.Kind == rel.Scalar
		}
		b := bodyOf(part)
		for i, parse := range b.parsers {
			if parse != nil && !isConstant(part.Args[i]) {
				return true
			}
		}
		return !b.isSafe
	})
}

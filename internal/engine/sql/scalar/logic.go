package scalar

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var logicFunctions = table{
	{"and(boolean, boolean...) boolean", operator("and").safe()},
	{"or(boolean, boolean...) boolean", operator("or").safe()},
	{"not(boolean) boolean", operator("not").safe()},
	{"and(any...) boolean", notConditions},
	{"or(any...) boolean", notConditions},
	{"not(any) boolean", notConditions},
	{"is true(boolean) boolean", alias(rel.Coalesce, rel.Bool(false))},
	{"is not true(boolean) boolean", negated("is true")},
	{"is not false(boolean) boolean", alias(rel.Coalesce, rel.Bool(true))},
	{"is false(boolean) boolean", negated("is not false")},
	{"is unknown(boolean) boolean", alias(rel.IsNull)},
	{"is not unknown(boolean) boolean", negated(rel.IsNull)},
	{"is null(any) boolean", body{check: settled, tree: nullTest, isSafe: true}},
	{"is not null(any) boolean", negated(rel.IsNull)},

	{"case(any, any...) any", body{check: checkCase, tree: caseTree, isSafe: true}},
	{"coalesce(any...) any", body{check: alternatives, tree: func(_ *rel.Expr, args []*expr.Tree) *expr.Tree { return chain("??", args) }, isSafe: true}},
	{"nullif(any, any) any", withNulls(nullIf).safe().checked(checkNullIf)},
	{"greatest(any...) any", extreme(1)},
	{"least(any...) any", extreme(-1)},
}

// notConditions says which argument is no boolean.
var notConditions = rewritten(func(e *rel.Expr) (*rel.Expr, error) {
	args, err := each(e.Args, Condition)
	return args[0], err
})

func settled(e *rel.Expr) (*rel.Expr, error) {
	e.Args = rel.Map(e.Args, Settle)
	return e, nil
}

func nullTest(_ *rel.Expr, args []*expr.Tree) *expr.Tree {
	return expr.Binary("==", args[0], expr.Null())
}

// areUntyped reports that all are NULL as it was written. A choice among those is left for its place to type.
func areUntyped(exprs []*rel.Expr) bool {
	return all(exprs, func(e *rel.Expr) bool { return isNull(e) && is(e, unknown) })
}

// alternatives checks a call that gives one of its arguments.
func alternatives(e *rel.Expr) (_ *rel.Expr, err error) {
	if areUntyped(e.Args) {
		return Null(e.At), nil
	}
	if e.Args, err = Unify(e.At, e.Args...); err != nil {
		return nil, err
	}
	e.Type = e.Args[0].Type
	return e, nil
}

func checkCase(e *rel.Expr) (_ *rel.Expr, err error) {
	if len(e.Args)%2 == 0 {
		e.Args = append(e.Args, Null(e.At))
	}
	last := len(e.Args) - 1
	var results []*rel.Expr
	for i := 0; i < last; i += 2 {
		if e.Args[i], err = Condition(e.Args[i]); err != nil {
			return nil, err
		}
		results = append(results, e.Args[i+1])
	}
	if results = append(results, e.Args[last]); areUntyped(results) {
		return Null(e.At), nil
	}
	if results, err = Unify(e.At, results...); err != nil {
		return nil, err
	}
	for i, result := range results {
		e.Args[min(2*i+1, last)], e.Type = result, result.Type
	}
	return e, nil
}

func caseTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	if len(args) == 1 {
		return args[0]
	}
	return expr.If(args[0], args[1], caseTree(e, args[2:]))
}

// checkNullIf gives the type that = takes on its left.
func checkNullIf(e *rel.Expr) (_ *rel.Expr, err error) {
	first := e.Args[0]
	if areUntyped(e.Args) {
		return first, nil
	}
	if e, err = ordered(e); err != nil {
		return nil, err
	}
	if is(first, integer) && is(e, bigint) {
		return cast(e, held[integer]), nil
	}
	if is(first, times...) || first.Type.Kind == columnar.Decimal && e.Type.Kind == columnar.Decimal {
		return cast(e, first.Type), nil
	}
	return e, nil
}

func nullIf(e *rel.Expr) expr.RowFunc {
	compare := comparer(e.Type)
	return func(out *column, in []*column, row int) error {
		if compare(in[0], row, in[1], row) == 0 {
			out.AppendNull()
		} else {
			out.AppendRange(in[0], row, row+1)
		}
		return nil
	}
}

// ordered is alternatives for a call that compares them.
func ordered(e *rel.Expr) (_ *rel.Expr, err error) {
	if e, err = alternatives(e); err != nil {
		return nil, err
	}
	return e, hasOrder(e.Type)
}

// extreme skips nulls.
func extreme(sign int) body {
	return withNulls(func(e *rel.Expr) expr.RowFunc {
		compare := comparer(e.Type)
		return func(out *column, in []*column, row int) error {
			best := in[0]
			for _, next := range in[1:] {
				if best.IsNull(row) || !next.IsNull(row) && sign*compare(next, row, best, row) > 0 {
					best = next
				}
			}
			out.AppendRange(best, row, row+1)
			return nil
		}
	}).safe().checked(ordered)
}

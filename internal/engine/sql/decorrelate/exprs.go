package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

func hasSubquery(e *rel.Expr) bool {
	return e.Has(func(part *rel.Expr) bool { return part.Query != nil })
}

func subqueries(exprs ...*rel.Expr) (found []*rel.Node) {
	for _, e := range exprs {
		if e.Query != nil {
			found = append(found, e.Query)
		}
		found = append(found, subqueries(e.Args...)...)
	}
	return found
}

func reads(e *rel.Expr, columns rel.Columns) bool { return len(rel.Reads(e).Among(columns)) > 0 }

func terms(e *rel.Expr) int {
	n := 1
	for _, arg := range e.Args {
		n += terms(arg)
	}
	return n
}

// canFail reports whether an expression can fail for some rows and not for others, in its subqueries too.
func canFail(e *rel.Expr) (can bool) {
	plain := e.Rewrite(func(part *rel.Expr) *rel.Expr {
		if part.Query == nil {
			return part
		}
		can = can || part.Kind == rel.Scalar && !isUnique(part.Query, nil) || planCanFail(part.Query) || slices.ContainsFunc(part.Args, scalar.CanFail)
		return rel.Ref(rel.Column{Type: part.Type})
	})
	return can || scalar.CanFail(plain)
}

// planCanFail reports whether a subquery can fail for some of the rows around it and not for others.
func planCanFail(n *rel.Node) bool {
	return len(n.Outer) > 0 && (slices.ContainsFunc(n.Exprs(), canFail) || slices.ContainsFunc(n.Inputs, planCanFail))
}

// A comparison has what it becomes when its sides change places, and when it is negated.
var comparisons = map[string]struct{ mirror, opposite string }{
	rel.Equal:          {rel.Equal, rel.NotEqual},
	rel.NotEqual:       {rel.NotEqual, rel.Equal},
	rel.Less:           {rel.Greater, rel.GreaterOrEqual},
	rel.LessOrEqual:    {rel.GreaterOrEqual, rel.Greater},
	rel.Greater:        {rel.Less, rel.LessOrEqual},
	rel.GreaterOrEqual: {rel.LessOrEqual, rel.Less},
	rel.Same:           {mirror: rel.Same},
}

// comparison is a condition with the columns of a plan on one side only.
type comparison struct {
	inner *rel.Expr
	test  string
	outer *rel.Expr
}

// compared splits a condition into a side that reads nothing but some columns, and one that reads none of them and has no subquery.
func compared(e *rel.Expr, inner rel.Columns) (comparison, bool) {
	if known, ok := comparisons[e.Name]; ok && e.Kind == rel.Call {
		for _, c := range []comparison{{e.Args[0], e.Name, e.Args[1]}, {e.Args[1], known.mirror, e.Args[0]}} {
			if inner.Covers(rel.Reads(c.inner)) && !reads(c.outer, inner) && !hasSubquery(c.outer) {
				return c, true
			}
		}
	}
	return comparison{}, false
}

// equated is compared, for an equality.
func equated(e *rel.Expr, inner rel.Columns) (comparison, bool) {
	c, ok := compared(e, inner)
	return c, ok && (c.test == rel.Equal || c.test == rel.Same)
}

func not(e *rel.Expr) *rel.Expr {
	switch opposite := comparisons[e.Name].opposite; {
	case e.Is(rel.Not):
		return e.Args[0]
	case e.Is(rel.Or):
		return rel.All(rel.Map(e.Args, not))
	case e.Kind == rel.Call && opposite != "":
		return rel.Test(opposite, e.Args...)
	}
	return rel.Test(rel.Not, e)
}

func isNull(e *rel.Expr) *rel.Expr { return rel.Test(rel.IsNull, e) }

// notTrue is never null.
func notTrue(e *rel.Expr) *rel.Expr {
	if e.Is(rel.Not) && e.Args[0].Is(rel.IsNull) {
		return e.Args[0]
	}
	return not(orElse(e, rel.Bool(false)))
}

func or(conditions ...*rel.Expr) *rel.Expr {
	if len(conditions) == 1 {
		return conditions[0]
	}
	return rel.Test(rel.Or, conditions...)
}

func orElse(e, other *rel.Expr) *rel.Expr { return rel.Apply(rel.Coalesce, e.Type, e, other) }

// when is null unless each condition in turn is true, and then evaluates no more.
func when(conditions []*rel.Expr, e *rel.Expr) *rel.Expr {
	for _, condition := range slices.Backward(conditions) {
		e = rel.Apply(rel.Case, e.Type, condition, e, rel.Null(e.Type))
	}
	return e
}

func hasMinimum(c rel.Column) bool {
	return c.Type.Kind != columnar.List && c.Type.Kind != columnar.Struct
}

func hasFloat(c rel.Column) bool { return scalar.HasFloat(c.Type.Type) }

func byName(items []rel.Item) map[string]*rel.Expr {
	exprs := map[string]*rel.Expr{}
	for _, item := range items {
		exprs[item.Name] = item.Expr
	}
	return exprs
}

// partition keeps the order in both parts.
func partition(conditions []*rel.Expr, test func(*rel.Expr) bool) (passed, failed []*rel.Expr) {
	for _, e := range conditions {
		if test(e) {
			passed = append(passed, e)
		} else {
			failed = append(failed, e)
		}
	}
	return passed, failed
}

// advance takes out the wanted conditions that can go before the rest: those that need no guard, and those that have none.
func advance(conditions []*rel.Expr, isWanted func(*rel.Expr) bool) (first, rest []*rel.Expr) {
	isLeading := true
	return partition(conditions, func(e *rel.Expr) bool {
		goes := isWanted(e) && (isLeading || !canFail(e))
		isLeading = isLeading && goes
		return goes
	})
}

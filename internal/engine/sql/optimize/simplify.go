package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// simplifyPlan simplifies every expression.
func simplifyPlan(root *rel.Node) *rel.Node {
	return rewrite(root, func(n *rel.Node) *rel.Node {
		switch o := n.Op.(type) {
		case rel.Filter:
			return filter(n, n.Inputs[0], rel.Map(o.Conditions, simplify))
		case rel.Join:
			o.On = rel.Conjuncts(rel.Map(o.On, func(e *rel.Expr) *rel.Expr {
				// An equality may be the key of a join that can have no other condition.
				if isEquality(e) && !isMovable(n) {
					return e
				}
				return simplify(e)
			})...)
			return n.With(o, n.Inputs...)
		}
		return n.With(n.MapExprs(simplify), n.Inputs...)
	})
}

// filter puts conditions, each once, on an input. Any node that it makes stands in the place of another.
func filter(place, input *rel.Node, conditions []*rel.Expr) *rel.Node {
	if earlier, ok := input.Op.(rel.Filter); ok && len(conditions) > 0 {
		input, conditions = input.Inputs[0], slices.Concat(earlier.Conditions, conditions)
	}
	conditions = distinct(rel.Conjuncts(conditions...))
	switch {
	case len(conditions) == 0:
		return input
	case slices.ContainsFunc(conditions, isNeverTrue):
		conditions = []*rel.Expr{rel.Bool(false)}
	}
	return place.With(rel.Filter{Conditions: conditions}, input)
}

// simplify gives an expression that has the same value, null too, and fails for no more rows.
func simplify(e *rel.Expr) *rel.Expr {
	return scalar.Fold(e).Rewrite(func(e *rel.Expr) *rel.Expr {
		switch {
		case e.Is(rel.Not):
			return negate(e.Args[0], e.At)
		case e.Is(rel.And):
			return connect(rel.And, e.At, e.Args)
		case e.Is(rel.Or):
			return factor(connect(rel.Or, e.At, e.Args))
		}
		return e
	})
}

var (
	opposites = map[string]string{
		rel.Equal: rel.NotEqual, rel.Less: rel.GreaterOrEqual, rel.Greater: rel.LessOrEqual,
		rel.NotEqual: rel.Equal, rel.GreaterOrEqual: rel.Less, rel.LessOrEqual: rel.Greater,
	}
	duals = map[string]string{rel.And: rel.Or, rel.Or: rel.And}
)

// negate moves a NOT inwards, where it hides no conjunct and no equality.
func negate(e *rel.Expr, at int) *rel.Expr {
	switch {
	case isNull(e):
		return e
	case e.Kind == rel.Constant:
		return rel.Bool(e.Value == false)
	case e.Is(rel.Not):
		return e.Args[0]
	case isComparison(e):
		return test(opposites[e.Name], e.At, e.Args...)
	case e.Is(rel.And) || e.Is(rel.Or):
		return connect(duals[e.Name], e.At, rel.Map(e.Args, func(arg *rel.Expr) *rel.Expr { return negate(arg, at) }))
	}
	return test(rel.Not, at, e)
}

// connect makes a flat AND or OR, without repeats or the constants that change nothing.
func connect(name string, at int, args []*rel.Expr) *rel.Expr {
	decisive := name == rel.Or
	var flat []*rel.Expr
	for _, arg := range args {
		switch {
		case arg.Is(name):
			flat = append(flat, arg.Args...)
		case arg.Kind == rel.Constant && arg.Value == decisive:
			return arg
		case arg.Kind != rel.Constant || arg.Value != !decisive:
			flat = append(flat, arg)
		}
	}
	switch flat = distinct(flat); len(flat) {
	case 0:
		return rel.Bool(!decisive)
	case 1:
		return flat[0]
	}
	return test(name, at, flat...)
}

// factor takes the conjuncts that all its arms have out of an OR.
func factor(e *rel.Expr) *rel.Expr {
	if !e.Is(rel.Or) {
		return e
	}
	common := keep(rel.Conjuncts(e.Args[0]), isSafe)
	for _, arm := range e.Args[1:] {
		common = keep(common, among(rel.Conjuncts(arm)))
	}
	if len(common) == 0 {
		return e
	}
	rest := rel.Map(e.Args, func(arm *rel.Expr) *rel.Expr {
		return connect(rel.And, arm.At, slices.DeleteFunc(rel.Conjuncts(arm), among(common)))
	})
	return connect(rel.And, e.At, append(common, connect(rel.Or, e.At, rest)))
}

// among makes a test of whether an expression is spelt as one of some others.
func among(exprs []*rel.Expr) func(*rel.Expr) bool {
	spelt := map[string]bool{}
	for _, e := range exprs {
		spelt[e.String()] = true
	}
	return func(e *rel.Expr) bool { return spelt[e.String()] }
}

// distinct keeps the first of each spelling.
func distinct(exprs []*rel.Expr) []*rel.Expr {
	seen := map[string]bool{}
	return keep(exprs, func(e *rel.Expr) bool {
		spelt := e.String()
		isNew := !seen[spelt]
		seen[spelt] = true
		return isNew
	})
}

func test(name string, at int, args ...*rel.Expr) *rel.Expr {
	e := rel.Test(name, args...)
	e.At = at
	return e
}

// isSafe reports whether an expression can be computed for any row. A subquery may fail.
func isSafe(e *rel.Expr) bool { return !hasSubquery(e) && !scalar.CanFail(e) }

func isEquality(e *rel.Expr) bool   { return e.Is(rel.Equal) || e.Is(rel.Same) }
func isComparison(e *rel.Expr) bool { return e.Kind == rel.Call && opposites[e.Name] != "" }
func isColumn(e *rel.Expr) bool     { return e.Kind == rel.ColumnRef }
func isConstant(e *rel.Expr) bool   { return e.Kind == rel.Constant }
func isPlain(e *rel.Expr) bool      { return isColumn(e) || isConstant(e) }
func isNull(e *rel.Expr) bool       { return isConstant(e) && e.Value == nil }
func isNeverTrue(e *rel.Expr) bool  { return isConstant(e) && e.Value != true }

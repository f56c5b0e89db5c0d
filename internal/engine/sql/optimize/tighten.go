package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// constants has the values of some columns of a row.
type constants = map[string]*rel.Expr

// rejection reports whether the nodes above drop every row that has some values.
type rejection func(constants) bool

func rejectsNone(constants) bool { return false }

// tightenJoins stops an outer join from giving the rows, padded with nulls, that a later condition always drops.
func tightenJoins(root *rel.Node) *rel.Node {
	var tighten func(*rel.Node, rejection) *rel.Node
	var alone func(*rel.Node) *rel.Node
	alone = once(func(n *rel.Node) *rel.Node {
		if is[rel.Shared](n) {
			return rebuild(n, alone)
		}
		return arrange(tighten(n, rejectsNone), n.Columns)
	})
	tighten = func(n *rel.Node, rejects rejection) *rel.Node {
		if is[rel.Shared](n) {
			return alone(n)
		}
		n = tightenJoin(withSubqueries(n, alone), rejects)
		inputs := slices.Clone(n.Inputs)
		for i, input := range inputs {
			inputs[i] = tighten(input, rejects.below(n, i))
			if is[rel.Union](n) {
				inputs[i] = arrange(inputs[i], input.Columns)
			}
		}
		return n.With(n.Op, inputs...)
	}
	return alone(root)
}

func tightenJoin(n *rel.Node, rejects rejection) *rel.Node {
	join, ok := n.Op.(rel.Join)
	if !ok || join.Method != rel.Whole || join.Type != rel.Left && join.Type != rel.Full {
		return n
	}
	left, right := n.Inputs[0], n.Inputs[1]
	keepsLeft, keepsRight := !rejects(nulls(right)), join.Type == rel.Full && !rejects(nulls(left))
	switch {
	case keepsLeft && keepsRight:
	case keepsLeft:
		join.Type = rel.Left
	case keepsRight:
		join.Type, left, right = rel.Left, right, left
	default:
		join.Type = rel.Inner
	}
	return n.With(join, left, right)
}

func nulls(n *rel.Node) constants {
	row := constants{}
	for _, c := range n.Columns {
		row[c.Name] = rel.Null(c.Type)
	}
	return row
}

// below says which rows of one of a node's inputs have no effect on the result.
func (r rejection) below(n *rel.Node, input int) rejection {
	switch o := n.Op.(type) {
	case rel.Filter:
		return r.or(o.Conditions)
	case rel.Project:
		return r.through(o.Items)
	case rel.Aggregate:
		if len(o.By) > 0 {
			return r.through(o.By)
		}
	case rel.Union, rel.Unnest, rel.Windows:
		return r
	case rel.Join:
		switch {
		case o.Type == rel.Full || input == 1 && !pairsAll(o):
		case o.Type == rel.Inner || o.Type == rel.Semi && input == 0:
			return r.or(o.On)
		case input == 0:
			return r
		default:
			return rejection(rejectsNone).or(o.On)
		}
	}
	return rejectsNone
}

func (r rejection) or(conditions []*rel.Expr) rejection {
	return func(row constants) bool {
		return slices.ContainsFunc(conditions, func(e *rel.Expr) bool { return cannotHold(evaluate(e, row)) }) || r(row)
	}
}

func (r rejection) through(items []rel.Item) rejection {
	return func(row constants) bool {
		made := constants{}
		for _, item := range items {
			if e := evaluate(item.Expr, row); isConstant(e) {
				made[item.Name] = e
			}
		}
		return len(made) > 0 && r(made)
	}
}

// evaluate computes as much of an expression as some values decide.
func evaluate(e *rel.Expr, row constants) *rel.Expr {
	if !e.Has(func(part *rel.Expr) bool { return isColumn(part) && row[part.Name] != nil }) {
		return e
	}
	return e.Substitute(row).Rewrite(func(part *rel.Expr) *rel.Expr {
		switch {
		case part.Kind != rel.Call:
		case slices.ContainsFunc(part.Args, isNull) && isStrict(part), part.Is(rel.In) && isNull(part.Args[0]):
			return rel.Null(part.Type)
		case slices.ContainsFunc(part.Args, isConstant):
			return scalar.Fold(part)
		}
		return part
	})
}

// strict has the everyday calls, beside comparisons, that are null if any argument is.
var strict = []string{
	rel.Not, rel.Cast, rel.Plus, rel.Minus, "*", "/", "%", "~~", "!~~", "~~*", "!~~*", "~", "!~", "~*", "!~*", "->", "->>",
	"abs", "round", "lower", "upper", "length", "substring", "btrim", "starts_with", "extract", "date_trunc",
}

func isStrict(call *rel.Expr) bool { return isComparison(call) || slices.Contains(strict, call.Name) }

// cannotHold reports whether a condition is false or null, whatever its columns hold.
func cannotHold(e *rel.Expr) bool {
	switch {
	case e.Is(rel.And):
		return slices.ContainsFunc(e.Args, cannotHold)
	case e.Is(rel.Or):
		return every(e.Args, cannotHold)
	}
	return isNeverTrue(e)
}

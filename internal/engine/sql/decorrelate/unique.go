package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// isUnique reports whether a plan is known to have one row at most for each value of some columns.
func isUnique(n *rel.Node, fixed rel.Columns) bool {
	steps := proof(mostSteps)
	return steps.isUnique(n, fixed, nil)
}

// proof is the steps that a search has left. There can be very many ways through joins and shared inputs.
type proof int

const mostSteps = 200

func (p *proof) isUnique(n *rel.Node, fixed rel.Columns, conditions []*rel.Expr) bool {
	if *p--; *p < 0 {
		return false
	}
	fixed = fix(n.Columns, fixed, conditions)
	isFixed := func(e *rel.Expr) bool { return fixed.Covers(rel.Reads(e).Among(n.Columns)) }
	switch op := n.Op.(type) {
	case rel.OneRow:
		return true
	case rel.Scan:
		return op.Key != nil && all(op.Key, func(name string) bool {
			return slices.ContainsFunc(op.Picks, func(pick rel.Pick) bool { return pick.From == name && fixed.Has(pick.Name) })
		})
	case rel.Filter:
		return p.isUnique(n.Inputs[0], fixed, slices.Concat(conditions, op.Conditions))
	case rel.Project:
		return p.isUnique(n.Inputs[0], sources(op.Items, fixed), nil)
	case rel.Aggregate:
		// An item is also settled by the columns that it is computed from.
		known := sources(op.By, fixed)
		return op.Window == nil && all(op.By, func(i rel.Item) bool {
			return fixed.Has(i.Name) || known.Covers(rel.Reads(i.Expr).Among(n.Inputs[0].Columns))
		})
	case rel.Top:
		return (op.Count <= 1 || fixed.Has(op.Rank)) && all(op.By, isFixed) || p.isUnique(n.Inputs[0], fixed, nil)
	case rel.Over, rel.Shared:
		return p.isUnique(n.Inputs[0], fixed, nil)
	case rel.Join:
		return p.isJoinUnique(n, op, fixed, conditions)
	}
	return false
}

// isJoinUnique looks for one row of one input, and one match for it.
func (p *proof) isJoinUnique(n *rel.Node, op rel.Join, fixed rel.Columns, conditions []*rel.Expr) bool {
	left, right := n.Inputs[0], n.Inputs[1]
	switch op.Type {
	case rel.Semi, rel.Anti:
		return p.isUnique(left, fixed, nil)
	case rel.Left:
		return p.isUnique(left, fixed, nil) && p.isUnique(right, nil, op.On)
	case rel.Inner:
		conditions = slices.Concat(conditions, op.On)
		fixed = fix(n.Columns, fixed, conditions)
		if p.isUnique(left, fixed, nil) {
			return p.isUnique(right, fixed, conditions)
		}
		return !isLateral(n) && p.isUnique(right, fixed, nil) && p.isUnique(left, fixed, conditions)
	}
	return false
}

// fix adds the columns that conditions equate with what is fixed already, or is from elsewhere.
func fix(columns, fixed rel.Columns, conditions []*rel.Expr) rel.Columns {
	for before := -1; len(fixed) > before; {
		before = len(fixed)
		for _, e := range conditions {
			if c, ok := equated(e, columns.Without(fixed)); ok && isCopy(c.inner) {
				fixed = slices.Concat(fixed, rel.Reads(c.inner))
			}
		}
	}
	return fixed
}

// sources returns the columns that fixed items copy.
func sources(items []rel.Item, fixed rel.Columns) (copied rel.Columns) {
	for _, item := range items {
		if fixed.Has(item.Name) && isCopy(item.Expr) {
			copied = append(copied, rel.Reads(item.Expr)...)
		}
	}
	return copied
}

// isCopy reports whether an expression is a column, perhaps as a wider integer.
func isCopy(e *rel.Expr) bool {
	if e.Is(rel.Cast) && e.Args[0].Type.Kind == columnar.Int32 && e.Type.Kind == columnar.Int64 {
		e = e.Args[0]
	}
	return e.Kind == rel.ColumnRef
}

func all[T any](items []T, test func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !test(item) })
}

package decorrelate

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func (f lifter) liftJoin(n *rel.Node, op rel.Join) lifted {
	left, right := f.lift(n.Inputs[0]), n.Inputs[1]
	switch {
	case op.Method != rel.Whole:
		// Its left input must stay a stream, which can carry keys but not the domain.
		if left.isBound || len(right.Outer) > 0 || slices.ContainsFunc(op.On, f.isCorrelated) {
			f.refuse(n.At, "a join in time cannot read the query around it: move that condition to WHERE")
		}
		return left.with(n.With(op, left.plan, right))
	case op.Type == rel.Inner && !isLateral(n):
		return f.filter(f.pair(n, left, f.lift(right)), op.On)
	case op.Type == rel.Full:
		return f.full(n, op, f.bind(left), f.unbind(f.bind(f.lift(right))))
	}
	// Once the left input has the outer columns, a right one that reads them is just lateral.
	if len(right.Outer.Among(f.query.Outer)) > 0 || len(left.keys) > 0 && planCanFail(right) {
		left = f.bind(left)
	}
	left = f.ready(left, op.On...)
	return left.with(n.With(op, left.plan, right))
}

// pair makes an inner join of the rows that answer the same outer row.
func (f lifter) pair(n *rel.Node, left, right lifted) lifted {
	l, op := left, rel.Join{}
	switch {
	case left.isBound:
		right = f.unbind(right)
		op.On = right.conditions()
	case right.isBound:
		l, op.On = right, left.conditions()
	default:
		for _, k := range right.keys {
			if i := slices.IndexFunc(left.keys, func(other key) bool { return other.outer.String() == k.outer.String() }); i >= 0 {
				op.On = append(op.On, rel.Test(k.test, rel.Ref(left.keys[i].inner), rel.Ref(k.inner)))
			} else {
				l.keys = append(slices.Clip(l.keys), k)
			}
		}
	}
	return l.with(n.With(op, left.plan, right.plan))
}

// full takes the outer columns from whichever side has a row.
func (f lifter) full(n *rel.Node, op rel.Join, left, right lifted) lifted {
	op.On = slices.Concat(right.conditions(), op.On)
	items := left.keyColumns().Items()
	for i, k := range right.keys {
		items[i].Expr = orElse(items[i].Expr, rel.Ref(k.inner))
	}
	return left.with(project(n.With(op, left.plan, right.plan), slices.Concat(items, n.Columns.Items())))
}

package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// mostInlined bounds the parts that a condition can grow to as it takes in the items of projections.
const mostInlined = 64

type pusher struct {
	// alone pushes the conditions within a node that takes none from above.
	alone                              func(*rel.Node) *rel.Node
	keys                               func(*rel.Node) []rel.Columns
	hasState, hasWindows, hasEventTime func(*rel.Node) bool
}

// pushConditions moves each condition as far towards the scans as it can go, and orders inner joins by them.
func pushConditions(root *rel.Node) *rel.Node {
	p := &pusher{keys: keyFinder(), hasState: containing(hasState), hasWindows: containing(is[rel.Windows]), hasEventTime: containing(hasEventTime)}
	p.alone = once(func(n *rel.Node) *rel.Node {
		if is[rel.Shared](n) {
			return rebuild(n, p.alone)
		}
		return arrange(p.push(n, nil), n.Columns)
	})
	return p.alone(root)
}

// push returns the rows of a node that meet some conditions, which come after its own. Its columns may change their order.
func (p *pusher) push(n *rel.Node, conditions []*rel.Expr) *rel.Node {
	if is[rel.Shared](n) {
		return filter(n, p.alone(n), conditions)
	}
	if isMovable(n) {
		return p.orderJoins(n, conditions)
	}
	n = withSubqueries(n, p.alone)
	move := staysAbove
	switch o := n.Op.(type) {
	case rel.Filter:
		return p.push(n.Inputs[0], slices.Concat(o.Conditions, conditions))
	case rel.Join:
		return p.pushIntoJoin(n, o, conditions)
	case rel.Project:
		move = inline(o.Items, p.hasState(n))
	case rel.Union:
		move = reading(n.Columns)
	case rel.Aggregate:
		if len(o.By) > 0 {
			move = inline(keep(o.By, p.canFilterBy(n)), true)
		}
	case rel.Top:
		move = reading(partitionColumns(o.By))
		if o.Count == 0 {
			move = move.ifSafe()
		}
	case rel.Over:
		move = reading(partitionColumns(o.By))
	case rel.Unnest, rel.Windows:
		move = reading(n.Inputs[0].Columns).ifSafe()
	}
	down, stay := move.split(conditions)
	inputs := rel.Map(n.Inputs, func(input *rel.Node) *rel.Node {
		if is[rel.Union](n) {
			return arrange(p.push(input, down), n.Columns)
		}
		return p.push(input, down)
	})
	return filter(n, mergeProjection(n.With(n.Op, inputs...)), stay)
}

// pushIntoJoin is push for a join that stays where it is.
func (p *pusher) pushIntoJoin(n *rel.Node, join rel.Join, conditions []*rel.Expr) *rel.Node {
	left, right := n.Inputs[0], n.Inputs[1]
	var toLeft, toRight, moved []*rel.Expr
	if join.Type == rel.Full {
		return filter(n, n.With(join, p.push(left, nil), p.push(right, nil)), conditions)
	}
	if pairsAll(join) {
		toRight, join.On = narrow(right, join.On)
		if join.Type == rel.Inner || join.Type == rel.Semi {
			toLeft, join.On = narrow(left, join.On)
		}
		if join.Type == rel.Inner {
			moved, conditions = narrow(right, conditions)
			toRight = append(toRight, moved...)
		}
	}
	moved, conditions = narrow(left, conditions)
	toLeft = append(toLeft, moved...)
	if join.Type == rel.Left {
		// Every left row comes out of it, so even what can fail sees no new one.
		moved, conditions = reading(left.Columns).split(conditions)
		toLeft = append(toLeft, moved...)
	}
	if pairsAll(join) {
		copied, _ := reading(right.Columns).split(equalColumns(join.On).copies(toLeft))
		toRight = append(toRight, copied...)
	}
	return filter(n, n.With(join, p.push(left, toLeft), p.push(right, toRight)), conditions)
}

// narrow takes the conditions that can filter one input of a join, and adds what the others imply for it.
func narrow(input *rel.Node, conditions []*rel.Expr) (down, stay []*rel.Expr) {
	down, stay = reading(input.Columns).ifSafe().split(conditions)
	return append(down, implied(stay, input.Columns)...), stay
}

// canFilterBy makes a test of whether a condition on one of an aggregate's keys can come before it.
func (p *pusher) canFilterBy(aggregate *rel.Node) func(rel.Item) bool {
	return func(key rel.Item) bool {
		// The bounds of a window are known only once the aggregate has made it.
		mayBeBound := p.hasWindows(aggregate) && key.Expr.Has(isTime)
		return isExact(key.Expr.Type) && !mayBeBound
	}
}

// partitionColumns returns the columns that hold one value throughout a partition.
func partitionColumns(by []*rel.Expr) rel.Columns {
	return rel.Reads(keep(by, func(e *rel.Expr) bool { return isColumn(e) && isExact(e.Type) })...)
}

// mover gives a condition as it reads below a node, or nil if it must stay above.
type mover func(*rel.Expr) *rel.Expr

var staysAbove mover = func(*rel.Expr) *rel.Expr { return nil }

// split keeps the order of conditions. One that can fail does not overtake one that stays, which may be its guard.
func (m mover) split(conditions []*rel.Expr) (down, stay []*rel.Expr) {
	for _, e := range conditions {
		if moved := m(e); moved != nil && (len(stay) == 0 || isSafe(e)) {
			down = append(down, rel.Conjuncts(moved)...)
		} else {
			stay = append(stay, e)
		}
	}
	return down, stay
}

// ifSafe is for a node that drops rows.
func (m mover) ifSafe() mover {
	return func(e *rel.Expr) *rel.Expr {
		if !isSafe(e) {
			return nil
		}
		return m(e)
	}
}

// reading moves the conditions that read only some columns.
func reading(columns rel.Columns) mover {
	return func(e *rel.Expr) *rel.Expr {
		if hasSubquery(e) || !columns.Covers(rel.Reads(e)) {
			return nil
		}
		return e
	}
}

// inline moves the conditions that read only some items. What an item computes is then computed twice, which must save state.
func inline(items []rel.Item, savesState bool) mover {
	items = keep(items, func(item rel.Item) bool {
		return isPlain(item.Expr) || savesState && isSafe(item.Expr) && size(item.Expr) <= mostInlined
	})
	substitute, readable := substituting(items), reading(rel.Map(items, rel.Item.Column))
	return func(e *rel.Expr) *rel.Expr {
		if readable(e) == nil {
			return nil
		}
		if moved := substitute(e); size(moved) <= max(size(e), mostInlined) {
			return simplify(moved)
		}
		return nil
	}
}

func size(e *rel.Expr) int {
	parts := 1
	for _, arg := range e.Args {
		parts += size(arg)
	}
	return parts
}

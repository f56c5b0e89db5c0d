package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// leaves is a set of the inputs of a tree of joins, by their written places.
type leaves uint64

// mostLeaves is as many as are ordered together.
const mostLeaves = 64

func (s leaves) within(other leaves) bool { return s&^other == 0 }

// joinTree is a tree of inner joins, taken apart.
type joinTree struct {
	leaves []*rel.Node
	// places has, for each leaf but the first, the join that brought it in. The join that now does takes its label.
	places []*rel.Node
	// written has the leaves of each join as it was.
	written []leaves
	leafOf  map[string]leaves
	// conjuncts are in the order in which they were computed.
	conjuncts []conjunct
}

type conjunct struct {
	*rel.Expr
	// over has the leaves of the join that it was written on.
	reads, over leaves
	isSafe      bool
	// isLast keeps it above every join: it has a subquery or an outer column, or can fail and comes after one that has.
	isLast bool
	// sides, for an equality of columns of the leaves, is what each of its arguments reads.
	sides [2]leaves
}

func flatten(root *rel.Node, conditions []*rel.Expr) *joinTree {
	t := &joinTree{leafOf: map[string]leaves{}}
	t.addConditions(conditions, t.add(root, nil, mostLeaves))
	return t
}

// add takes a node apart, into no more leaves than there is room for, and returns those.
func (t *joinTree) add(n, place *rel.Node, room int) (added leaves) {
	switch {
	case room == 1 || !isJoinTree(n):
		added = 1 << len(t.leaves)
		t.leaves, t.places = append(t.leaves, n), append(t.places, place)
		for _, c := range n.Columns {
			t.leafOf[c.Name] = added
		}
		return added
	case is[rel.Filter](n):
		added = t.add(n.Inputs[0], place, room)
	default:
		before := len(t.leaves)
		added = t.add(n.Inputs[0], place, room-1)
		added |= t.add(n.Inputs[1], n, room-(len(t.leaves)-before))
		t.written = append(t.written, added)
	}
	t.addConditions(n.Exprs(), added)
	return added
}

func (t *joinTree) addConditions(conditions []*rel.Expr, over leaves) {
	for _, e := range rel.Conjuncts(conditions...) {
		reads, isLocal := t.reads(e)
		c := conjunct{Expr: e, reads: reads, over: over, isSafe: isSafe(e)}
		c.isLast = !isLocal || !c.isSafe && slices.ContainsFunc(t.conjuncts, func(c conjunct) bool { return c.isLast })
		if isLocal && isEquality(e) {
			c.sides[0], _ = t.reads(e.Args[0])
			c.sides[1], _ = t.reads(e.Args[1])
		}
		t.conjuncts = append(t.conjuncts, c)
	}
}

// reads returns the leaves that an expression reads, and whether it takes nothing else.
func (t *joinTree) reads(e *rel.Expr) (reads leaves, isLocal bool) {
	isLocal = !hasSubquery(e)
	for _, c := range rel.Reads(e) {
		reads |= t.leafOf[c.Name]
		isLocal = isLocal && t.leafOf[c.Name] != 0
	}
	return reads, isLocal
}

// fits reports whether it can be computed once some leaves are joined. One that can fail waits for all that it was written over.
func (c conjunct) fits(joined leaves) bool {
	return !c.isLast && (c.isSafe && c.reads.within(joined) || c.over.within(joined))
}

// equates reports whether it is an equality that can be the key of a join.
func (c conjunct) equates(a, b leaves) bool {
	x, y := c.sides[0], c.sides[1]
	return x != 0 && y != 0 && (x.within(a) && y.within(b) || x.within(b) && y.within(a))
}

// links reports whether it reads both of two sets of leaves, and no others.
func (c conjunct) links(a, b leaves) bool {
	return c.reads&a != 0 && c.reads&b != 0 && c.reads.within(a|b)
}

func expressions(conjuncts []conjunct) []*rel.Expr {
	return rel.Map(conjuncts, func(c conjunct) *rel.Expr { return c.Expr })
}

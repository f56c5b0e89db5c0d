package optimize

import (
	"math/bits"
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// part is the join of some leaves.
type part struct {
	*rel.Node
	leaves leaves
}

// joiner joins the leaves of a tree again. The tree's conjuncts are those that it has yet to place.
type joiner struct {
	*joinTree
	keys func(*rel.Node) []rel.Columns
	// equal is what all the conjuncts make equal, and joined what those that are placed do.
	equal, joined classes
	// isTimed is set if a conjunct bounds one stream's times by another's.
	isTimed bool
}

// orderJoins is push for a tree of inner joins. It takes the best join of two parts until one is left.
func (p *pusher) orderJoins(root *rel.Node, conditions []*rel.Expr) *rel.Node {
	j := &joiner{joinTree: flatten(root, conditions), keys: p.keys}
	all := expressions(j.conjuncts)
	j.equal = equalColumns(all)
	j.isTimed = j.freeTimeBounds(p.hasEventTime)
	copies := j.equal.copies(all)
	var parts []part
	for i, leaf := range j.leaves {
		own := expressions(j.take(func(c conjunct) bool { return c.fits(1 << i) }))
		copied, _ := reading(leaf.Columns).split(copies)
		weaker := implied(expressions(j.conjuncts), leaf.Columns)
		parts = append(parts, part{p.push(leaf, slices.Concat(own, copied, weaker)), 1 << i})
	}
	for len(parts) > 1 {
		a, b := j.best(parts)
		parts[a] = j.join(parts[a], parts[b])
		parts = slices.Delete(parts, b, b+1)
	}
	return withSubqueries(filter(root, parts[0].Node, expressions(j.conjuncts)), p.alone)
}

// merit says how a join of two parts would do. More is better.
type merit int

const (
	crossProduct merit = iota
	// filtered has conditions, but still runs on one partition.
	filtered
	// byRiskyKey has only an equality that can fail, or was written with a condition that may be the guard of one.
	byRiskyKey
	manyToMany
	// byKey matches each row of one side once at most, so that it is no larger than that side.
	byKey
	// inTime is written among streams with bounds on their times, where the order decides whether state is bounded.
	inTime
)

// best returns the places of the two parts to join next. Of equal merit, a join that was written goes first, and then the earliest.
func (j *joiner) best(parts []part) (left, right int) {
	most := merit(-1)
	for a := range parts {
		for b := a + 1; b < len(parts); b++ {
			m, isWritten := j.merit(parts[a], parts[b]), slices.Contains(j.written, parts[a].leaves|parts[b].leaves)
			if isWritten && j.isTimed && m > crossProduct {
				m = inTime
			}
			if m *= 2; isWritten {
				m++
			}
			if m > most {
				most, left, right = m, a, b
			}
		}
	}
	return left, right
}

func (j *joiner) merit(a, b part) merit {
	m, keys := crossProduct, j.equalities(a.leaves, b.leaves)
	for _, c := range j.conjuncts {
		switch equates := c.equates(a.leaves, b.leaves); {
		case equates && c.isSafe:
			keys = append(keys, c.Expr)
		case equates, c.over == a.leaves|b.leaves && c.fits(c.over):
			m = max(m, byRiskyKey)
		case c.links(a.leaves, b.leaves) && !c.isLast:
			m = max(m, filtered)
		}
	}
	matchesOnce := func(side part) bool { return holdsKey(j.withEquals(fixed(keys, side.Columns)), j.keys(side.Node)) }
	switch {
	case len(keys) == 0:
		return m
	case matchesOnce(a) || matchesOnce(b):
		return byKey
	}
	return manyToMany
}

// equalities has one for each class that has columns in both of two sets of leaves.
func (j *joiner) equalities(a, b leaves) (found []*rel.Expr) {
	for _, class := range j.equal {
		in := func(side leaves) int {
			return slices.IndexFunc(class, func(e *rel.Expr) bool { return j.leafOf[e.Name]&side != 0 })
		}
		if x := in(a); x >= 0 && in(b) >= 0 {
			found = append(found, test(rel.Equal, class[x].At, class[x], class[in(b)]))
		}
	}
	return found
}

// withEquals adds to some columns those that equal them.
func (j *joiner) withEquals(columns rel.Columns) rel.Columns {
	for _, c := range columns {
		if class := j.equal.find(c.Name); class >= 0 {
			columns = append(columns, rel.Reads(j.equal[class]...)...)
		}
	}
	return columns
}

// join joins two parts, and places every conjunct that needs no more.
func (j *joiner) join(a, b part) part {
	both := a.leaves | b.leaves
	isKey := func(c conjunct) bool { return c.equates(a.leaves, b.leaves) }
	var on, after []*rel.Expr
	for _, e := range j.equalities(a.leaves, b.leaves) {
		isWritten := func(c conjunct) bool {
			return isKey(c) && equatesColumns(c.Expr) && j.equal.find(c.Args[0].Name) == j.equal.find(e.Args[0].Name)
		}
		if !slices.ContainsFunc(j.conjuncts, isWritten) && j.joined.unite(e.Args[0], e.Args[1]) {
			on = append(on, e)
		}
	}
	if first := slices.IndexFunc(j.conjuncts, isKey); len(on) == 0 && first >= 0 &&
		!slices.ContainsFunc(j.conjuncts, func(c conjunct) bool { return isKey(c) && c.isSafe }) {
		on = append(on, j.takeRiskyKey(first, &a, &b))
	}
	for _, c := range j.take(func(c conjunct) bool { return c.fits(both) }) {
		// Every equality in On is computed for all the rows of its side, ahead of any guard.
		if !c.isSafe && (isKey(c) || len(after) > 0) {
			after = append(after, c.Expr)
		} else {
			on = append(on, c.Expr)
		}
	}
	place := j.places[bits.TrailingZeros64(uint64(b.leaves))]
	return part{filter(place, place.With(rel.Join{On: distinct(on)}, a.Node, b.Node), after), both}
}

// takeRiskyKey takes an equality that can fail, as a join's only key. Its guards within each side go ahead of it, as in PostgreSQL.
func (j *joiner) takeRiskyKey(at int, sides ...*part) *rel.Expr {
	key, earlier, later := j.conjuncts[at], j.conjuncts[:at], j.conjuncts[at+1:]
	for _, side := range sides {
		isGuard := func(c conjunct) bool { return c.reads != 0 && c.reads.within(side.leaves) && !c.isLast }
		side.Node = filter(side.Node, side.Node, expressions(keep(earlier, isGuard)))
		earlier = slices.DeleteFunc(slices.Clone(earlier), isGuard)
	}
	j.conjuncts = slices.Concat(earlier, later)
	return key.Expr
}

// take removes the conjuncts that pass a test, and returns them, but for the equalities that follow from those already placed.
func (j *joiner) take(test func(conjunct) bool) []conjunct {
	taken := keep(j.conjuncts, test)
	j.conjuncts = slices.DeleteFunc(j.conjuncts, test)
	return keep(taken, func(c conjunct) bool { return !equatesColumns(c.Expr) || j.joined.unite(c.Args[0], c.Args[1]) })
}

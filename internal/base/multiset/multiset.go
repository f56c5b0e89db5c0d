// Package multiset keeps many ordered sets of row ids in one arena, which holds no pointers.
package multiset

import "math/rand/v2"

// None stands for no id.
const None int32 = -1

// Forest holds sets, which are numbered from zero. An id is in one set at most, where its weight says how many
// times it counts. A change or a look-up costs a logarithm of the set. The zero value is empty.
type Forest struct {
	// Both hold ids plus one, so that zero is no node. Each set is a treap.
	nodes []node
	roots []int32
}

type node struct {
	child  [2]int32
	parent int32
	// priority is random, so that no input can unbalance a set.
	priority uint32
	// total is the weight of the node and all below it.
	weight, total int64
}

const left, right = 0, 1

// Insert adds an id that is in no set. Compare says whether it goes before another (negative) or after.
func (f *Forest) Insert(set, id int32, weight int64, compare func(id, other int32) int) {
	at := id + 1
	f.nodes, f.roots = reach(f.nodes, at), reach(f.roots, set)
	parent, link := int32(0), &f.roots[set]
	for *link != 0 {
		parent = *link
		f.nodes[parent].total += weight
		link = &f.nodes[parent].child[right]
		if compare(id, parent-1) < 0 {
			link = &f.nodes[parent].child[left]
		}
	}
	*link = at
	n := &f.nodes[at]
	*n = node{parent: parent, priority: rand.Uint32(), weight: weight, total: weight}
	for n.parent != 0 && n.priority > f.nodes[n.parent].priority {
		f.lift(set, at)
	}
}

// Remove takes an id out of its set. It compares nothing, so the row may already be gone.
func (f *Forest) Remove(set, id int32) {
	f.SetWeight(id, 0)
	n := &f.nodes[id+1]
	for n.child[left] != 0 && n.child[right] != 0 {
		higher := n.child[left]
		if f.nodes[n.child[right]].priority > f.nodes[higher].priority {
			higher = n.child[right]
		}
		f.lift(set, higher)
	}
	f.replace(set, id+1, max(n.child[left], n.child[right]))
	*n = node{}
}

// Clear empties a set.
func (f *Forest) Clear(set int32) {
	for id := f.First(set); id != None; id = f.Next(id) {
		f.nodes[id+1].weight = 0
	}
	if f.root(set) != 0 {
		f.roots[set] = 0
	}
}

// Weight is zero for an id that is in no set.
func (f *Forest) Weight(id int32) int64 {
	if int(id)+1 >= len(f.nodes) {
		return 0
	}
	return f.nodes[id+1].weight
}

// SetWeight is for an id that is in a set.
func (f *Forest) SetWeight(id int32, weight int64) {
	more := weight - f.nodes[id+1].weight
	f.nodes[id+1].weight = weight
	for at := id + 1; at != 0; at = f.nodes[at].parent {
		f.nodes[at].total += more
	}
}

// Total adds up the weights in a set.
func (f *Forest) Total(set int32) int64 {
	if root := f.root(set); root != 0 {
		return f.nodes[root].total
	}
	return 0
}

// At returns the id with a rank, counted from zero by weight, or None.
func (f *Forest) At(set int32, rank int64) int32 {
	for at := f.root(set); at != 0; {
		n := &f.nodes[at]
		switch before := f.nodes[n.child[left]].total; {
		case rank < before:
			at = n.child[left]
		case rank < before+n.weight:
			return at - 1
		default:
			rank -= before + n.weight
			at = n.child[right]
		}
	}
	return None
}

// Rank adds up the weights before an id in its set.
func (f *Forest) Rank(id int32) int64 {
	at := id + 1
	rank := f.nodes[f.nodes[at].child[left]].total
	for parent := f.nodes[at].parent; parent != 0; at, parent = parent, f.nodes[parent].parent {
		if f.nodes[parent].child[right] == at {
			rank += f.nodes[parent].total - f.nodes[at].total
		}
	}
	return rank
}

// First returns the least id of a set, or None.
func (f *Forest) First(set int32) int32 { return f.outermost(f.root(set), left) - 1 }

// Last returns the greatest id of a set, or None.
func (f *Forest) Last(set int32) int32 { return f.outermost(f.root(set), right) - 1 }

// Next returns the id that follows one in its set, or None.
func (f *Forest) Next(id int32) int32 {
	at := id + 1
	if below := f.nodes[at].child[right]; below != 0 {
		return f.outermost(below, left) - 1
	}
	parent := f.nodes[at].parent
	for parent != 0 && f.nodes[parent].child[right] == at {
		at, parent = parent, f.nodes[parent].parent
	}
	return parent - 1
}

func (f *Forest) root(set int32) int32 {
	if int(set) >= len(f.roots) {
		return 0
	}
	return f.roots[set]
}

func (f *Forest) outermost(at int32, side int) int32 {
	for at != 0 && f.nodes[at].child[side] != 0 {
		at = f.nodes[at].child[side]
	}
	return at
}

// lift rotates a node above its parent.
func (f *Forest) lift(set, at int32) {
	n := &f.nodes[at]
	above, side := n.parent, left
	parent := &f.nodes[above]
	if parent.child[right] == at {
		side = right
	}
	f.replace(set, above, at)
	inner := n.child[1-side]
	parent.child[side] = inner
	if inner != 0 {
		f.nodes[inner].parent = above
	}
	n.child[1-side], parent.parent = above, at
	n.total, parent.total = parent.total, parent.total-n.total+f.nodes[inner].total
}

// replace hangs a node, or none, where another hangs.
func (f *Forest) replace(set, old, with int32) {
	parent := f.nodes[old].parent
	switch {
	case parent == 0:
		f.roots[set] = with
	case f.nodes[parent].child[left] == old:
		f.nodes[parent].child[left] = with
	default:
		f.nodes[parent].child[right] = with
	}
	if with != 0 {
		f.nodes[with].parent = parent
	}
}

func reach[T any](s []T, index int32) []T {
	if missing := int(index) + 1 - len(s); missing > 0 {
		return append(s, make([]T, missing)...)
	}
	return s
}

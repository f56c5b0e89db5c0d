package join

import (
	"math/bits"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// partRows is how many of a join key's rows, of each side, move to local disk and back together.
const (
	partBits = 6
	partRows = 1 << partBits
)

// lists has the ids of each join key's rows, by position. A key's group is its id in keys.
// Each part that is in memory has a block, all of which lie in one slice, so that a key costs no allocation.
type lists struct {
	keys  *keyed.Table
	heads []head
	// later has the start of the block of each part after the first.
	later  map[laterPart]int
	blocks []int32
	// free has the starts of unused blocks, by the logarithm of their size.
	free [partBits + 1][]int
	// counts has the keys of several parts that have no group, since none of those has come back from local disk.
	counts map[string]int32
	spelt  []byte
}

// head counts a key's rows, in memory or not, and has the block of its first part.
type head struct {
	start       int
	room, count int32
}

type laterPart struct{ group, part int32 }

func newLists(by columnar.Schema) *lists {
	return &lists{keys: keyed.New("index", by, nil), later: map[laterPart]int{}, counts: map[string]int32{}}
}

// intern finds groups, and adds those that are new. Each must then get a row.
func (l *lists) intern(by []*columnar.Column, groups []int32) {
	l.keys.Intern(by, groups)
	for _, group := range l.keys.Changed() {
		if l.heads = op.Reach(l.heads, group); len(l.counts) > 0 {
			l.heads[group].count = l.counts[string(l.spell(group))]
			delete(l.counts, string(l.spelt))
		}
	}
	l.keys.Settle()
}

// spell gives a group's key, which is valid until the next call.
func (l *lists) spell(group int32) []byte {
	l.spelt = l.keys.AppendKeyOf(l.spelt[:0], group)
	return l.spelt
}

// from returns a group's rows from a position to the end of its part, if that is in memory. They are valid until the next set.
func (l *lists) from(group int32, position int) []int32 {
	h, within := l.heads[group], position%partRows
	if position >= partRows {
		start, isInMemory := l.later[laterPart{group, int32(position / partRows)}]
		if !isInMemory {
			return nil
		}
		h.start, h.room = start, partRows
	}
	end := max(0, min(int(h.room), int(h.count)-position+within))
	return l.blocks[h.start+min(within, end) : h.start+end]
}

// set puts a row at a position, and returns the one that was there or keyed.Missing.
func (l *lists) set(group int32, position int, id int32) (was int32) {
	h := &l.heads[group]
	h.count = max(h.count, int32(position+1))
	start := h.start
	if position >= partRows {
		part, isInMemory := laterPart{group, int32(position / partRows)}, false
		if start, isInMemory = l.later[part]; !isInMemory {
			start = l.take(partBits)
			l.later[part] = start
		}
	} else if position >= int(h.room) {
		size := bits.Len(uint(position))
		start = l.take(size)
		copy(l.blocks[start:], l.blocks[h.start:][:h.room])
		l.giveBack(h.start, h.room)
		h.start, h.room = start, 1<<size
	}
	slot := &l.blocks[start+position%partRows]
	was, *slot = *slot, id
	return was
}

// take returns a block of 1<<size that has no rows.
func (l *lists) take(size int) (start int) {
	if free := l.free[size]; len(free) > 0 {
		start, l.free[size] = free[len(free)-1], free[:len(free)-1]
	} else {
		start, l.blocks = len(l.blocks), append(l.blocks, make([]int32, 1<<size)...)
	}
	for i := range 1 << size {
		l.blocks[start+i] = keyed.Missing
	}
	return start
}

func (l *lists) giveBack(start int, room int32) {
	if size := bits.Len(uint(room)) - 1; room > 0 {
		l.free[size] = append(l.free[size], start)
	}
}

// dropLast shortens a list whose last part is in memory.
func (l *lists) dropLast(group int32) {
	h := &l.heads[group]
	if h.count--; h.count >= partRows && h.count%partRows == 0 {
		part := laterPart{group, h.count / partRows}
		l.giveBack(l.later[part], partRows)
		delete(l.later, part)
	}
}

// release forgets those of some groups that have no rows.
func (l *lists) release(groups []int32) {
	for _, group := range groups {
		if h := l.heads[group]; h.count == 0 {
			l.giveBack(h.start, h.room)
			l.heads[group] = head{}
			l.keys.Delete(group)
		}
	}
	l.keys.Settle()
}

// forget drops every row id. With keepsCounts it remembers how long the lists of several parts are.
func (l *lists) forget(keepsCounts bool) {
	for group, h := range l.heads {
		if keepsCounts && h.count > partRows {
			l.counts[string(l.spell(int32(group)))] = h.count
		}
	}
	l.keys.Clear()
	*l = lists{keys: l.keys, later: map[laterPart]int{}, counts: l.counts}
}

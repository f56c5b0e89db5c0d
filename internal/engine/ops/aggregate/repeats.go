package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const (
	repeatBits = 10
	// fewestRepeating is the smallest batch that is looked at, and repeatRest how many are not after one that had few repeats.
	fewestRepeating, repeatRest = 128, 32
)

// repeats finds the rows of a batch whose key an earlier one has. For a key of several
// integers, as with a window, that costs a fraction of spelling it and looking it up.
type repeats struct {
	rest  int
	mixes []uint64
	// firsts are the rows that repeat none, or none that was noticed. Keys are theirs, and ids their groups.
	firsts, ids []int32
	keys        []*columnar.Column
}

// intern is the table's Intern.
func (r *repeats) intern(table *keyed.Table, key []*columnar.Column, ids []int32) {
	if len(key) < 2 || len(ids) < fewestRepeating || !r.find(key, ids) {
		table.Intern(key, ids)
		return
	}
	r.ids = op.Resize(r.ids, len(r.firsts))
	table.Intern(r.keys, r.ids)
	for row, place := range ids {
		ids[row] = r.ids[place]
	}
}

// find gives each row the place of its key in keys, or reports that it has not.
func (r *repeats) find(key []*columnar.Column, places []int32) bool {
	if r.rest > 0 || slices.ContainsFunc(key, func(c *columnar.Column) bool { return len(c.Ints) < len(places) || len(c.Nulls) > 0 || c.HasClamped() }) {
		r.rest = max(0, r.rest-1)
		return false
	}
	mixes, firsts := op.Resize(r.mixes, len(places)), r.firsts[:0]
	clear(mixes)
	for _, column := range key {
		for row, value := range column.Ints[:len(mixes)] {
			mixes[row] = (mixes[row] + uint64(value)) * 0x9e3779b97f4a7c15
		}
	}
	var latest [1 << repeatBits]struct {
		mix   uint64
		count int32 // of firsts, with this one
	}
	for row, mix := range mixes {
		slot := &latest[mix>>(64-repeatBits)]
		if slot.mix != mix || slot.count == 0 {
			firsts = append(firsts, int32(row))
			slot.mix, slot.count = mix, int32(len(firsts))
		}
		places[row] = slot.count - 1
	}
	if r.mixes, r.firsts = mixes, firsts; len(firsts) > len(places)/2 || !r.gather(key, places) {
		r.rest = repeatRest
		return false
	}
	return true
}

// gather fills keys, and reports whether each row's is truly there, since two can mix alike.
func (r *repeats) gather(key []*columnar.Column, places []int32) bool {
	var differences int64
	for i, column := range key {
		if i == len(r.keys) {
			r.keys = append(r.keys, columnar.NewColumn(column.Type))
		}
		r.keys[i].Truncate(0)
		r.keys[i].AppendRows(column, r.firsts)
		gathered := r.keys[i].Ints
		for row, value := range column.Ints[:len(places)] {
			differences |= value ^ gathered[places[row]]
		}
	}
	return differences == 0
}

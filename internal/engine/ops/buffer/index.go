package buffer

import (
	"math/bits"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Index keeps, for each key, some rows of a table in an order of the caller's
// choosing. It is not stored: a load rebuilds it from the rows.
type Index struct {
	Keys  *keyed.Table
	lists [][]int32 // by key id
	KeyOf []int32   // by row id
	ids   []int32
	// sizes counts the keys by the bit length of their number of rows, from 1.
	sizes [32]int32
}

// NewIndex returns an empty one.
func NewIndex(key columnar.Schema) *Index { return &Index{Keys: keyed.New("index", key, nil)} }

// Reset forgets every key.
func (x *Index) Reset() {
	x.Keys.Clear()
	x.lists, x.KeyOf, x.sizes = nil, nil, [32]int32{}
}

// Intern returns each row's key id, in a slice that it reuses. Call release for
// those that end up with no rows.
func (x *Index) Intern(key []*columnar.Column, count int) []int32 {
	x.Keys.Settle()
	x.ids = op.Resize(x.ids, count)
	x.Keys.Intern(key, x.ids)
	for _, added := range x.Keys.Changed() {
		x.lists = op.Reach(x.lists, added)
	}
	return x.ids
}

// Find returns each row's key id or keyed.Missing, in a slice that it reuses.
func (x *Index) Find(key []*columnar.Column, count int) []int32 {
	x.ids = op.Resize(x.ids, count)
	x.Keys.Find(key, x.ids)
	return x.ids
}

// RowsOf returns a key's rows, which the caller must not change.
func (x *Index) RowsOf(key int32) []int32 {
	if key == keyed.Missing {
		return nil
	}
	return x.lists[key]
}

// Insert puts a row at a place among its key's.
func (x *Index) Insert(key int32, at int, id int32) {
	x.KeyOf = op.Reach(x.KeyOf, id)
	x.lists[key], x.KeyOf[id] = slices.Insert(x.lists[key], at, id), key
	x.resized(len(x.lists[key])-1, len(x.lists[key]))
}

func (x *Index) resized(from, to int) {
	x.sizes[bits.Len(uint(from))]--
	x.sizes[bits.Len(uint(to))]++
}

// MostRows is more than any key has, by a factor of two at most.
func (x *Index) MostRows() int {
	length := len(x.sizes) - 1
	for length > 0 && x.sizes[length] == 0 {
		length--
	}
	return 1 << length
}

// Remove is quick for the first of a key's rows, which is the usual case.
func (x *Index) Remove(id int32) {
	key := x.KeyOf[id]
	if at := slices.Index(x.lists[key], id); at == 0 && len(x.lists[key]) > 1 {
		x.lists[key] = x.lists[key][1:]
	} else {
		x.lists[key] = slices.Delete(x.lists[key], at, at+1)
	}
	x.resized(len(x.lists[key])+1, len(x.lists[key]))
	x.Release(key)
}

// Release forgets a key if it has no rows.
func (x *Index) Release(key int32) {
	if len(x.lists[key]) == 0 {
		if cap(x.lists[key]) != 1 { // the next key with its id can use that much
			x.lists[key] = nil
		}
		x.Keys.Delete(key)
	}
}

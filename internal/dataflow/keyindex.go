package dataflow

import (
	"math/bits"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// keyIndex keeps, for each key, some rows of a table in an order of the caller's
// choosing. It is not stored: a load rebuilds it from the rows.
type keyIndex struct {
	keys  *keyed.Table
	lists [][]int32 // by key id
	keyOf []int32   // by row id
	ids   []int32
	// sizes counts the keys by the bit length of their number of rows, from 1.
	sizes [32]int32
}

func newKeyIndex(key columnar.Schema) *keyIndex { return &keyIndex{keys: keyed.New("index", key, nil)} }

func (x *keyIndex) reset() {
	x.keys.Clear()
	x.lists, x.keyOf, x.sizes = nil, nil, [32]int32{}
}

// intern returns each row's key id, in a slice that it reuses. Call release for
// those that end up with no rows.
func (x *keyIndex) intern(key []*columnar.Column, count int) []int32 {
	x.keys.Settle()
	x.ids = resize(x.ids, count)
	x.keys.Intern(key, x.ids)
	for _, added := range x.keys.Changed() {
		x.lists = reach(x.lists, added)
	}
	return x.ids
}

// find returns each row's key id or keyed.Missing, in a slice that it reuses.
func (x *keyIndex) find(key []*columnar.Column, count int) []int32 {
	x.ids = resize(x.ids, count)
	x.keys.Find(key, x.ids)
	return x.ids
}

func (x *keyIndex) rowsOf(key int32) []int32 {
	if key == keyed.Missing {
		return nil
	}
	return x.lists[key]
}

func (x *keyIndex) insert(key int32, at int, id int32) {
	x.keyOf = reach(x.keyOf, id)
	x.lists[key], x.keyOf[id] = slices.Insert(x.lists[key], at, id), key
	x.resized(len(x.lists[key])-1, len(x.lists[key]))
}

func (x *keyIndex) resized(from, to int) {
	x.sizes[bits.Len(uint(from))]--
	x.sizes[bits.Len(uint(to))]++
}

// mostRows is more than any key has, by a factor of two at most.
func (x *keyIndex) mostRows() int {
	length := len(x.sizes) - 1
	for length > 0 && x.sizes[length] == 0 {
		length--
	}
	return 1 << length
}

// remove is quick for the first of a key's rows, which is the usual case.
func (x *keyIndex) remove(id int32) {
	key := x.keyOf[id]
	if at := slices.Index(x.lists[key], id); at == 0 {
		x.lists[key] = x.lists[key][1:]
	} else {
		x.lists[key] = slices.Delete(x.lists[key], at, at+1)
	}
	x.resized(len(x.lists[key])+1, len(x.lists[key]))
	x.release(key)
}

// release forgets a key if it has no rows.
func (x *keyIndex) release(key int32) {
	if len(x.lists[key]) == 0 {
		x.lists[key] = nil
		x.keys.Delete(key)
	}
}

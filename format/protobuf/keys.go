package protobuf

import (
	"hash/maphash"
	"math/bits"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

var keySeed = maphash.MakeSeed()

// keySet finds the repeated keys of a map without allocating for each.
type keySet struct {
	// table is open-addressed, and holds a row plus one.
	table []int32
	kept  []int32
}

// keepLast drops each entry of the map's unfinished row whose key comes again.
func (k *keySet) keepLast(s *slot, c *columnar.Column) {
	entries := c.Children[0]
	first, end := int(c.Offsets[len(c.Offsets)-1]), entries.Len()
	if end-first < 2 {
		return
	}
	size := 2 << bits.Len(uint(end-first))
	k.table, k.kept = slices.Grow(k.table[:0], size)[:size], k.kept[:0]
	clear(k.table)
	for row := end - 1; row >= first; row-- {
		if k.add(entries.Children[0], row) {
			k.kept = append(k.kept, int32(row))
		}
	}
	if len(k.kept) == end-first {
		return
	}
	if s.spare == nil {
		s.spare = columnar.NewColumn(entries.Type)
	}
	slices.Reverse(k.kept)
	s.spare.Truncate(0)
	s.spare.AppendRows(entries, k.kept)
	entries.Truncate(first)
	entries.AppendRange(s.spare, 0, len(k.kept))
}

func (k *keySet) add(keys *columnar.Column, row int) (isNew bool) {
	switch keys.Type.Kind {
	case columnar.String, columnar.Bytes:
		return k.insert(maphash.Bytes(keySeed, keys.Bytes(row)), row, func(other int) bool {
			return string(keys.Bytes(other)) == string(keys.Bytes(row))
		})
	case columnar.Float64:
		return addFixed(k, keys.Floats, row)
	case columnar.Decimal:
		return addFixed(k, keys.Decimals, row)
	}
	return addFixed(k, keys.Ints, row)
}

func addFixed[T comparable](k *keySet, keys []T, row int) bool {
	return k.insert(maphash.Comparable(keySeed, keys[row]), row, func(other int) bool { return keys[other] == keys[row] })
}

func (k *keySet) insert(hash uint64, row int, equals func(other int) bool) bool {
	for ; ; hash++ {
		switch place := &k.table[hash&uint64(len(k.table)-1)]; {
		case *place == 0:
			*place = int32(row + 1)
			return true
		case equals(int(*place - 1)):
			return false
		}
	}
}

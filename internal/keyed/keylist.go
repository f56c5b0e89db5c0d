package keyed

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
)

// keyList is byte strings in one buffer.
type keyList struct {
	bytes []byte
	ends  []int
	order []sortKey
	keys  [][]byte
}

// sortKey settles most comparisons without a look at the key.
type sortKey struct {
	prefix [2]uint64
	at     int32
}

func (l *keyList) len() int { return len(l.ends) }

func (l *keyList) reset() { l.bytes, l.ends = l.bytes[:0], l.ends[:0] }

// end takes the list's bytes with one more key appended.
func (l *keyList) end(grown []byte) { l.bytes, l.ends = grown, append(l.ends, len(grown)) }

func (l *keyList) key(at int32) []byte {
	if at == 0 {
		return l.bytes[:l.ends[0]]
	}
	return l.bytes[l.ends[at-1]:l.ends[at]]
}

// ascending returns the places of the keys in their order.
func (l *keyList) ascending() []sortKey {
	l.order = l.order[:0]
	for at := range int32(l.len()) {
		var head [16]byte
		copy(head[:], l.key(at))
		l.order = append(l.order, sortKey{[2]uint64{binary.BigEndian.Uint64(head[:]), binary.BigEndian.Uint64(head[8:])}, at})
	}
	slices.SortFunc(l.order, func(a, b sortKey) int {
		switch {
		case a.prefix[0] != b.prefix[0]:
			return cmp.Compare(a.prefix[0], b.prefix[0])
		case a.prefix[1] != b.prefix[1]:
			return cmp.Compare(a.prefix[1], b.prefix[1])
		}
		return bytes.Compare(l.key(a.at), l.key(b.at))
	})
	return l.order
}

// sorted returns each key once, in order.
func (l *keyList) sorted() [][]byte {
	l.keys = l.keys[:0]
	for _, s := range l.ascending() {
		l.keys = append(l.keys, l.key(s.at))
	}
	l.keys = slices.CompactFunc(l.keys, bytes.Equal)
	return l.keys
}

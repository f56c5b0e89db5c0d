package keyed

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math"
	"slices"

	"github.com/zeebo/xxh3"
)

// A spill store has each bundle under bundleTag, its owner's hash and its owner, and
// each of its dues under a tag for the clock, the time, the same hash and the owner.
// So owners that are due together are read in the order in which they lie.
const (
	bundleTag      = 0
	rowTag         = byte(bundleTag + 1 + len(Dues{}))
	bundleKeyBytes = 5
	dueKeyBytes    = 13
)

// sliceHash orders both a spill store and the slices of a load, so that no slice overlaps another on disk.
func sliceHash(owner []byte) uint32 { return uint32(xxh3.HashSeed(owner, 2)) }

// keyList is a spill store's keys, in one buffer.
type keyList struct {
	bytes []byte
	ends  []int
	order []uint64
	keys  [][]byte
}

func (l *keyList) len() int { return len(l.ends) }

func (l *keyList) reset() { l.bytes, l.ends = l.bytes[:0], l.ends[:0] }

func (l *keyList) addOwner(owner []byte) {
	l.bytes = append(binary.BigEndian.AppendUint32(append(l.bytes, bundleTag), sliceHash(owner)), owner...)
	l.ends = append(l.ends, len(l.bytes))
}

func (l *keyList) addDue(clock int, at int64, owner []byte) {
	l.bytes = append(binary.BigEndian.AppendUint32(appendDue(l.bytes, clock, at), sliceHash(owner)), owner...)
	l.ends = append(l.ends, len(l.bytes))
}

func appendDue(dst []byte, clock int, at int64) []byte {
	return binary.BigEndian.AppendUint64(append(dst, byte(bundleTag+1+clock)), uint64(at^math.MinInt64))
}

func (l *keyList) key(at int32) []byte {
	if at == 0 {
		return l.bytes[:l.ends[0]]
	}
	return l.bytes[l.ends[at-1]:l.ends[at]]
}

// ascending yields the places of the keys in their order. All must have one tag.
// Sorting plain integers, of the next four bytes and the place, settles most of it.
func (l *keyList) ascending() iter.Seq[int32] {
	l.order = slices.Grow(l.order[:0], l.len())
	for at := range int32(l.len()) {
		l.order = append(l.order, uint64(binary.BigEndian.Uint32(l.key(at)[1:]))<<32|uint64(at))
	}
	slices.Sort(l.order)
	return func(yield func(int32) bool) {
		for rest := l.order; len(rest) > 0; {
			tied := 1
			for tied < len(rest) && rest[tied]>>32 == rest[0]>>32 {
				tied++
			}
			if tied > 1 {
				slices.SortFunc(rest[:tied], func(a, b uint64) int { return bytes.Compare(l.key(int32(a)), l.key(int32(b))) })
			}
			for _, entry := range rest[:tied] {
				if !yield(int32(entry)) {
					return
				}
			}
			rest = rest[tied:]
		}
	}
}

// sorted returns each key once, in order.
func (l *keyList) sorted() [][]byte {
	l.keys = l.keys[:0]
	for at := range l.ascending() {
		l.keys = append(l.keys, l.key(at))
	}
	l.keys = slices.CompactFunc(l.keys, bytes.Equal)
	return l.keys
}

package keyed

import (
	"bytes"
	"math/bits"
	"math/rand/v2"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/columnar"
)

// Missing is the id of a key that has no row.
const Missing int32 = -1

// keys maps keys to row ids and back. A key of one integer column is held as
// it is; any other is held in the row codec.
type keys struct {
	index   index
	oneInt  bool
	ints    []int64
	nullID  int32 // the row of a one-integer null key, which is not in the index
	hadNull bool  // there has been such a row, which may since have been deleted
	encoded blobs

	// seed is random so that no input can be built to collide. Tests narrow
	// hashMask to force collisions.
	seed     uint64
	hashMask uint32

	// hashes are the last batch's, and stops its last step's, as index.guess has them.
	hashes, stops []uint32
	probes
	warmed uint64
}

func newKeys(schema columnar.Schema) keys {
	return keys{
		index: newIndex(), nullID: Missing, seed: rand.Uint64(), hashMask: ^uint32(0),
		oneInt: len(schema) == 1 && layoutOf(schema[0].Type) == asInts && schema[0].Type.Kind != columnar.Timestamp,
	}
}

func (k *keys) hashInt(key int64) uint32 {
	high, low := bits.Mul64(uint64(key)^k.seed, 0x9e3779b97f4a7c15)
	return uint32((high^low)*0xd6e8feb86659fd93>>32) & k.hashMask
}

func (k *keys) hashBytes(key []byte) uint32 {
	return uint32(xxh3.HashSeed(key, k.seed)) & k.hashMask
}

// step is how many keys go through all the passes of find together. More would not stay in the processor's cache of page addresses.
const step = 256

// hash starts on a batch.
func (k *keys) hash(columns []*columnar.Column, rows int) {
	k.hashes = extend(k.hashes, rows)
	hashes := k.hashes[:rows]
	if k.oneInt {
		for row, key := range columns[0].Ints[:rows] {
			hashes[row] = k.hashInt(key)
		}
		return
	}
	k.spell(columns, rows)
	for row := range hashes {
		hashes[row] = k.hashBytes(k.probe(row))
	}
}

// find takes up to a step of the batch, from its row first. It fills ids with each key's row, or with Missing, and counts those.
func (k *keys) find(columns []*columnar.Column, first int, ids []int32) (missing int) {
	hashes := k.hashes[first:][:len(ids)]
	k.stops, k.warmed = extend(k.stops, len(ids)), k.index.warm(hashes)
	k.index.guess(hashes, k.stops, ids)
	if k.oneInt {
		k.checkInts(columns[0], first, ids)
	} else {
		k.checkEncoded(first, ids)
	}
	for _, id := range ids {
		missing += int(uint32(id) >> 31)
	}
	return missing
}

// checkInts and checkEncoded mend the guesses that were of another key with the same hash.
func (k *keys) checkInts(column *columnar.Column, first int, ids []int32) {
	if len(k.index.slots) > slotsInCache && len(k.ints) > 0 {
		var sum int64
		for _, id := range ids {
			sum += k.ints[max(id, 0)]
		}
		k.warmed += uint64(sum)
	}
	for i, key := range column.Ints[first:][:len(ids)] {
		if id := ids[i]; id != Missing && k.ints[id] != key {
			ids[i] = idIn(k.index.slots[k.slotOfInt(key, k.hashes[first+i], k.stops[i])])
		}
	}
	for i := range min(len(ids), len(column.Nulls)-first) {
		if column.Nulls[first+i] {
			ids[i] = k.nullID
		}
	}
}

func (k *keys) checkEncoded(first int, ids []int32) {
	if len(k.index.slots) > slotsInCache {
		k.warmed += k.encoded.warm(ids)
	}
	for i, id := range ids {
		if key := k.probe(first + i); id != Missing && !bytes.Equal(k.encoded.get(id), key) {
			ids[i] = idIn(k.index.slots[k.slotOfEncoded(key, k.hashes[first+i], k.stops[i])])
		}
	}
}

// addMissing follows find, and gives each key that was missing the row that add returns. The index must have had room before find.
func (k *keys) addMissing(columns []*columnar.Column, first int, ids []int32, add func() int32) {
	for i, id := range ids {
		switch row := first + i; {
		case id != Missing:
		case !k.oneInt:
			ids[i] = k.internEncoded(k.probe(row), k.hashes[row], k.stops[i], add)
		case columns[0].IsNull(row):
			ids[i] = k.internNull(add)
		default:
			ids[i] = k.internInt(columns[0].Ints[row], k.hashes[row], k.stops[i], add)
		}
	}
}

// intern is find and addMissing for one spelt key.
func (k *keys) intern(key []byte, add func() int32) int32 {
	k.index.reserve(1)
	switch {
	case !k.oneInt:
		hash := k.hashBytes(key)
		return k.internEncoded(key, hash, k.index.home(hash), add)
	case len(key) != speltIntBytes:
		return k.internNull(add)
	}
	value, _ := ReadInt(key)
	hash := k.hashInt(value)
	return k.internInt(value, hash, k.index.home(hash), add)
}

func (k *keys) internNull(add func() int32) int32 {
	if k.nullID == Missing {
		k.nullID, k.hadNull = add(), true
		k.ints = extend(k.ints, int(k.nullID)+1)
	}
	return k.nullID
}

func (k *keys) internInt(key int64, hash, from uint32, add func() int32) int32 {
	slot := &k.index.slots[k.slotOfInt(key, hash, from)]
	if *slot == 0 {
		id := add()
		if int(id) == len(k.ints) {
			k.ints = append(reserve(k.ints, 1), 0)
		}
		k.ints[id], *slot = key, slotOf(hash, id)
		k.index.used++
	}
	return idIn(*slot)
}

func (k *keys) internEncoded(key []byte, hash, from uint32, add func() int32) int32 {
	slot := &k.index.slots[k.slotOfEncoded(key, hash, from)]
	if *slot == 0 {
		id := add()
		k.encoded.grow(int(id) + 1)
		k.encoded.set(id, key)
		*slot = slotOf(hash, id)
		k.index.used++
	}
	return idIn(*slot)
}

// slotOfInt returns the slot that has the key, or the empty one that would. At is its home, or a later slot with no such key before it.
func (k *keys) slotOfInt(key int64, hash, at uint32) uint32 {
	slots := k.index.slots
	for slots[at] != 0 && (uint32(slots[at]>>32) != hash || k.ints[uint32(slots[at])-1] != key) {
		at = (at + 1) & uint32(len(slots)-1)
	}
	return at
}

func (k *keys) slotOfEncoded(key []byte, hash, at uint32) uint32 {
	slots := k.index.slots
	for slots[at] != 0 && (hashIn(slots[at]) != hash || !bytes.Equal(k.encoded.get(idIn(slots[at])), key)) {
		at = (at + 1) & uint32(len(slots)-1)
	}
	return at
}

func (k *keys) warmRows(ids []int32) {
	if len(ids) == 1 || len(k.index.slots) <= slotsInCache {
		return
	}
	k.hashes = extend(k.hashes, len(ids))
	k.warmed = k.encoded.warm(ids)
	for row, id := range ids {
		if k.oneInt {
			k.hashes[row] = k.hashInt(k.ints[id])
		} else {
			k.hashes[row] = k.hashBytes(k.encoded.get(id))
		}
	}
	k.warmed += k.index.warm(k.hashes[:len(ids)])
}

// unlink stops a key from resolving to its row. The row can still be gathered.
func (k *keys) unlink(id int32) {
	switch {
	case !k.oneInt:
		k.index.remove(k.hashBytes(k.encoded.get(id)), id)
	case id == k.nullID:
		k.nullID = Missing
	default:
		k.index.remove(k.hashInt(k.ints[id]), id)
	}
}

func (k *keys) reset() {
	// An index that is far too large would cost more to clear than to grow again.
	if len(k.index.slots) > 16*(k.index.used+4096) {
		k.index = newIndex()
	} else if k.index.used > 0 {
		clear(k.index.slots)
	}
	k.index.used, k.ints, k.nullID = 0, k.ints[:0], Missing
	k.encoded.reset()
}

package keyed

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"math/rand/v2"
	"slices"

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
	encoded blobs

	// seed is random so that no input can be built to collide. Tests narrow
	// hashMask to force collisions.
	seed     uint64
	hashMask uint32

	hashes   []uint32
	probes   []byte
	ends     []int
	warmed   uint64
	single   columnar.Column
	singleID [1]int32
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

// resolve fills ids with each key's row. With add, a new key gets the row that
// add returns; without, it gets Missing.
func (k *keys) resolve(columns []*columnar.Column, ids []int32, add func() int32) {
	if add != nil {
		k.index.reserve(len(ids))
	}
	k.hashes = extend(k.hashes, len(ids))
	if k.oneInt {
		k.resolveInts(columns[0], ids, add)
	} else {
		k.resolveEncoded(columns, ids, add)
	}
}

func (k *keys) resolveInts(column *columnar.Column, ids []int32, add func() int32) {
	values, hashes := column.Ints[:len(ids)], k.hashes[:len(ids)]
	for row, key := range values {
		hashes[row] = k.hashInt(key)
	}
	k.warmed = k.index.warm(hashes) + k.warmInts(hashes)
	slots := k.index.slots
	for row, key := range values {
		if column.IsNull(row) {
			if k.nullID == Missing && add != nil {
				k.nullID = add()
				k.ints = extend(k.ints, int(k.nullID)+1)
			}
			ids[row] = k.nullID
			continue
		}
		hash := hashes[row]
		at := k.slotOfInt(key, hash)
		if slots[at] == 0 && add != nil {
			id := add()
			k.ints = extend(k.ints, int(id)+1)
			k.ints[id], slots[at] = key, slotOf(hash, id)
			k.index.used++
		}
		ids[row] = idIn(slots[at])
	}
}

// warmInts is index.warm for the keys that the home slots lead to.
func (k *keys) warmInts(hashes []uint32) (sum uint64) {
	if len(k.index.slots) <= slotsInCache || len(k.ints) == 0 {
		return 0
	}
	for _, hash := range hashes {
		sum += uint64(k.ints[max(idIn(k.index.slots[hash>>k.index.shift]), 0)])
	}
	return sum
}

// slotOfInt returns the slot that has the key, or the empty one that would.
func (k *keys) slotOfInt(key int64, hash uint32) uint32 {
	slots, at := k.index.slots, hash>>k.index.shift
	for slots[at] != 0 && (uint32(slots[at]>>32) != hash || k.ints[uint32(slots[at])-1] != key) {
		at = (at + 1) & uint32(len(slots)-1)
	}
	return at
}

func (k *keys) resolveEncoded(columns []*columnar.Column, ids []int32, add func() int32) {
	k.probes, k.ends = k.probes[:0], extend(k.ends, len(ids))
	if !k.spellInts(columns, len(ids)) {
		for row := range ids {
			k.probes = AppendKey(k.probes, columns, row)
			k.ends[row] = len(k.probes)
		}
	}
	start := 0
	for row, end := range k.ends[:len(ids)] {
		k.hashes[row], start = k.hashBytes(k.probes[start:end]), end
	}
	k.probeEncoded(ids, add)
}

// spellInts is AppendKey a column at a time, for keys of integers with no null, such as a window's.
func (k *keys) spellInts(columns []*columnar.Column, rows int) bool {
	if slices.ContainsFunc(columns, func(c *columnar.Column) bool { return len(c.Nulls) > 0 || c.HasClamped() || layoutOf(c.Type) != asInts }) {
		return false
	}
	width := speltIntBytes * len(columns)
	k.probes = slices.Grow(k.probes, rows*width)[:rows*width]
	for i, column := range columns {
		for row, value := range column.Ints[:rows] {
			spelt := k.probes[row*width+i*speltIntBytes:][:speltIntBytes]
			spelt[0] = 1
			binary.LittleEndian.PutUint64(spelt[1:], uint64(value))
		}
	}
	for row := range rows {
		k.ends[row] = (row + 1) * width
	}
	return true
}

func (k *keys) slotOfEncoded(key []byte, hash uint32) uint32 {
	slots, at := k.index.slots, hash>>k.index.shift
	for slots[at] != 0 && (hashIn(slots[at]) != hash || !bytes.Equal(k.encoded.get(idIn(slots[at])), key)) {
		at = (at + 1) & uint32(len(slots)-1)
	}
	return at
}

// probeEncoded resolves the keys that are ready in probes, ends and hashes.
func (k *keys) probeEncoded(ids []int32, add func() int32) {
	hashes := k.hashes[:len(ids)]
	k.warmed = k.index.warm(hashes)
	slots := k.index.slots
	start := 0
	for row, hash := range hashes {
		key := k.probes[start:k.ends[row]]
		start = k.ends[row]
		at := k.slotOfEncoded(key, hash)
		if slots[at] == 0 && add != nil {
			id := add()
			k.encoded.grow(int(id) + 1)
			k.encoded.set(id, key)
			slots[at] = slotOf(hash, id)
			k.index.used++
		}
		ids[row] = idIn(slots[at])
	}
}

func (k *keys) warmRows(ids []int32) {
	if k.oneInt || len(ids) == 1 {
		return
	}
	k.hashes = extend(k.hashes, len(ids))
	for row, id := range ids {
		k.hashes[row] = k.hashBytes(k.encoded.get(id))
	}
	k.warmed = k.index.warm(k.hashes[:len(ids)])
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

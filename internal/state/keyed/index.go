package keyed

// index is an open-addressing hash table of row ids. A slot holds a 32-bit
// hash above the row id plus one, so it grows without reading a key, and zero
// is an empty slot.
type index struct {
	slots []uint64
	shift uint8 // a hash's home slot is hash >> shift
	used  int
}

const (
	firstIndexBits = 4
	slotsInCache   = 1 << 15
	slotsInPage    = 4096 / 8
)

func newIndex() index {
	return index{slots: make([]uint64, 1<<firstIndexBits), shift: 32 - firstIndexBits}
}

func slotOf(hash uint32, id int32) uint64 { return uint64(hash)<<32 | uint64(id+1) }
func hashIn(slot uint64) uint32           { return uint32(slot >> 32) }
func idIn(slot uint64) int32              { return int32(uint32(slot)) - 1 }

func (x *index) home(hash uint32) uint32 { return hash >> x.shift }

// lacksRoom reports that so many more ids would leave less than a quarter of the slots empty.
func (x *index) lacksRoom(more int) bool { return (x.used+more)*4 > len(x.slots)*3 }

// reserve makes room for more ids. It leaves the old slots as they are.
func (x *index) reserve(more int) {
	if !x.lacksRoom(more) {
		return
	}
	size, shift := len(x.slots), x.shift
	for (x.used+more)*4 > size*3 {
		size, shift = size*2, shift-1
	}
	slots, mask := make([]uint64, size), uint32(size-1)
	// A fresh page that is read before it is written faults twice.
	for at := 0; at < size; at += slotsInPage {
		slots[at] = 0
	}
	for _, slot := range x.slots {
		if slot == 0 {
			continue
		}
		at := hashIn(slot) >> shift
		for slots[at] != 0 {
			at = (at + 1) & mask
		}
		slots[at] = slot
	}
	x.slots, x.shift = slots, shift
}

// warm reads the home slot of every hash. The loads do not depend on each
// other, so their cache misses overlap; probing would take them one by one.
// The caller keeps the result so that the loop is not optimised away.
func (x *index) warm(hashes []uint32) (sum uint64) {
	if len(x.slots) <= slotsInCache {
		return 0
	}
	for _, hash := range hashes {
		sum += x.slots[hash>>x.shift]
	}
	return sum
}

// guess sets ids[i] to the first row that has hash i, or to Missing, and stops[i] to the slot that says so.
// It reads no key, so that their cache misses can overlap too.
func (x *index) guess(hashes, stops []uint32, ids []int32) {
	slots, shift, mask := x.slots, x.shift&31, uint32(len(x.slots)-1)
	for row, hash := range hashes {
		at := hash >> shift
		for slots[at] != 0 && hashIn(slots[at]) != hash {
			at = (at + 1) & mask
		}
		ids[row], stops[row] = idIn(slots[at]), at
	}
}

// remove takes an id out and closes the gap, so that no probe meets a stale slot.
func (x *index) remove(hash uint32, id int32) {
	mask := uint32(len(x.slots) - 1)
	gap := hash >> x.shift
	for x.slots[gap] != slotOf(hash, id) {
		gap = (gap + 1) & mask
	}
	for at := (gap + 1) & mask; x.slots[at] != 0; at = (at + 1) & mask {
		home := hashIn(x.slots[at]) >> x.shift
		if (at-home)&mask >= (at-gap)&mask {
			x.slots[gap], gap = x.slots[at], at
		}
	}
	x.slots[gap] = 0
	x.used--
}

package keyed

import "unsafe"

// extend lengthens a slice to at least n, with zeros.
func extend[T any](s []T, n int) []T {
	if n <= len(s) {
		return s
	}
	return append(reserve(s, n-len(s)), make([]T, n-len(s))...)
}

// reserve doubles a slice that lacks room, or adds half once it is so large that the waste would matter
// more than the copying. Append would add only a quarter, and would touch every page of the spare room.
func reserve[T any](s []T, more int) []T {
	const doublesUpTo = 8 << 20
	if len(s)+more <= cap(s) {
		return s
	}
	spare := len(s)
	if uintptr(len(s))*unsafe.Sizeof(*new(T)) >= doublesUpTo {
		spare /= 2
	}
	return append(make([]T, 0, len(s)+max(more, spare, 8)), s...)
}

// growIndex makes room for more keys, before a shared table's lock is taken to add them. The index is copied
// while readers go on with the old one, which nothing changes meanwhile, and they wait only while the two are swapped.
func (t *Table) growIndex(keys int) {
	if t.keys.index.lacksRoom(keys) {
		grown := t.keys.index
		grown.reserve(keys)
		t.committed.acquire()
		defer t.committed.release()
		t.keys.index = grown
	}
}

// makeRoom is growIndex for the rest of a shared table.
func (t *Table) makeRoom(keys int) {
	c := t.committed
	if c == nil {
		return
	}
	// A batch may repeat its new keys, and a small table is better off copied under the lock than given room for them all.
	if len(t.flags) < keys {
		return
	}
	rows := len(t.flags) + max(0, keys-len(t.free))
	t.changes = reserve(t.changes, keys)
	reserveShared(c, &t.flags, rows)
	reserveShared(c, &t.keys.ints, rows)
	reserveShared(c, &c.open.places, rows)
	reserveShared(c, &c.sealed.places, rows)
	for _, cells := range t.Values {
		reserveShared(c, &cells.Valid, rows)
		reserveShared(c, &cells.Ints, rows)
		reserveShared(c, &cells.Floats, rows)
		reserveShared(c, &cells.Decimals, rows)
		reserveShared(c, &cells.follows, rows)
	}
}

// reserveShared makes room for so many rows in all, unless the slice is not in use.
func reserveShared[T any](c *Committed, s *[]T, rows int) {
	if len(*s) > 0 && cap(*s) < rows {
		grown := reserve(*s, rows-len(*s))
		c.lock.Lock()
		defer c.lock.Unlock()
		*s = grown
	}
}

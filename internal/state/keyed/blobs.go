package keyed

import (
	"sync"
	"unsafe"
)

// blobs holds one byte string per row in a single arena, so that the garbage
// collector has no pointer to follow.
type blobs struct {
	starts  []int64
	lengths []uint32
	arena   []byte
	garbage int
	// guard, in a shared table's cells, keeps a reader of one row from the moves that writing another can cause.
	guard *sync.Mutex
}

func (b *blobs) acquire() {
	if b.guard != nil {
		b.guard.Lock()
	}
}

func (b *blobs) release() {
	if b.guard != nil {
		b.guard.Unlock()
	}
}

func (b *blobs) grow(rows int) {
	b.starts, b.lengths = extend(b.starts, rows), extend(b.lengths, rows)
}

func (b *blobs) bytes() int { return 12*len(b.starts) + len(b.arena) }

func (b *blobs) get(id int32) []byte {
	start := b.starts[id]
	end := start + int64(b.lengths[id])
	return b.arena[start:end:end]
}

func (b *blobs) set(id int32, value []byte) {
	b.acquire()
	defer b.release()
	old := b.get(id)
	b.lengths[id] = uint32(len(value))
	if len(value) <= len(old) {
		b.garbage += len(old) - copy(old, value)
	} else {
		b.garbage += len(old)
		b.starts[id] = int64(len(b.arena))
		b.arena = append(reserve(b.arena, len(value)), value...)
	}
	// Compacting visits every row and live byte, so the garbage must outweigh both.
	if b.garbage > len(b.arena)/2+len(b.starts)+4096 {
		b.compact()
	}
}

func (b *blobs) compact() {
	arena := make([]byte, 0, len(b.arena)-b.garbage/2)
	for id := range b.starts {
		value := b.get(int32(id))
		b.starts[id] = int64(len(arena))
		arena = append(arena, value...)
	}
	b.arena, b.garbage = arena, 0
}

func (b *blobs) reset() {
	*b = blobs{starts: b.starts[:0], lengths: b.lengths[:0], arena: b.arena[:0]}
}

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

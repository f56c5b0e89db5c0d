package keyed

import (
	"sync"
	"unsafe"
)

// blobs holds one byte string per row in large pages, so that the garbage collector
// has few pointers to follow and growing copies no value.
type blobs struct {
	spans []span
	// Values are added to the last page. Those beyond the slice's length are spares that reset left.
	pages [][]byte
	// used counts the bytes in the pages, and garbage those of them that no row has.
	used, garbage int
	// guard, in a shared table's cells, keeps a reader of one row from the moves that writing another can cause.
	guard *sync.Mutex
}

// span is where a value is. One of no length is in no page.
type span struct{ page, start, length uint32 }

// A new page is as large as all before it, within these bounds, or as the value that needs it.
const (
	leastPageBytes = 64
	mostPageBytes  = 256 << 10
)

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

func (b *blobs) grow(rows int) { b.spans = extend(b.spans, rows) }

func (b *blobs) bytes() int { return 12*len(b.spans) + b.used }

func (b *blobs) get(id int32) []byte {
	s := b.spans[id]
	if s.length == 0 {
		return nil
	}
	end := s.start + s.length
	return b.pages[s.page][s.start:end:end]
}

func (b *blobs) set(id int32, value []byte) {
	b.acquire()
	defer b.release()
	if old := b.get(id); len(value) <= len(old) {
		b.garbage += len(old) - copy(old, value)
		b.spans[id].length = uint32(len(value))
	} else {
		b.garbage += len(old)
		b.spans[id] = b.add(value)
	}
	// Compacting visits every row and live byte, so the garbage must outweigh both.
	if b.garbage > b.used/2+len(b.spans)+4096 {
		b.compact()
	}
}

// getSparse and setSparse are for blobs that grow only when a row has something to hold.
func (b *blobs) getSparse(id int32) []byte {
	if int(id) >= len(b.spans) {
		return nil
	}
	return b.get(id)
}

func (b *blobs) setSparse(id int32, value []byte) {
	if int(id) >= len(b.spans) {
		if len(value) == 0 {
			return
		}
		b.acquire()
		b.grow(int(id) + 1)
		b.release()
	}
	b.set(id, value)
}

func (b *blobs) add(value []byte) span {
	last := len(b.pages) - 1
	if last < 0 || len(value) > cap(b.pages[last])-len(b.pages[last]) {
		last++
		b.pages = reserve(b.pages, 1)[:last+1]
		if b.pages[last] = b.pages[last][:0]; cap(b.pages[last]) < len(value) {
			// Room for a whole number of such values, so that large ones leave no large gaps.
			size := min(max(b.used, leastPageBytes), mostPageBytes)
			b.pages[last] = make([]byte, 0, (size+len(value)-1)/len(value)*len(value))
		}
	}
	start := len(b.pages[last])
	b.pages[last] = append(b.pages[last], value...)
	b.used += len(value)
	return span{uint32(last), uint32(start), uint32(len(value))}
}

func (b *blobs) compact() {
	fresh := blobs{pages: [][]byte{make([]byte, 0, min(b.used-b.garbage/2, mostPageBytes))}}
	for id := range b.spans {
		if value := b.get(int32(id)); len(value) > 0 {
			b.spans[id] = fresh.add(value)
		}
	}
	b.pages, b.used, b.garbage = fresh.pages, fresh.used, 0
}

func (b *blobs) reset() { *b = blobs{spans: b.spans[:0], pages: b.pages[:0]} }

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

package keyed

import "sync"

// blobs holds one byte string per row in large pages, so that the garbage collector
// has few pointers to follow and growing copies no value.
type blobs struct {
	spans spans
	// Values are added to the last page. Those beyond the slice's length are spares that reset left.
	pages [][]byte
	// used counts the bytes in the pages, and garbage those of them that no row has.
	used, garbage int
	// longest is no less than the length of any value.
	longest int
	// guard, in a shared table's cells, keeps a reader of one row from the moves that writing another can cause.
	guard *sync.Mutex
}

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

func (b *blobs) grow(rows int) { b.spans.grow(rows) }

func (b *blobs) bytes() int { return 12*b.spans.len + b.used }

// mostIn bounds the bytes of so many rows.
func (b *blobs) mostIn(rows int) int { return min(b.used, rows*b.longest) }

func (b *blobs) get(id int32) []byte {
	s := b.spans.at(id)
	if s.length == 0 {
		return nil
	}
	end := s.start + s.length
	return b.pages[s.page][s.start:end:end]
}

func (b *blobs) set(id int32, value []byte) {
	b.acquire()
	defer b.release()
	s := b.spans.at(id)
	if b.garbage += int(s.length); len(value) > int(s.length) {
		*s = b.add(value)
	} else if s.length = uint32(len(value)); len(value) > 0 {
		b.garbage -= copy(b.pages[s.page][s.start:], value)
	}
	// Compacting visits every row and live byte, so the garbage must outweigh both.
	if b.garbage > b.used/2+b.spans.len+4096 {
		b.compact()
	}
}

// warm is index.warm for the values of some rows, which may be Missing.
func (b *blobs) warm(ids []int32) (sum uint64) {
	if b.spans.len == 0 {
		return 0
	}
	for _, id := range ids {
		sum += uint64(b.spans.at(max(id, 0)).length)
	}
	for _, id := range ids {
		if s := b.spans.at(max(id, 0)); s.length > 0 {
			sum += uint64(b.pages[s.page][s.start])
		}
	}
	return sum
}

// getSparse and setSparse are for blobs that grow only when a row has something to hold.
func (b *blobs) getSparse(id int32) []byte {
	if int(id) >= b.spans.len {
		return nil
	}
	return b.get(id)
}

func (b *blobs) setSparse(id int32, value []byte) {
	if int(id) >= b.spans.len {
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
	b.used, b.longest = b.used+len(value), max(b.longest, len(value))
	return span{uint32(last), uint32(start), uint32(len(value))}
}

func (b *blobs) compact() {
	fresh := blobs{pages: [][]byte{make([]byte, 0, min(b.used-b.garbage/2, mostPageBytes))}}
	for id := range int32(b.spans.len) {
		if value := b.get(id); len(value) > 0 {
			*b.spans.at(id) = fresh.add(value)
		}
	}
	b.pages, b.used, b.garbage = fresh.pages, fresh.used, 0
}

func (b *blobs) reset() { *b = blobs{spans: spans{pages: b.spans.pages}, pages: b.pages[:0]} }

// span is where a value is. One of no length is in no page.
type span struct{ page, start, length uint32 }

// spans has a span for each row, in pages of their own. Only the first grows by copying, so that a small table stays small.
type spans struct {
	pages [][]span
	len   int
}

const spansInPage = 1 << 12

func (s *spans) at(id int32) *span { return &s.pages[uint32(id)/spansInPage][uint32(id)%spansInPage] }

func (s *spans) grow(rows int) {
	for s.len < rows {
		page, had := s.len/spansInPage, s.len%spansInPage
		if page == len(s.pages) {
			s.pages = append(s.pages, make([]span, 0, min(s.len, spansInPage)))
		}
		s.pages[page] = extend(s.pages[page][:had], min(had+rows-s.len, spansInPage))
		s.len += len(s.pages[page]) - had
	}
}

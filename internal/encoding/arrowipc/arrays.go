package arrowipc

import (
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/varve-stream/varve/internal/encoding/cell"
)

// array is one field's part of a message. Its buffers are checked when it is first opened.
type array struct {
	rows, nulls int
	first, end  int // Its buffers in reader.buffers.
	codec       int
	opened      bool
}

// locator deals a record batch's nodes and buffers out to its fields.
type locator struct {
	nodes, buffers, variadic, body []byte
	version, codec                 int
	// unclaimed is what is left of the body. Buffers that overlap could multiply the work without limit.
	unclaimed int
}

// locate adds the arrays of a record batch, and returns its rows.
func (r *reader) locate(m message, batch table, fields []*field) int {
	l := locator{body: m.body, unclaimed: len(m.body), version: m.version, codec: codecOf(batch.table(3))}
	l.nodes, _ = batch.vector(1, 16)
	l.buffers, _ = batch.vector(2, 16)
	l.variadic, _ = batch.vector(4, 8)
	rows := checkedRows(batch.number(0, 8, 0))
	for _, f := range fields {
		first := len(r.arrays)
		r.locateField(&l, f)
		if r.arrays[first].rows != rows {
			refuse("column %.100q has %d rows in a batch of %d", f.name, r.arrays[first].rows, rows)
		}
	}
	if len(l.nodes)+len(l.buffers)+len(l.variadic) > 0 {
		refuse("a batch has more arrays or buffers than its schema")
	}
	return rows
}

// checkedRows keeps counts so small that no product of two overflows.
func checkedRows(rows int) int {
	if rows < 0 {
		refuse("a batch has a negative length")
	} else if rows > math.MaxInt32 {
		check(cell.ErrTooMany)
	}
	return rows
}

func pop(numbers *[]byte) int {
	if len(*numbers) < 8 {
		refuse("a batch has fewer arrays or buffers than its schema")
	}
	first := signed((*numbers)[:8])
	*numbers = (*numbers)[8:]
	return first
}

func (l *locator) buffer() []byte {
	start, size := pop(&l.buffers), pop(&l.buffers)
	if size == 0 {
		return nil
	}
	if start < 0 || size < 0 || size > len(l.body)-start {
		refuse("a buffer of %d bytes at %d is longer than the stream allows", size, start)
	}
	l.unclaimed -= size
	if l.unclaimed < 0 {
		refuse("a batch's buffers overlap")
	}
	return l.body[start : start+size : start+size]
}

func (r *reader) locateField(l *locator, f *field) {
	a := array{rows: checkedRows(pop(&l.nodes)), nulls: pop(&l.nodes), first: len(r.buffers), codec: l.codec}
	if f.kind == kindUnion && l.version == version4 { // Unions had nulls of their own then.
		l.buffer()
	}
	count := layouts[f.kind].buffers
	if f.dense {
		count++
	}
	for range count {
		r.buffers = append(r.buffers, l.buffer())
	}
	if f.kind == kindBinaryView || f.kind == kindUTF8View {
		for range pop(&l.variadic) {
			r.buffers = append(r.buffers, l.buffer())
		}
	}
	a.end = len(r.buffers)
	r.arrays = append(r.arrays, a)
	for _, child := range f.children {
		r.locateField(l, child)
	}
}

// open returns an array's buffers, which are long enough for its rows, with offsets that are in order.
func (r *reader) open(f *field, a *array) [][]byte {
	buffers := r.buffers[a.first:a.end]
	if !a.opened {
		if a.codec != uncompressed {
			for i, buffer := range buffers {
				buffers[i] = r.inflater.inflate(buffer, a.codec, r.limits.bytes)
			}
		}
		validate(f, a, buffers)
		a.opened = true
	}
	return buffers
}

func validate(f *field, a *array, buffers [][]byte) {
	need := func(buffer, size int) {
		if len(buffers[buffer]) < size {
			refuse("a buffer has %d bytes, but its %d rows need %d", len(buffers[buffer]), a.rows, size)
		}
		buffers[buffer] = buffers[buffer][:size:size]
	}
	switch {
	case f.kind == kindUnion || f.kind == kindRunEnd:
		if a.nulls != 0 {
			refuse("a %s has nulls of its own", f)
		}
	case a.nulls != 0 || len(buffers[0]) > 0:
		need(0, (a.rows+7)/8)
		marked := a.rows
		for _, eight := range buffers[0][:a.rows/8] {
			marked -= bits.OnesCount8(eight)
		}
		for row := a.rows &^ 7; row < a.rows; row++ {
			if bitutil.BitIsSet(buffers[0], row) {
				marked--
			}
		}
		if a.nulls != marked && a.nulls != uncounted {
			refuse("it counts %d nulls, but marks %d", a.nulls, marked)
		}
		a.nulls = marked
	}
	switch {
	case f.kind == kindStruct || f.kind == kindFixedList || f.kind == kindRunEnd:
	case f.kind == kindUnion:
		need(0, a.rows)
		if f.dense {
			need(1, 4*a.rows)
		}
	case f.kind == kindBool:
		need(1, (a.rows+7)/8)
	case f.hasOffsets():
		need(1, (a.rows+1)*f.width)
		offsets := buffers[1]
		sorted := f.width == 4 && isSorted(cast[int32](offsets)) || f.width == 8 && slices.IsSorted(cast[int64](offsets))
		if !sorted || f.integer(offsets, 0) < 0 {
			refuse("its offsets are out of order")
		}
		if len(f.children) == 0 {
			need(2, f.integer(offsets, a.rows))
		}
	default:
		need(1, a.rows*f.width)
		if f.kind == kindListView || f.kind == kindLargeListView {
			need(2, a.rows*f.width)
		}
	}
}

// uncounted is the null count of a writer that has not counted.
const uncounted = -1

func isSorted(offsets []int32) bool {
	var signs, previous int32
	for _, offset := range offsets {
		signs |= offset | (offset - previous)
		previous = offset
	}
	return signs >= 0
}

// integer returns one of the field's values, offsets or indexes. A uint64 comes as its bits.
func (f *field) integer(buffer []byte, row int) int {
	value := signed(buffer[row*f.width:][:f.width])
	if f.unsigned && f.width < 8 {
		value &= 1<<(8*f.width) - 1
	}
	return value
}

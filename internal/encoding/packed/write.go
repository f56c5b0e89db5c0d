package packed

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/columnar"
)

// writer has the scratch space of one call of Append.
type writer struct {
	dst    []byte
	ints   []int64
	floats []byte
}

var writers = sync.Pool{New: func() any { return new(writer) }}

// Append writes a batch to the end of dst.
func Append(dst []byte, b *columnar.Batch) []byte {
	w := writers.Get().(*writer)
	defer writers.Put(w)
	w.dst = appendSchema(binary.AppendUvarint(dst, uint64(b.Rows)), b.Schema)
	for i, c := range b.Columns {
		back := repeats(c, b.Columns[:i])
		if w.dst = append(w.dst, back); back == 0 {
			w.column(c)
		}
	}
	dst, w.dst = w.dst, nil
	return dst
}

func appendSchema(dst []byte, schema columnar.Schema) []byte {
	dst = binary.AppendUvarint(dst, uint64(len(schema)))
	for _, f := range schema {
		dst = append(binary.AppendUvarint(dst, uint64(len(f.Name))), f.Name...)
		dst = append(dst, byte(slices.Index(storedKinds, f.Type.Kind)))
		dst = appendSchema(binary.AppendVarint(binary.AppendVarint(dst, int64(f.Type.Precision)), int64(f.Type.Scale)), f.Type.Fields)
	}
	return dst
}

// repeats returns how far back a column of bytes has its twin, or 0. Each first and last of a group tends to have the same order key.
func repeats(c *columnar.Column, before []*columnar.Column) byte {
	const farthest = 16
	for back := 1; back <= min(len(before), farthest) && isBytes(c.Type.Kind); back++ {
		other := before[len(before)-back]
		if other.Type.Kind == c.Type.Kind && bytes.Equal(other.Data, c.Data) && slices.Equal(other.Offsets, c.Offsets) && slices.Equal(other.Nulls, c.Nulls) {
			return byte(back)
		}
	}
	return 0
}

func (w *writer) column(c *columnar.Column) {
	var flags byte
	if len(c.Nulls) > 0 {
		flags |= hasNulls
	}
	if c.Type.Kind == columnar.Timestamp && c.HasClamped() {
		flags |= hasFarTimes
	}
	w.dst = append(w.dst, flags)
	rows := c.Len()
	if flags&hasNulls != 0 {
		nulls := w.scratch(rows)
		for row := range nulls {
			if nulls[row] = 0; c.IsNull(row) {
				nulls[row] = 1
			}
		}
		w.dst = appendInts(w.dst, nulls)
	}
	switch kind := c.Type.Kind; {
	case flags&hasFarTimes != 0:
		w.derived(rows, func(row int) int64 { return c.Time(row).Unix() })
		w.derived(rows, func(row int) int64 { return int64(c.Time(row).Nanosecond()) })
	case kind == columnar.Timestamp:
		w.times(w.filled(c))
	case kind == columnar.Float64:
		w.floats = w.floats[:0]
		for _, value := range c.Floats {
			w.floats = binary.LittleEndian.AppendUint64(w.floats, math.Float64bits(value))
		}
		w.compressed(w.floats)
	case kind == columnar.Decimal:
		w.derived(rows, func(row int) int64 { return c.Decimals[row].HighBits() })
		w.derived(rows, func(row int) int64 { return int64(c.Decimals[row].LowBits()) })
	case isBytes(kind):
		w.lengths(c.Offsets)
		w.compressed(c.Data[c.Offsets[0]:c.Offsets[rows]])
	case kind == columnar.List:
		w.lengths(c.Offsets)
	case kind != columnar.Struct:
		w.dst = appendInts(w.dst, w.filled(c))
	}
	for _, child := range c.Children {
		w.column(child)
	}
}

func (w *writer) scratch(count int) []int64 {
	w.ints = slices.Grow(w.ints[:0], count)
	return w.ints[:count]
}

func (w *writer) derived(rows int, of func(row int) int64) {
	values := w.scratch(rows)
	for row := range values {
		values[row] = of(row)
	}
	w.dst = appendInts(w.dst, values)
}

func (w *writer) lengths(offsets []int32) {
	lengths := w.scratch(len(offsets) - 1)
	for row := range lengths {
		lengths[row] = int64(offsets[row+1] - offsets[row])
	}
	w.dst = appendInts(w.dst, lengths)
}

// filled returns a column's integers with a neighbour in the place of each null, whose zero would widen its block.
func (w *writer) filled(c *columnar.Column) []int64 {
	if len(c.Nulls) == 0 {
		return c.Ints
	}
	values := w.scratch(len(c.Ints))
	var last int64
	for row, value := range c.Ints {
		if !c.IsNull(row) {
			last = value
		}
		values[row] = last
	}
	return values
}

// times are written as multiples of what divides them all, since most are whole milliseconds, and a window's bounds more than that.
func (w *writer) times(nanos []int64) {
	var step, last int64
	for i := 0; i < len(nanos) && step != 1; i++ {
		if nanos[i] != last {
			last, step = nanos[i], commonFactor(nanos[i], step)
		}
	}
	step = max(step, 1)
	steps := w.scratch(len(nanos)) // it may be nanos itself
	for row, value := range nanos {
		steps[row] = value / step
	}
	w.dst = appendInts(binary.AppendVarint(w.dst, step), steps)
}

// commonFactor is the greatest, but 1 where that would be 2^63.
func commonFactor(a, b int64) int64 {
	for b != 0 {
		a, b = b, a%b
	}
	return max(a, -a, 1)
}

// withRoom doubles a slice that lacks room. Growing by append's quarters would leave four times its size behind.
func withRoom(dst []byte, more int) []byte {
	if cap(dst)-len(dst) >= more {
		return dst
	}
	return append(make([]byte, 0, 2*len(dst)+more), dst...)
}

func (w *writer) compressed(data []byte) {
	for piece := range slices.Chunk(data, pieceBytes) {
		w.dst = withRoom(w.dst, 4+s2.MaxEncodedLen(len(piece)))
		size := len(s2.EncodeSnappy(w.dst[len(w.dst)+4:cap(w.dst)], piece))
		w.dst = binary.BigEndian.AppendUint32(w.dst, uint32(size))
		w.dst = w.dst[:len(w.dst)+size]
	}
}

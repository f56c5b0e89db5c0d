package packed

import (
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/columnar"
)

// maxDepth is far beyond that of any type that a job can have.
const maxDepth = 256

// Reader reads batches into memory that it reuses. Its zero value is ready.
//
// It trusts no length, and allocates no more than its bytes could hold. After a failure it stays put, and what its methods return means nothing.
type Reader struct {
	rest   []byte
	failed bool
	// padded holds a block of integers, with room to read a word at its end.
	padded   [8*blockInts + 8]byte
	integers arena[int64]
	bytes    arena[byte]
}

// arena hands out parts of one slice, which hold whatever they last did.
type arena[T any] struct {
	all  []T
	used int
}

func (a *arena[T]) take(n int) []T {
	if a.used += n; a.used > len(a.all) {
		return make([]T, n)
	}
	return a.all[a.used-n : a.used : a.used]
}

// reset makes room for as much as was last taken.
func (a *arena[T]) reset() {
	if a.used > len(a.all) {
		a.all = make([]T, a.used+a.used/8)
	}
	a.used = 0
}

// Read returns the batch that fills data, which is valid until the next call. Columns of bytes that are equal may be one.
func (r *Reader) Read(data []byte) (*columnar.Batch, error) {
	r.rest, r.failed = data, false
	defer func() { r.rest = nil }()
	r.integers.reset()
	r.bytes.reset()
	b := &columnar.Batch{Rows: r.count(), Schema: r.schema(0)}
	for i := 0; i < len(b.Schema) && !r.failed; i++ {
		t, back := b.Schema[i].Type, int(r.byte())
		if back == 0 {
			b.Columns = append(b.Columns, r.column(t, b.Rows))
		} else if r.require(back <= i && isBytes(t.Kind) && b.Schema[i-back].Type.Kind == t.Kind) {
			b.Columns = append(b.Columns, b.Columns[i-back])
		}
	}
	if r.failed || len(r.rest) > 0 {
		return nil, fmt.Errorf("its rows are malformed at byte %d", len(data)-len(r.rest))
	}
	return b, nil
}

// require reports whether nothing has failed so far.
func (r *Reader) require(ok bool) bool {
	r.failed = r.failed || !ok
	return !r.failed
}

func (r *Reader) take(n int) (taken []byte) {
	if r.require(0 <= n && n <= len(r.rest)) {
		taken, r.rest = r.rest[:n], r.rest[n:]
	}
	return taken
}

func (r *Reader) byte() byte {
	if taken := r.take(1); taken != nil {
		return taken[0]
	}
	return 0
}

func (r *Reader) signed() int64 {
	n, width := binary.Varint(r.rest)
	r.require(width > 0)
	r.take(width)
	return n
}

func (r *Reader) count() int {
	n, width := binary.Uvarint(r.rest)
	if !r.require(width > 0 && n <= math.MaxInt32) {
		return 0
	}
	r.take(width)
	return int(n)
}

func (r *Reader) schema(depth int) (schema columnar.Schema) {
	for fields := r.count(); fields > 0 && r.require(depth < maxDepth); fields-- {
		name, kind := string(r.take(r.count())), int(r.byte())
		if !r.require(kind < len(storedKinds)) {
			break
		}
		t := columnar.Type{Kind: storedKinds[kind], Precision: int(r.signed()), Scale: int(r.signed()), Fields: r.schema(depth + 1)}
		switch t.Kind {
		case columnar.List:
			r.require(len(t.Fields) == 1 && (!t.IsMap() || len(t.Fields[0].Type.Fields) == 2))
		case columnar.Struct:
			r.require(len(t.Fields) > 0)
		default:
			r.require(len(t.Fields) == 0)
		}
		schema = append(schema, columnar.Field{Name: name, Type: t})
	}
	return schema
}

func (r *Reader) column(t columnar.Type, rows int) *columnar.Column {
	c, flags := &columnar.Column{Type: t}, r.byte()
	r.require(flags&^hasNulls == 0 || flags&^hasNulls == hasFarTimes && t.Kind == columnar.Timestamp)
	if flags&hasNulls != 0 {
		nulls := r.ints(rows)
		for len(nulls) > 0 && nulls[len(nulls)-1] == 0 {
			nulls = nulls[:len(nulls)-1]
		}
		c.Nulls = make([]bool, len(nulls))
		for row, null := range nulls {
			c.Nulls[row] = null != 0
		}
	}
	switch {
	case flags&hasFarTimes != 0:
		seconds, nanos := r.ints(rows), r.ints(rows)
		for row := range nanos {
			c.AppendTime(time.Unix(seconds[row], nanos[row]))
		}
	case t.Kind == columnar.Timestamp:
		step := r.signed()
		c.Ints = r.ints(rows)
		for row := range c.Ints {
			c.Ints[row] *= step
		}
	case t.Kind == columnar.Float64:
		data := r.compressed(8 * rows)
		c.Floats = make([]float64, len(data)/8)
		for row := range c.Floats {
			c.Floats[row] = math.Float64frombits(binary.LittleEndian.Uint64(data[8*row:]))
		}
	case t.Kind == columnar.Decimal:
		high, low := r.ints(rows), r.ints(rows)
		c.Decimals = make([]decimal128.Num, len(low))
		for row := range low {
			c.Decimals[row] = decimal128.New(high[row], uint64(low[row]))
		}
	case isBytes(t.Kind):
		c.Offsets = r.offsets(rows)
		c.Data = r.compressed(int(c.Offsets[len(c.Offsets)-1]))
	case t.Kind == columnar.List:
		c.Offsets = r.offsets(rows)
		rows = int(c.Offsets[len(c.Offsets)-1])
	case t.Kind != columnar.Struct:
		c.Ints = r.ints(rows)
	}
	for row := range min(len(c.Nulls), len(c.Ints)) {
		if c.Nulls[row] {
			c.Ints[row] = 0
		}
	}
	for _, f := range t.Fields {
		c.Children = append(c.Children, r.column(f.Type, rows))
	}
	return c
}

func (r *Reader) offsets(rows int) []int32 {
	lengths := r.ints(rows)
	offsets, sound := make([]int32, len(lengths)+1), true
	for row, length := range lengths {
		sound = sound && 0 <= length && length <= int64(math.MaxInt32-offsets[row])
		offsets[row+1] = offsets[row] + int32(length)
	}
	r.require(sound)
	return offsets
}

func (r *Reader) compressed(size int) []byte {
	const mostExpansion = 32 // Snappy's is 64 bytes for 3
	if !r.require(size >= 0 && size/mostExpansion <= len(r.rest)) {
		return nil
	}
	data := r.bytes.take(size)
	for piece := range slices.Chunk(data, pieceBytes) {
		length := r.take(4)
		if r.failed {
			return nil
		}
		block := r.take(int(binary.BigEndian.Uint32(length)))
		if n, err := s2.DecodedLen(block); r.require(err == nil && n == len(piece)) {
			_, err = s2.Decode(piece, block)
			r.require(err == nil)
		}
	}
	return data
}

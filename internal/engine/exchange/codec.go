package exchange

import (
	"fmt"
	"slices"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Codec turns rows into a message's body, a compressed Arrow stream, and back. Each result is valid until the next call.
type Codec struct {
	arrow, packed []byte
	places        *columnar.Batch
}

// NewCodec returns one with empty buffers.
func NewCodec() *Codec { return &Codec{places: columnar.NewBatch(placeSchema)} }

// Encode spells the rows and their places.
func (c *Codec) Encode(batch *op.Batch) (_ []byte, err error) {
	if c.arrow, err = arrowipc.AppendStored(c.arrow[:0], withPlaces(withDeleted(batch), c.places)); err != nil {
		return nil, err
	}
	c.packed = s2.EncodeSnappy(c.packed[:cap(c.packed)], c.arrow)
	return c.packed, nil
}

// maxExpansion is more than Snappy can reach, which is 64 bytes from 3.
const maxExpansion = 32

// Decode returns the rows, with any places as further columns.
func (c *Codec) Decode(body []byte) (_ *columnar.Batch, err error) {
	if size, _ := s2.DecodedLen(body); size > maxExpansion*len(body) { // Decode reports a faulty length
		return nil, fmt.Errorf("%w: %d compressed bytes claim to hold %d", frame.ErrCorrupt, len(body), size)
	}
	if c.arrow, err = s2.Decode(c.arrow[:cap(c.arrow)], body); err != nil {
		return nil, fmt.Errorf("decompressing: %w", err)
	}
	return arrowipc.Read(c.arrow)
}

// removedField marks the removals among updates. It is absent if there are none.
var removedField = columnar.Field{Name: "__removed", Type: columnar.Type{Kind: columnar.Bool}}

func withDeleted(from *op.Batch) *op.Batch {
	if !slices.Contains(from.Deleted, true) {
		return from
	}
	removed := &columnar.Column{Type: removedField.Type, Ints: make([]int64, from.Rows)}
	for row, isDeleted := range from.Deleted {
		removed.Ints[row] = int64(flag(isDeleted, 1))
	}
	wider := *from
	wider.Schema, wider.Columns = append(slices.Clip(from.Schema), removedField), append(slices.Clip(from.Columns), removed)
	return &wider
}

// AppendDeletedIn reads which of the updates from start up to end are removals.
func AppendDeletedIn(to []bool, from *columnar.Batch, start, end int) []bool {
	if removed := from.Column(removedField.Name); removed != nil {
		for _, isRemoved := range removed.Ints[start:end] {
			to = append(to, isRemoved != 0)
		}
	}
	return to
}

// placeSchema are the columns in which places cross a repartition. They are no part of its layout, and may be absent.
var placeSchema = columnar.Schema{{Name: "__source", Type: op.Int64Type}, {Name: "__source_offset", Type: op.Int64Type}}

// withPlaces returns the rows' columns, and after them their places, for which it uses scratch.
func withPlaces(from *op.Batch, scratch *columnar.Batch) *columnar.Batch {
	if !slices.ContainsFunc(from.Places, func(at op.Place) bool { return at.Topic != 0 }) {
		return &from.Batch
	}
	scratch.Truncate(0)
	sources, offsets := scratch.Columns[0], scratch.Columns[1]
	for _, at := range from.Places {
		sources.Ints = append(sources.Ints, int64(at.Topic)<<32|int64(at.Partition))
		offsets.Ints = append(offsets.Ints, at.Offset)
	}
	return &columnar.Batch{Schema: slices.Concat(from.Schema, placeSchema), Columns: slices.Concat(from.Columns, scratch.Columns), Rows: from.Rows}
}

// AppendPlacesIn reads what withPlaces added, for the rows from start up to end.
func AppendPlacesIn(to []op.Place, from *columnar.Batch, start, end int) []op.Place {
	if len(op.SharedFields(placeSchema, from.Schema)) < len(placeSchema) {
		return to
	}
	sources, offsets := from.Column(placeSchema[0].Name).Ints, from.Column(placeSchema[1].Name).Ints
	for row := start; row < end; row++ {
		to = append(to, op.Place{Topic: uint32(sources[row] >> 32), Partition: int32(sources[row]), Offset: offsets[row]})
	}
	return to
}

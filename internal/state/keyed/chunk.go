package keyed

import (
	"context"
	"encoding/binary"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
)

// A node's stored bytes are a run of chunks, in which a later row replaces an
// earlier one with the same table and key.
var chunkFormat = frame.Format{Name: "state chunk", Magic: [4]byte{'V', 'R', 'V', 'C'}, Version: 1}

// A chunk ends at whichever limit it meets first. Arrow's offsets are 32 bits.
const (
	chunkRows  = 1 << 14
	chunkBytes = 32 << 20
)

var deletedField = columnar.Field{Name: "__deleted", Type: columnar.Type{Kind: columnar.Bool}}

// chunk is some rows of one table: its key columns, its values, and last the
// column that marks tombstones.
type chunk struct {
	table      string
	keyColumns int
	rows       *columnar.Batch
}

func (c chunk) key() []*columnar.Column { return c.rows.Columns[:c.keyColumns] }
func (c chunk) deleted() []int64        { return c.rows.Columns[len(c.rows.Columns)-1].Ints }

func (c chunk) append(dst []byte) ([]byte, error) {
	return chunkFormat.Append(dst, func(dst []byte) ([]byte, error) {
		dst = binary.BigEndian.AppendUint16(dst, uint16(c.keyColumns))
		dst = binary.BigEndian.AppendUint16(dst, uint16(len(c.table)))
		return arrowipc.AppendStored(append(dst, c.table...), c.rows)
	})
}

// chunkStream finds the chunks in bytes that come in pieces.
type chunkStream struct{ pending []byte }

// feed keeps none of data.
func (s *chunkStream) feed(ctx context.Context, data []byte, each func(chunk) error) error {
	if len(s.pending) > 0 {
		s.pending = append(s.pending, data...)
		if data = s.pending; !frame.IsWhole(data) {
			return nil
		}
	}
	for frame.IsWhole(data) {
		body, rest, err := chunkFormat.Next(data)
		data = rest
		if err != nil {
			return err
		}
		c, err := parseChunk(body)
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = each(c)
		}
		if err != nil {
			return err
		}
	}
	s.pending = append(s.pending[:0], data...)
	return nil
}

func (s *chunkStream) end() error {
	if len(s.pending) == 0 {
		return nil
	}
	_, _, err := chunkFormat.Next(s.pending)
	return err
}

// splitChunks checks every chunk's checksum and returns their bodies.
func splitChunks(data []byte) ([][]byte, error) {
	var bodies [][]byte
	for len(data) > 0 {
		body, rest, err := chunkFormat.Next(data)
		if err != nil {
			return nil, err
		}
		bodies, data = append(bodies, body), rest
	}
	return bodies, nil
}

func parseChunk(body []byte) (chunk, error) {
	if len(body) < 4 || len(body) < 4+int(binary.BigEndian.Uint16(body[2:])) {
		return chunk{}, fmt.Errorf("%w: a state chunk is cut short", frame.ErrCorrupt)
	}
	nameEnd := 4 + int(binary.BigEndian.Uint16(body[2:]))
	c := chunk{keyColumns: int(binary.BigEndian.Uint16(body)), table: string(body[4:nameEnd])}
	var err error
	if c.rows, err = arrowipc.Read(body[nameEnd:]); err != nil {
		return chunk{}, fmt.Errorf("%w: table %q: %w", frame.ErrCorrupt, c.table, err)
	}
	if schema := c.rows.Schema; len(schema) <= c.keyColumns || !schema[len(schema)-1:].Equal(columnar.Schema{deletedField}) {
		return chunk{}, fmt.Errorf("%w: a chunk of table %q has the columns (%s)", frame.ErrCorrupt, c.table, schema)
	}
	return c, nil
}

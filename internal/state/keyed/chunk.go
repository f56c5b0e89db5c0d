package keyed

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/packed"
)

// A node's stored bytes are a run of chunks, in which a later row replaces an
// earlier one with the same table and key.
var chunkFormat = frame.Format{Name: "state chunk", Magic: [4]byte{'V', 'R', 'V', 'C'}, Version: 2}

// A chunk ends at whichever limit it meets first. A column's offsets are 32 bits.
const (
	chunkRows  = 1 << 14
	chunkBytes = 32 << 20
	// A table of wide rows makes shorter ones, which stay in the processor's cache.
	usualChunkBytes, leastChunkRows = 1 << 20, 1 << 10
)

// arrowMark starts an Arrow stream, which a chunk of version 1 has in the place of its plain size and packed rows.
var arrowMark = []byte{0xff, 0xff, 0xff, 0xff}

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
		dst = binary.BigEndian.AppendUint32(append(dst, c.table...), uint32(min(packed.PlainBytes(c.rows.Columns), math.MaxInt32)))
		return packed.Append(dst, c.rows), nil
	})
}

// chunkStream finds the chunks in bytes that come in pieces.
type chunkStream struct {
	pending []byte
	reader  packed.Reader
}

// feed keeps none of data. A chunk is valid during its call.
func (s *chunkStream) feed(ctx context.Context, data []byte, each func(chunk) error) error {
	return s.feedBodies(ctx, data, func(body []byte) error {
		c, err := parseChunk(body, &s.reader)
		if err != nil {
			return err
		}
		return each(c)
	})
}

func (s *chunkStream) feedBodies(ctx context.Context, data []byte, each func(body []byte) error) error {
	if len(s.pending) > 0 {
		s.pending = append(s.pending, data...)
		if data = s.pending; !frame.IsWhole(data) {
			return nil
		}
	}
	for frame.IsWhole(data) {
		body, rest, err := chunkFormat.Next(data)
		data = rest
		if err == nil {
			err = ctx.Err()
		}
		if err == nil {
			err = each(body)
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

// rowsIn returns what follows the table's name in a chunk's body, or nil if it is cut short.
func rowsIn(body []byte) []byte {
	if len(body) < 4 || len(body) < 8+int(binary.BigEndian.Uint16(body[2:])) {
		return nil
	}
	return body[4+int(binary.BigEndian.Uint16(body[2:])):]
}

// plainBytes is about how much memory a chunk's rows take once they are read.
func plainBytes(body []byte) int64 {
	rows := rowsIn(body)
	if rows == nil || bytes.HasPrefix(rows, arrowMark) {
		return int64(len(body))
	}
	return int64(binary.BigEndian.Uint32(rows))
}

// parseChunk returns a chunk that is valid until the reader's next use.
func parseChunk(body []byte, reader *packed.Reader) (c chunk, err error) {
	rows := rowsIn(body)
	if rows == nil {
		return chunk{}, fmt.Errorf("%w: a state chunk is cut short", frame.ErrCorrupt)
	}
	c.keyColumns, c.table = int(binary.BigEndian.Uint16(body)), string(body[4:len(body)-len(rows)])
	if bytes.HasPrefix(rows, arrowMark) {
		c.rows, err = arrowipc.Read(rows)
	} else {
		c.rows, err = reader.Read(rows[4:])
	}
	if err != nil {
		return chunk{}, fmt.Errorf("%w: table %q: %w", frame.ErrCorrupt, c.table, err)
	}
	if schema := c.rows.Schema; len(schema) <= c.keyColumns || !schema[len(schema)-1:].Equal(columnar.Schema{deletedField}) {
		return chunk{}, fmt.Errorf("%w: a chunk of table %q has the columns (%s)", frame.ErrCorrupt, c.table, schema)
	}
	return c, nil
}

package keyed

import (
	"encoding/binary"
	"math"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// A time outside 1677 to 2262 is clamped in Ints, as it is in a column. Its cell keeps the exact time in
// blobs, which grow only when one comes, and a key spells it under a tag of its own.
const (
	farTag   = 2
	farBytes = 12
)

func appendFar(dst []byte, t time.Time) []byte {
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint64(dst, uint64(t.Unix())), uint32(t.Nanosecond()))
}

func readFar(src []byte) time.Time {
	return time.Unix(int64(binary.LittleEndian.Uint64(src)), int64(binary.LittleEndian.Uint32(src[8:])))
}

// far returns the exact time of a cell of integers, which is empty unless the cell is clamped.
func (c *Cells) far(id int32) []byte { return c.blobs.getSparse(id) }

func (c *Cells) setFar(id int32, far []byte) { c.blobs.setSparse(id, far) }

// farOf is far for a row of a column. It is valid until the next call.
func (c *Cells) farOf(from *columnar.Column, row int) []byte {
	if !from.IsClamped(row) {
		return nil
	}
	c.scratch = appendFar(c.scratch[:0], from.Time(row))
	return c.scratch
}

// HasClamped reports whether any cell may hold a time that Ints does not.
func (c *Cells) HasClamped() bool { return c.layout == asInts && c.blobs.spans.len > 0 }

func (c *Cells) time(id int32) time.Time {
	if far := c.far(id); len(far) > 0 {
		return readFar(far)
	}
	return time.Unix(0, c.Ints[id])
}

func isClamp(nanos int64) bool { return nanos == math.MinInt64 || nanos == math.MaxInt64 }

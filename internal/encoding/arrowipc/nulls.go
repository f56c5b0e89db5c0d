package arrowipc

import (
	"math/bits"
	"slices"

	"github.com/apache/arrow/go/v17/arrow/bitutil"

	"github.com/varve-stream/varve/columnar"
)

// nextNull returns the first null row from row on, or end if there is none before that.
func nextNull(validity []byte, row, end int) int {
	for ; row < end; row = row&^7 + 8 {
		if nulls := ^validity[row>>3] >> (row & 7); nulls != 0 {
			return min(row+bits.TrailingZeros8(nulls), end)
		}
	}
	return end
}

// nullsAreBlank reports whether null slots are zero or empty, as columns need. Arrow allows anything there.
func nullsAreBlank(f *field, rows *run) bool {
	validity, values, hasOffsets := rows.buffers[0], rows.buffers[1], f.hasOffsets()
	for row := nextNull(validity, rows.start, rows.end); row < rows.end; row = nextNull(validity, row+1, rows.end) {
		var blank bool
		switch {
		case hasOffsets:
			blank = f.integer(values, row) == f.integer(values, row+1)
		case f.kind == kindBool:
			blank = bitutil.BitIsNotSet(values, row)
		case f.kind == kindDecimal:
			blank = [16]byte(values[16*row:]) == [16]byte{}
		default:
			blank = f.integer(values, row) == 0
		}
		if !blank {
			return false
		}
	}
	return true
}

// nullsReachFields reports whether a struct's fields are null wherever it is, as columns need.
func (r *reader) nullsReachFields(p *plan, rows *run) bool {
	for _, child := range p.children {
		if child.source == nil || child.source.kind == kindNull {
			continue
		}
		a := &r.arrays[rows.array+child.source.offset]
		if a.rows < rows.end {
			return false
		}
		r.at = child.at
		buffers := r.open(child.source, a)
		for i := rows.start / 8; i < (rows.end+7)/8; i++ {
			if a.nulls == 0 || buffers[0][i]&^rows.buffers[0][i] != 0 {
				return false
			}
		}
	}
	return true
}

func markNulls(c *columnar.Column, validity []byte, start, end, shift int) {
	marked := len(c.Nulls)
	for row := nextNull(validity, start, end); row < end; row = nextNull(validity, row+1, end) {
		if len(c.Nulls) < end+shift {
			c.Nulls = slices.Grow(c.Nulls, end+shift-marked)[:end+shift]
			clear(c.Nulls[marked:])
		}
		c.Nulls[row+shift], marked = true, row+shift+1
	}
	c.Nulls = c.Nulls[:marked]
}

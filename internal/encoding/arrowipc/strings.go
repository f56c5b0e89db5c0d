package arrowipc

import (
	"slices"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
)

func (r *reader) needsUTF8(p *plan) bool { return !r.stored && p.column.Type.Kind != columnar.Bytes }

func refuseText() { refuse("a string is not valid UTF-8: declare the column as bytes") }

func (r *reader) appendStrings(p *plan, rows *run) {
	f, c, offsets := p.source, p.column, rows.buffers[1]
	first, last := f.integer(offsets, rows.start), f.integer(offsets, rows.end)
	data := rows.buffers[2][first:last]
	r.spendBytes(len(data), c)
	if r.needsUTF8(p) && !isASCII(data) {
		if !utf8.Valid(data) {
			refuseText()
		}
		for row := rows.start + 1; row < rows.end; row++ { // No character may span two rows.
			if at := f.integer(offsets, row) - first; at < len(data) && !utf8.RuneStart(data[at]) {
				refuseText()
			}
		}
	}
	r.appendOffsets(p, rows)
	c.Data = put(c.Data, data, rows.share)
}

// appendOffsets adds the offsets of strings or lists. If the run is shared, it borrows the column.
func (r *reader) appendOffsets(p *plan, rows *run) {
	f, c := p.source, p.column
	offsets := rows.buffers[1][rows.start*f.width : (rows.end+1)*f.width]
	shift := int(c.Offsets[len(c.Offsets)-1]) - f.integer(offsets, 0)
	unchanged := f.width == 4 && shift == 0
	switch {
	case unchanged && rows.share:
		r.borrow(c)
		c.Offsets = cast[int32](offsets)
		return
	case unchanged:
		c.Offsets = append(c.Offsets, cast[int32](offsets)[1:]...)
	case f.width == 4:
		c.Offsets = appendShifted(c.Offsets, cast[int32](offsets)[1:], shift)
	default:
		c.Offsets = appendShifted(c.Offsets, cast[int64](offsets)[1:], shift)
	}
	if rows.share {
		r.borrow(c) // Only now, so that the loan keeps the room that the offsets have grown.
	}
}

func appendShifted[T int32 | int64](to []int32, offsets []T, shift int) []int32 {
	to = slices.Grow(to, len(offsets))
	for _, offset := range offsets {
		to = append(to, int32(int(offset)+shift))
	}
	return to
}

func isASCII(data []byte) bool {
	var seen uint64
	for _, words := range cast[[4]uint64](data) {
		seen |= words[0] | words[1] | words[2] | words[3]
	}
	for _, b := range data[len(data)&^31:] {
		seen |= uint64(b)
	}
	return seen&0x8080808080808080 == 0
}

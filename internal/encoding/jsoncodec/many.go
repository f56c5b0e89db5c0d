package jsoncodec

import (
	"math"
	"slices"
	"unsafe"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec/vector"
)

const (
	// mostCells keeps the cells of a run, and the records that they point into, in the nearest cache.
	mostCells, mostRun = 1024, 128
	// A run shorter than worthRunning costs more than it saves, so each in a row doubles the rest before the next, up to longestRest.
	worthRunning, longestRest = 4, 256
)

// runs is what DecodeUsual keeps.
type runs struct {
	cells []vector.Cell
	// rest is how many calls are yet to be passed over, and lastRest what it started from.
	rest, lastRest int
}

// DecodeUsual is Decode for as many of the records' values, from the first, as are flat, and spelt as the last was.
// It takes them a column at a time, and returns their number. It may stop anywhere, and does before any that Decode would refuse.
func (d *Decoder) DecodeUsual(records []record.In, into *columnar.Batch) (taken int) {
	r, width := &d.runs, len(d.record.fields)
	if r.rest > 0 || !vector.HasRecords || d.nests || d.envelopes.bound != nil {
		r.rest = max(0, r.rest-1)
		return 0
	}
	for run := range slices.Chunk(records, max(1, min(mostRun, mostCells/max(1, width)))) {
		r.cells = slices.Grow(r.cells[:0], len(run)*width)[:len(run)*width]
		rows := vector.Records(&run[0].Value, unsafe.Sizeof(run[0]), len(run), &d.record.start, uint16(usualMarks), r.cells, width)
		for i, f := range d.record.fields {
			if rows > 0 {
				rows = d.appendCells(f, run[:rows], r.cells[i:], into.Columns[i])
			}
		}
		into.Rows, taken = into.Rows+rows, taken+rows
		if rows < len(run) {
			for _, c := range into.Columns[:width] {
				c.Truncate(into.Rows)
			}
			break
		}
	}
	if taken < min(worthRunning, len(records)) {
		r.rest, r.lastRest = r.lastRest, min(2*r.lastRest+1, longestRest)
	} else {
		r.lastRest = 0
	}
	return taken
}

// appendCells adds a field of each record, and returns how many came before any that does not fit. The first cell is the first record's.
func (d *Decoder) appendCells(f *field, run []record.In, cells []vector.Cell, c *columnar.Column) (rows int) {
	width := len(d.record.fields)
	for {
		switch {
		case f.plainFactor != 0:
			rows += appendWholes(f, cells[rows*width:], width, len(run)-rows, c)
		case f.typ.Kind == columnar.String:
			rows += appendStrings(run[rows:], cells[rows*width:], width, c)
		}
		if rows == len(run) || d.appendCell(f, &run[rows], cells[rows*width], c) != nil {
			return rows
		}
		if rows++; rows == len(run) {
			return rows
		}
	}
}

func appendWholes(f *field, cells []vector.Cell, width, count int, c *columnar.Column) (rows int) {
	c.Ints = slices.Grow(c.Ints, count)
	room, factor, limit := c.Ints[len(c.Ints):][:count], f.plainFactor, uint64(f.plainLimit)
	for at := 0; rows < len(room) && uint64(cells[at].Whole) <= limit; rows, at = rows+1, at+width {
		room[rows] = cells[at].Whole * factor
	}
	c.Ints = c.Ints[:len(c.Ints)+rows]
	return rows
}

func appendStrings(run []record.In, cells []vector.Cell, width int, c *columnar.Column) (rows int) {
	data, offsets := c.Data, c.Offsets
	for ; rows < len(run); rows++ {
		at, value := &cells[rows*width], run[rows].Value
		if at.End == 0 || value[at.Start] != '"' || len(data)+len(value) > math.MaxInt32 {
			break
		}
		data = append(data, value[at.Start+1:at.End-1]...)
		offsets = append(offsets, int32(len(data)))
	}
	c.Data, c.Offsets = data, offsets
	return rows
}

// appendCell lends the scanner the record, unpadded: to convert a value that does not nest reads nothing beyond it.
func (d *Decoder) appendCell(f *field, r *record.In, at vector.Cell, c *columnar.Column) error {
	own := d.scanner.data
	d.scanner.data, d.connectWrote = r.Value, IsDebeziums(r.Headers)
	err := d.appendValue(f, token{Start: int(at.Start), End: int(at.End)}, c)
	d.scanner.data = own
	return err
}

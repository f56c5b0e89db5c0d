package keyed

import (
	"encoding/binary"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// probes are a batch's keys, as AppendKey spells them.
type probes struct {
	spelt []byte
	// starts has each key's, and the end of the last.
	starts []int
}

func (p *probes) probe(row int) []byte { return p.spelt[p.starts[row]:p.starts[row+1]] }

func (p *probes) spell(columns []*columnar.Column, rows int) {
	p.spelt, p.starts = p.spelt[:0], extend(p.starts, rows+1)
	if slices.ContainsFunc(columns, func(c *columnar.Column) bool { return len(c.Nulls) > 0 || c.HasClamped() || layoutOf(c.Type) != asInts }) {
		for row := range rows {
			p.spelt = AppendKey(p.spelt, columns, row)
			p.starts[row+1] = len(p.spelt)
		}
		return
	}
	// Keys of integers with no null, such as a window's, go a column at a time.
	width := speltIntBytes * len(columns)
	p.spelt = slices.Grow(p.spelt, rows*width)[:rows*width]
	for i, column := range columns {
		for row, value := range column.Ints[:rows] {
			spelt := p.spelt[row*width+i*speltIntBytes:][:speltIntBytes]
			spelt[0] = 1
			binary.LittleEndian.PutUint64(spelt[1:], uint64(value))
		}
	}
	for row := range rows {
		p.starts[row+1] = (row + 1) * width
	}
}

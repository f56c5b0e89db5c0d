package join

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// runRows bounds the rows of a batch that are looked up together. Those that there is then no room for are looked up again.
const runRows = 256

// reader goes through a batch of one input, a run of rows at a time. Its methods count rows from the run's start.
type reader struct {
	layout sideLayout
	// key has the run's keys, which start with by. In the columns strict, null matches nothing.
	key        *op.Batch
	by, strict []*columnar.Column

	// values are columns of the whole batch, as are large, which has those of the key too if they have no fixed size.
	in            *op.Batch
	values, large []*columnar.Column
	start         int
}

func newReader(layout sideLayout) *reader {
	if layout.isSerial {
		layout.rest = nil
	}
	r := &reader{layout: layout, key: op.NewBatch(layout.key())}
	r.by = r.key.Columns[:len(layout.by)]
	for i, f := range layout.by {
		if !slices.Contains(layout.nullsMatch, f.Name) {
			r.strict = append(r.strict, r.by[i])
		}
	}
	return r
}

// open reads a run of at most so many rows.
func (r *reader) open(in *op.Batch, start, most int) {
	r.key.Reset()
	r.in, r.start, r.key.Rows = in, start, min(in.Rows-start, runRows, most)
	r.values, r.large = r.values[:0], r.large[:0]
	pick := func(f columnar.Field) *columnar.Column {
		column := in.Column(f.Name)
		if isLarge(f.Type) {
			r.large = append(r.large, column)
		}
		return column
	}
	for i, f := range r.key.Schema {
		r.key.Columns[i].AppendRange(pick(f), start, start+r.key.Rows)
	}
	for _, f := range r.layout.values {
		r.values = append(r.values, pick(f))
	}
}

// hasNull reports that a row matches nothing.
func (r *reader) hasNull(row int) bool {
	return slices.ContainsFunc(r.strict, func(c *columnar.Column) bool { return c.IsNull(row) })
}

// size is about how many bytes a row adds to a batch.
func (r *reader) size(row int) int {
	size := 8 * (len(r.key.Columns) + len(r.values))
	for _, column := range r.large {
		size += op.RangeBytes(column, r.start+row, r.start+row+1)
	}
	return size
}

// eachRun splits ids into runs that are all keyed.Missing, or have none that is.
func eachRun(ids []int32, each func(start, end int, isMissing bool)) {
	for start, end := 0, 0; start < len(ids); start = end {
		isMissing := ids[start] == keyed.Missing
		for end < len(ids) && ids[end] == keyed.Missing == isMissing {
			end++
		}
		each(start, end, isMissing)
	}
}

// gatherer appends a side's rows to some columns of a batch.
type gatherer struct {
	*side
	// key has a column for each of the table's key. Those that the batch does not take are spare.
	key, spare, values []*columnar.Column
	// skipsKey says that none of key is read.
	skipsKey bool
}

// gatherInto fills the batch's columns of the side's own names, but the rest of its key under others. It leaves out by,
// which with givesBy the caller can take from key.
func (s *side) gatherInto(out *op.Batch, restNames []string, givesBy bool) *gatherer {
	g := &gatherer{side: s}
	for i, f := range s.key() {
		var column *columnar.Column
		if i >= len(s.by) {
			column = out.Column(restNames[i-len(s.by)])
		}
		if column == nil {
			column = columnar.NewColumn(f.Type)
			g.spare = append(g.spare, column)
		}
		g.key = append(g.key, column)
	}
	g.skipsKey = !givesBy && len(g.spare) == len(g.key)
	for _, f := range s.values {
		g.values = append(g.values, out.Column(f.Name))
	}
	return g
}

// gather gives nulls for keyed.Missing.
func (g *gatherer) gather(ids []int32) {
	for _, column := range g.spare {
		column.Truncate(0)
	}
	eachRun(ids, func(start, end int, isMissing bool) {
		if isMissing {
			appendNulls(g.key, end-start)
			appendNulls(g.values, end-start)
			return
		}
		if !g.skipsKey {
			g.gatherKeys(g.key, ids[start:end])
		}
		for i, column := range g.values {
			if column != nil {
				g.cells[i].Gather(column, ids[start:end])
			}
		}
	})
}

func appendNulls(columns []*columnar.Column, count int) {
	for _, column := range columns {
		for i := 0; column != nil && i < count; i++ {
			column.AppendNull()
		}
	}
}

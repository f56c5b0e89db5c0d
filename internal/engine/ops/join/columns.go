package join

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// reader goes through a batch of one input.
type reader struct {
	byColumns, restColumns, values []*columnar.Column
	// strict are those of byColumns in which null matches nothing.
	strict []*columnar.Column

	row int
	// key is the row's, spelt, and by its start.
	key, by []byte
	// hasNull says that the row matches nothing.
	hasNull bool
}

func (r *reader) open(in *op.Batch, layout sideLayout) {
	pick := func(into []*columnar.Column, fields columnar.Schema) []*columnar.Column {
		for _, f := range fields {
			into = append(into, in.Column(f.Name))
		}
		return into
	}
	r.openBy(&in.Batch, layout)
	r.restColumns = pick(r.restColumns[:0], layout.rest)
	r.values = pick(r.values[:0], layout.values)
}

// openBy is open for rows that have only the join's key.
func (r *reader) openBy(in *columnar.Batch, layout sideLayout) {
	r.byColumns, r.strict = r.byColumns[:0], r.strict[:0]
	for _, f := range layout.by {
		r.byColumns = append(r.byColumns, in.Column(f.Name))
		if !slices.Contains(layout.nullsMatch, f.Name) {
			r.strict = append(r.strict, in.Column(f.Name))
		}
	}
}

func (r *reader) moveTo(row int) {
	r.row = row
	r.by = keyed.AppendKey(r.key[:0], r.byColumns, row)
	r.key = keyed.AppendKey(r.by, r.restColumns, row)
	r.hasNull = slices.ContainsFunc(r.strict, func(c *columnar.Column) bool { return c.IsNull(row) })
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
}

// gatherInto fills the batch's columns of the side's own names, but the rest of its key under others. It leaves out by.
func (s *side) gatherInto(out *op.Batch, restNames []string) *gatherer {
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
		g.table.GatherKeys(g.key, ids[start:end])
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

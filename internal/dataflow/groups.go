package dataflow

import (
	"fmt"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// tableMaker makes a table: a site's newTable for state, or keyed.New for scratch.
type tableMaker func(name string, key, values columnar.Schema) *keyed.Table

// groups holds an aggregate's values for each key. Rows reach it as operands, or
// as partials: the state of other groups, to be combined.
type groups struct {
	key   columnar.Schema
	table *keyed.Table
	// extra are cells that the caller keeps beside the values.
	extra    []*keyed.Cells
	terms    []term
	distinct []*distinctCounter
	tables   []*keyed.Table

	ids    []int32
	single sieve
	// scratch has a column for each of the table's cells that a merge has needed.
	scratch map[*keyed.Cells]*columnar.Column
}

// term is one value of an aggregate at work.
type term struct {
	measure
	accumulator
	cells []*keyed.Cells
}

func (t term) width(partial bool) int {
	if partial {
		return len(t.partial)
	}
	return len(t.operands)
}

func newGroups(measures []measure, key, extra columnar.Schema, newTable tableMaker) *groups {
	g, state := &groups{key: key, scratch: map[*keyed.Cells]*columnar.Column{}}, slices.Clone(extra)
	for _, m := range measures {
		state = append(state, m.state...)
	}
	tracked := func(name string, key, values columnar.Schema) *keyed.Table {
		g.tables = append(g.tables, newTable(name, key, values))
		return g.tables[len(g.tables)-1]
	}
	g.table = tracked("groups", key, state)
	cells := g.table.Values
	g.extra, cells = cells[:len(extra)], cells[len(extra):]
	for _, m := range measures {
		t := term{m, m.accumulator(cells[:len(m.state)], g, tracked), cells[:len(m.state)]}
		if d, ok := t.accumulator.(*distinctCounter); ok {
			g.distinct = append(g.distinct, d)
		}
		g.terms, cells = append(g.terms, t), cells[len(m.state):]
	}
	return g
}

func partialSchema(key columnar.Schema, measures []measure) columnar.Schema {
	for _, m := range measures {
		key = slices.Concat(key, m.partial)
	}
	return key
}

// intern returns the groups of rows that start with the key, in a slice that it reuses.
func (g *groups) intern(in *rows) []int32 {
	g.ids = resize(g.ids, in.Rows)
	g.table.Intern(in.Columns[:len(g.key)], g.ids)
	return g.ids
}

// fold adds the rows, whose operands or partials follow the key, to the groups
// ids. It returns those that it left out because a sum would overflow.
func (g *groups) fold(in *rows, ids []int32, partial bool) (failed []columnar.RowError) {
	if g.foldAllOrNone(in, ids, partial) == nil {
		return nil
	}
	// A sum is near its limit. Take the rows singly, so that one that overflows costs only itself.
	for row := range in.Rows {
		if full := g.foldAllOrNone(g.single.keep(in, []int32{int32(row)}), ids[row:row+1], partial); full != nil {
			failed = append(failed, columnar.RowError{Row: row, Err: fmt.Errorf("%s: the sum would overflow", full.measure.result.Name)})
		}
	}
	return failed
}

// foldAllOrNone returns a term that might overflow, if it adds nothing.
func (g *groups) foldAllOrNone(in *rows, ids []int32, partial bool) *term {
	columns := in.Columns[len(g.key):]
	for i := range g.terms {
		t := &g.terms[i]
		if b, ok := t.accumulator.(bounded); ok && !b.hasRoom(ids, columns[0]) {
			return t
		}
		columns = columns[t.width(partial):]
	}
	g.foldUnchecked(in, ids, partial)
	return nil
}

// spareBits is the fewest that any of the rows' numbers, or of their groups' sums, has before it would overflow.
func (g *groups) spareBits(in *rows, ids []int32, partial bool) int {
	spare, columns := math.MaxInt32, in.Columns[len(g.key):]
	for _, t := range g.terms {
		if b, ok := t.accumulator.(bounded); ok {
			spare = min(spare, b.spareBits(ids, columns[0]))
		}
		columns = columns[t.width(partial):]
	}
	return spare
}

func (g *groups) foldUnchecked(in *rows, ids []int32, partial bool) {
	g.table.Touch(ids...)
	columns := in.Columns[len(g.key):]
	for i := range g.terms {
		t := &g.terms[i]
		if c, ok := t.accumulator.(combiner); ok && partial {
			c.combine(ids, columns[:t.width(partial)])
		} else {
			t.add(ids, columns[:t.width(partial)])
		}
		columns = columns[t.width(partial):]
	}
}

// export replaces the rows of into, which has the groups' partial schema, with the given groups.
func (g *groups) export(into *rows, ids []int32) *rows {
	into.reset()
	g.table.GatherKeys(into.Columns[:len(g.key)], ids)
	columns := into.Columns[len(g.key):]
	for _, t := range g.terms {
		if d, ok := t.accumulator.(*distinctCounter); ok {
			d.export(columns[0], ids)
		} else {
			for i, cells := range t.cells {
				cells.Gather(columns[i], ids)
			}
		}
		columns = columns[len(t.partial):]
	}
	into.Rows = len(ids)
	return into
}

// tradeToMerge prepares to fold the group from into the group into, both touched. Distinct values are stored under
// their group's key, so each that moves costs a row and a tombstone. If from has more of them, the two trade all
// their other cells, and the caller must exchange the ids. The rest then folds in the same order, which decides ties.
func (g *groups) tradeToMerge(into, from int32) (traded bool) {
	var surplus int64
	for _, d := range g.distinct {
		surplus += d.cells.Ints[from] - d.cells.Ints[into]
	}
	if surplus <= 0 {
		return false
	}
	for _, t := range g.terms {
		// A fold that overflows leaves out all of from, so its distinct values must stay with it.
		if b, ok := t.accumulator.(bounded); ok && !b.hasRoom([]int32{into}, g.gather(t.cells[0], from)) {
			return false
		}
	}
	for _, cells := range g.table.Values {
		if slices.ContainsFunc(g.distinct, func(d *distinctCounter) bool { return d.cells == cells }) {
			continue
		}
		both := g.gather(cells, into, from)
		cells.Set(from, both, 0)
		cells.Set(into, both, 1)
	}
	return true
}

// gather copies cells to a column that it reuses.
func (g *groups) gather(cells *keyed.Cells, ids ...int32) *columnar.Column {
	column := g.scratch[cells]
	if column == nil {
		column = columnar.NewColumn(cells.Field.Type)
		g.scratch[cells] = column
	}
	column.Truncate(0)
	cells.Gather(column, ids)
	return column
}

// results appends the groups' values to the last columns of into.
func (g *groups) results(into *rows, ids []int32) {
	for i, t := range g.terms {
		t.accumulator.result(into.Columns[len(into.Columns)-len(g.terms)+i], ids)
	}
	into.Rows += len(ids)
}

func (g *groups) remove(ids ...int32) {
	for _, d := range g.distinct {
		for _, id := range ids {
			d.remove(id)
		}
	}
	g.table.DeleteAll(ids)
}

func (g *groups) index(rows func(*keyed.Table) []int32) {
	for _, d := range g.distinct {
		d.relink(rows(d.seen))
	}
}

func (g *groups) forget() {
	for _, d := range g.distinct {
		d.first, d.next = nil, nil
	}
}

// dues gives each group's, and none for the other tables.
func (g *groups) dues(table *keyed.Table, of func(id int32) keyed.Dues) func(int32) keyed.Dues {
	if table != g.table {
		return nil
	}
	return of
}

// reset empties scratch groups, and settle frees what they have deleted.
func (g *groups) reset() {
	for _, table := range g.tables {
		table.Reset()
	}
	for _, d := range g.distinct {
		d.first = d.first[:0]
	}
}

func (g *groups) settle() {
	for _, table := range g.tables {
		table.Settle()
	}
}

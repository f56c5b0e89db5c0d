package aggregate

import (
	"fmt"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// tableMaker makes a table: a context's NewTable for state, or keyed.New for scratch.
type tableMaker func(name string, key, values columnar.Schema) *keyed.Table

// groups holds an aggregate's values for each key. Rows reach it as operands, or
// as partials: the state of other groups, to be combined.
type groups struct {
	key   columnar.Schema
	table *keyed.Table
	// extra are cells that the caller keeps beside the values.
	extra  []*keyed.Cells
	terms  []term
	tables []*keyed.Table

	ids    []int32
	single op.Selection
	// scratch has a column for each of the table's cells that a merge has needed.
	scratch map[*keyed.Cells]*columnar.Column
	repeats repeats
}

// term is one value of an aggregate at work.
type term struct {
	*measure
	accumulator.Accumulator
	cells []*keyed.Cells
}

func (t term) width(partial bool) int {
	if partial {
		return len(t.Partial)
	}
	return len(t.operands)
}

func newGroups(measures []measure, key, extra columnar.Schema, newTable tableMaker) *groups {
	g, state := &groups{key: key, scratch: map[*keyed.Cells]*columnar.Column{}}, slices.Clone(extra)
	for _, m := range measures {
		state = append(state, m.State...)
	}
	tracked := func(name string, key, values columnar.Schema) *keyed.Table {
		g.tables = append(g.tables, newTable(name, key, values))
		return g.tables[len(g.tables)-1]
	}
	g.table = tracked("groups", key, state)
	cells := g.table.Values
	g.extra, cells = cells[:len(extra)], cells[len(extra):]
	var all []accumulator.Accumulator
	for _, m := range measures {
		own := cells[:len(m.State)]
		t := term{&m, accumulator.New(m.Call, accumulator.Store{Cells: own, Groups: g.table, Key: key, NewTable: tracked}), own}
		g.terms, all, cells = append(g.terms, t), append(all, t.Accumulator), cells[len(m.State):]
	}
	accumulator.Team(all)
	return g
}

func partialSchema(key columnar.Schema, measures []measure) columnar.Schema {
	for _, m := range measures {
		key = slices.Concat(key, m.Partial)
	}
	return key
}

// intern returns the groups of rows that start with the key, in a slice that it reuses.
func (g *groups) intern(in *op.Batch) []int32 {
	g.ids = op.Resize(g.ids, in.Rows)
	g.repeats.intern(g.table, in.Columns[:len(g.key)], g.ids)
	return g.ids
}

// fold adds the rows, whose operands or partials follow the key, to the groups
// ids. It returns those that it left out because a sum would overflow.
func (g *groups) fold(in *op.Batch, ids []int32, partial bool) (failed []columnar.RowError) {
	if g.foldAllOrNone(in, ids, partial) == nil {
		return nil
	}
	// A sum is near its limit. Take the rows singly, so that one that overflows costs only itself.
	for row := range in.Rows {
		if full := g.foldAllOrNone(g.single.Keep(in, []int32{int32(row)}), ids[row:row+1], partial); full != nil {
			failed = append(failed, columnar.RowError{Row: row, Err: fmt.Errorf("%s: the sum would overflow", full.Name)})
		}
	}
	return failed
}

// foldAllOrNone returns a term that might overflow, if it adds nothing.
func (g *groups) foldAllOrNone(in *op.Batch, ids []int32, partial bool) *term {
	columns := in.Columns[len(g.key):]
	for i := range g.terms {
		t := &g.terms[i]
		if !t.HasRoom(ids, columns) {
			return t
		}
		columns = columns[t.width(partial):]
	}
	g.foldUnchecked(in, ids, partial)
	return nil
}

// spareBits is the fewest that any of the rows' numbers, or of their groups' sums, has before it would overflow.
func (g *groups) spareBits(in *op.Batch, ids []int32, partial bool) int {
	spare, columns := math.MaxInt32, in.Columns[len(g.key):]
	for _, t := range g.terms {
		spare = min(spare, t.SpareBits(ids, columns))
		columns = columns[t.width(partial):]
	}
	return spare
}

func (g *groups) foldUnchecked(in *op.Batch, ids []int32, partial bool) {
	g.table.Touch(ids...)
	columns := in.Columns[len(g.key):]
	for i := range g.terms {
		t := &g.terms[i]
		if partial {
			t.Merge(ids, columns[:t.width(partial)])
		} else {
			t.Update(ids, columns[:t.width(partial)])
		}
		columns = columns[t.width(partial):]
	}
}

// export replaces the rows of into, which has the groups' partial schema, with the given groups.
func (g *groups) export(into *op.Batch, ids []int32) *op.Batch {
	into.Reset()
	g.table.GatherKeys(into.Columns[:len(g.key)], ids)
	columns := into.Columns[len(g.key):]
	for _, t := range g.terms {
		t.Export(columns, ids)
		columns = columns[len(t.Partial):]
	}
	into.Rows = len(ids)
	return into
}

// tradeToMerge prepares to fold the group from into the group into, both touched. Side tables' rows are stored under
// their group's key, so each that moves costs a row and a tombstone. If from has more of them, the two trade all
// their other cells, and the caller must exchange the ids. The rest then folds in the same order, which decides ties.
func (g *groups) tradeToMerge(into, from int32) (traded bool) {
	var surplus int64
	for _, t := range g.terms {
		gained, _ := t.SideRows(from)
		held, _ := t.SideRows(into)
		surplus += gained - held
	}
	if surplus <= 0 {
		return false
	}
	movable := slices.Clone(g.extra)
	for _, t := range g.terms {
		if _, hasSideTable := t.SideRows(from); hasSideTable {
			continue
		}
		var partial []*columnar.Column
		for _, cells := range t.cells {
			partial = append(partial, g.gather(cells, from))
		}
		// A fold that overflows leaves out all of from, so its side rows must stay with it.
		if !t.HasRoom([]int32{into}, partial) {
			return false
		}
		movable = append(movable, t.cells...)
	}
	for _, cells := range movable {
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
func (g *groups) results(into *op.Batch, ids []int32) {
	for i, t := range g.terms {
		t.Evaluate(into.Columns[len(into.Columns)-len(g.terms)+i], ids)
	}
	into.Rows += len(ids)
}

func (g *groups) remove(ids ...int32) {
	for i := range g.terms {
		g.terms[i].Remove(ids)
	}
	g.table.DeleteAll(ids)
}

func (g *groups) Index(rows func(*keyed.Table) []int32) {
	for _, t := range g.terms {
		t.Index(rows)
	}
}

func (g *groups) Forget() {
	for i := range g.terms {
		g.terms[i].Forget()
	}
}

// Dues gives each group's, and none for the other tables.
func (g *groups) Dues(table *keyed.Table, of func(id int32) keyed.Dues) func(int32) keyed.Dues {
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
	g.Forget()
}

func (g *groups) settle() {
	for _, table := range g.tables {
		table.Settle()
	}
}

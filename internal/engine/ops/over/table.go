package over

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/multiset"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// A row's flag says what is left to do for it, and is null if nothing is. The values are stored.
const (
	unsent = iota
	// A removed row is not placed, and stays in the table until its removal has been sent.
	removed
	// An unsure row has been sent, and its results may no longer be right.
	unsure
)

// tableOperator stores every row with its results, and brings those up to date from the commit on. All else is rebuilt by a load.
//
// Invariant: between steps, a key with any result that is out of date has a placed row with a flag.
type tableOperator struct {
	*op.Context
	*partitions
	// given has the table's key, and then the cells that come from the input.
	given *op.Projection
	by    int
	// stored has each call's cells.
	stored  []storedResult
	scratch []*keyed.Table
	flags   *keyed.Cells
	// changed has the rows that have been placed, and a neighbour of each that has been unplaced. Gone has the latter.
	changed, gone []int32
	// lost has the keys of which it is no longer known how far their changes have reached.
	lost  map[int32]bool
	marks []mark
	sweep sweep

	ids, keyIDs, sent []int32
	// out has the table's columns.
	out     *op.Batch
	failed  []columnar.RowError
	carry   *op.Projection
	shown   *op.Projection
	fitting op.Selection
}

type storedResult struct {
	// overflows is nil but for a sum.
	cells, overflows *keyed.Cells
	fresh            *columnar.Column
}

func newTableOperator(o *Over, at *op.Context) *tableOperator {
	key, in := slices.Concat(o.key, o.rest), at.In[0].Edge
	values := slices.DeleteFunc(slices.Clone(in.Columns), func(f columnar.Field) bool { return key.Index(f.Name) >= 0 })
	// Calls read cells, so a column of the key needs a copy.
	copyOf, copies := func(name string) string { return "__" + name + "__operand" }, op.Renames{}
	for _, f := range key {
		isRead := func(c Call) bool { return c.Argument == f.Name || c.Default == f.Name }
		if f.Name == o.Order || f.Name == o.Along || slices.ContainsFunc(o.Calls, isRead) {
			values, copies[copyOf(f.Name)] = append(values, columnar.Field{Name: copyOf(f.Name), Type: f.Type}), f.Name
		}
	}
	t := &tableOperator{Context: at, given: copies.Projection(at.InputSchema(), slices.Concat(key, values)), by: len(o.key), lost: map[int32]bool{}}
	for _, f := range o.functions {
		if values = append(values, columnar.Field{Name: f.Name, Type: f.result}); f.Function == "sum" {
			values = append(values, f.countField("overflows"))
		}
	}
	values = append(values, buffer.FlagSchema...)
	rows := at.NewTable("rows", op.HeldSchema(key), op.HeldSchema(values))
	t.flags = rows.Values[len(values)-1]
	cellsOf := func(name string) *keyed.Cells { return cmp.Or(cellsNamed(rows, name), cellsNamed(rows, copyOf(name))) }
	t.partitions = newPartitions(o, in, rows, cellsOf, func(name string, key, values columnar.Schema) *keyed.Table {
		t.scratch = append(t.scratch, keyed.New(name, key, values))
		return t.scratch[len(t.scratch)-1]
	})
	for _, f := range o.functions {
		t.stored = append(t.stored, storedResult{cellsNamed(rows, f.Name), cellsNamed(rows, f.countField("overflows").Name), columnar.NewColumn(f.result)})
	}
	t.out = op.NewBatch(slices.Concat(key, values))
	t.shown, t.carry = op.NewProjection(t.out.Schema, at.Out.All()), at.Carry(t.out.Schema)
	return t
}

func (t *tableOperator) Push(_ int, in *op.Batch) error {
	t.interrupt()
	given := t.given.Of(in).Columns
	key, values := given[:t.rows.KeyColumns()], given[t.rows.KeyColumns():]
	t.ids, t.keyIDs = op.Resize(t.ids, in.Rows), op.Resize(t.keyIDs, in.Rows)
	t.keys.Intern(key[:t.by], t.keyIDs)
	t.rows.Intern(key, t.ids)
	compare := t.compare
	for row, id := range t.ids {
		t.keyOf = op.Reach(t.keyOf, id)
		t.keyOf[id] = t.keyIDs[row]
		if t.isPlaced(id) {
			if !in.IsDeleted(row) && t.holds(id, values, row) {
				continue
			}
			t.remove(id)
		}
		if in.IsDeleted(row) {
			t.flag(id, removed)
			t.gone = append(t.gone, id)
			continue
		}
		t.flag(id, unsent)
		for i, column := range values {
			t.rows.Values[i].Set(id, column, row)
		}
		t.place(t.keyIDs[row], id, compare)
		t.follow(id, 1)
		t.changed = append(t.changed, id)
	}
	return nil
}

func (t *tableOperator) isPlaced(id int32) bool { return t.placed.Weight(id) > 0 }

func (t *tableOperator) has(id int32, flag int64) bool {
	return t.flags.Valid[id] && t.flags.Ints[id] == flag
}

func (t *tableOperator) flag(id int32, flag int64) {
	if flag != unsure || !t.flags.Valid[id] {
		t.rows.Touch(id)
		t.flags.Ints[id], t.flags.Valid[id] = flag, true
	}
}

func (t *tableOperator) holds(id int32, values []*columnar.Column, row int) bool {
	for i, column := range values {
		if !t.rows.Values[i].Holds(id, column, row) {
			return false
		}
	}
	return true
}

func (t *tableOperator) remove(id int32) {
	neighbour := t.placed.Next(id)
	t.follow(id, -1)
	t.unplace(id)
	if neighbour == multiset.None {
		neighbour = t.placed.Last(t.keyOf[id])
	}
	if neighbour != multiset.None {
		t.flag(neighbour, unsure)
		t.changed = append(t.changed, neighbour)
	}
}

// Flush does work in proportion to the input whatever time that takes, since a row that waits is stored twice.
func (t *tableOperator) Flush() error {
	const rowsForEachChange = 4
	for left := rowsForEachChange * (len(t.changed) + len(t.gone)); left > 0 && t.HasMore() && !t.IsPaced(); left -= op.BatchRows {
		if _, err := t.Spread(op.BatchRows); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableOperator) HasMore() bool {
	return len(t.gone)+len(t.changed)+len(t.marks) > 0 || t.sweep.hasRows()
}

func (t *tableOperator) Spread(most int) (rows int, err error) {
	t.sent = t.sent[:0]
	for ; rows < most && len(t.gone) > 0; rows, t.gone = rows+1, t.gone[1:] {
		if id := t.gone[0]; t.rows.IsLive(id) && t.has(id, removed) {
			t.rows.Touch(id)
			t.flags.SetNull(id)
			t.sent = append(t.sent, id)
		}
	}
	rows += t.refresh(most - rows)
	err = t.send(t.sent)
	for i := 0; i < len(t.scratch) && !t.HasMore(); i++ {
		t.scratch[i].Settle()
	}
	return rows, err
}

// send emits rows, and deletes those that have been removed. One with a sum that does not fit is a bad one, and leaves the output.
func (t *tableOperator) send(ids []int32) error {
	out := t.gather(ids)
	if err := t.Reject(t.shown.Of(out), t.failed); err != nil {
		return err
	}
	for _, id := range ids {
		out.Deleted = append(out.Deleted, !t.isPlaced(id))
		if !t.isPlaced(id) {
			t.rows.Delete(id)
		}
		if key := t.keyOf[id]; t.placed.Total(key) == 0 {
			t.keys.Delete(key)
		}
	}
	for _, f := range t.failed {
		out.Deleted[f.Row] = true
	}
	if !slices.Contains(out.Deleted, true) {
		out.Deleted = out.Deleted[:0]
	}
	return t.Emit(t.carry.Of(out))
}

// gather returns rows, and notes those with a sum that does not fit.
func (t *tableOperator) gather(ids []int32) *op.Batch {
	t.out.Reset()
	t.rows.Gather(&t.out.Batch, ids)
	t.failed = t.failed[:0]
	for i, stored := range t.stored {
		for row := 0; stored.overflows != nil && row < len(ids); row++ {
			if stored.overflows.Valid[ids[row]] && t.isPlaced(ids[row]) {
				t.failed = append(t.failed, columnar.RowError{Row: row, Err: t.calls[i].overflowError()})
			}
		}
	}
	t.failed = op.FirstPerRow(t.failed)
	return t.out
}

// Show leaves out the rows that have no results yet.
func (t *tableOperator) Show(each func(*columnar.Batch) error) error {
	for ids := range t.rows.All(op.BatchRows) {
		t.ids = slices.DeleteFunc(append(t.ids[:0], ids...), func(id int32) bool { return t.has(id, unsent) || t.has(id, removed) })
		out := t.shown.Of(t.gather(t.ids))
		if err := each(&t.fitting.Without(out, t.failed).Batch); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableOperator) Index(rows func(*keyed.Table) []int32) {
	key, compare := t.out.Columns[:t.rows.KeyColumns()], t.compare
	for ids := range slices.Chunk(rows(t.rows), op.BatchRows) {
		t.out.Reset()
		t.rows.GatherKeys(key, ids)
		t.keyIDs = op.Resize(t.keyIDs, len(ids))
		t.keys.Intern(key[:t.by], t.keyIDs)
		for row, id := range ids {
			if t.has(id, removed) {
				t.keyOf, t.gone = op.Reach(t.keyOf, id), append(t.gone, id)
				t.keyOf[id] = t.keyIDs[row]
			} else if t.place(t.keyIDs[row], id, compare); t.flags.Valid[id] {
				t.changed, t.lost[t.keyIDs[row]] = append(t.changed, id), true
			}
		}
	}
}

func (t *tableOperator) Forget() {
	t.forget()
	t.changed, t.gone, t.marks, t.sweep = nil, nil, nil, sweep{}
	clear(t.lost)
	for _, table := range t.scratch {
		table.Clear()
	}
}

func (t *tableOperator) Dues(*keyed.Table) func(int32) keyed.Dues {
	return func(id int32) keyed.Dues {
		if t.flags.Valid[id] {
			return op.FiresAt(0)
		}
		return op.FiresAt(keyed.Never)
	}
}

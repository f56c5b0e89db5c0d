package source

import (
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func (t *table) Open(at *op.Context) (op.Operator, error) {
	in := at.InputSchema()
	o := &tableOperator{
		Context: at, rows: at.NewTable("rows", t.key, op.HeldSchema(t.values)), carry: at.Carry(in),
		key: op.NewProjection(in, t.key), values: op.NewProjection(in, t.values), change: op.NewProjection(in, changeSchema),
		whole: op.NewProjection(in, in),
	}
	for i, f := range t.values {
		o.filled = append(o.filled, columnar.NewColumn(f.Type))
		if f.Type.Kind == columnar.String || f.Type.Kind == columnar.Bytes || len(f.Type.Fields) > 0 {
			o.cheapFirst = append(o.cheapFirst, i)
		} else {
			o.cheapFirst = slices.Insert(o.cheapFirst, 0, i)
		}
	}
	return o, nil
}

type tableOperator struct {
	*op.Context
	op.NoFlush
	op.Unindexed
	rows                              *keyed.Table
	carry, key, values, change, whole *op.Projection
	// filled are the value columns, with stored values in place of unavailable ones.
	filled []*columnar.Column
	// cheapFirst is the order in which to compare them.
	cheapFirst []int

	// These have an entry for each row of a batch. existed says that its key had a row before the batch,
	// and earlier is the row before it with the same key, or -1.
	ids, earlier     []int32
	existed, removed []bool
	// latest has, for each id, one more than its last row in the batch. It is all zero between batches.
	latest []int32

	changed, alike, gone []int32
	kept                 op.Selection
}

var errMovedFromAfar = errors.New("the update changes the primary key, and this partition has no row with the old one, so that may live on in another: " +
	"send a delete and a create, as Debezium does, each under its own key")

func (t *tableOperator) Push(_ int, in *op.Batch) error {
	change := t.change.Of(in).Columns
	flags, kept := change[0].Ints, change[1]
	if flags[0] == truncates {
		return t.truncate()
	}
	t.look(in, flags)
	for row, flag := range flags {
		if flag == arrives && t.TopicPartitions > 1 && !t.existsBefore(row) && !t.existsBefore(row+1) {
			if err := t.SetAside(in, row, errMovedFromAfar); err != nil {
				return err
			}
		}
	}
	if len(kept.Data) > 0 {
		if err := t.rejectUnknowable(in, flags, kept); err != nil {
			return err
		}
		in = t.fillIn(in, flags, kept)
	}
	t.findChanges(t.values.Of(in).Columns)
	in = t.whole.Of(in)
	in.Deleted = nil
	if len(t.gone) > 0 {
		in.Deleted = t.removed
	}
	out := t.kept.Keep(in, t.changed)
	t.store(t.values.Of(out).Columns)
	return t.Emit(t.carry.Of(out))
}

// look gives each row an id, and links the rows of each key.
func (t *tableOperator) look(in *op.Batch, flags []int64) {
	const isNew = -1
	t.ids, t.earlier = op.Resize(t.ids, in.Rows), op.Resize(t.earlier, in.Rows)
	t.existed, t.removed = op.Resize(t.existed, in.Rows), op.Resize(t.removed, in.Rows)
	known := len(t.rows.Changed())
	t.rows.Intern(t.key.Of(in).Columns, t.ids)
	t.latest = op.Reach(t.latest, slices.Max(t.ids))
	for _, id := range t.rows.Changed()[known:] {
		t.latest[id] = isNew
	}
	for row, id := range t.ids {
		t.earlier[row], t.latest[id] = t.latest[id], int32(row)+1
	}
	for row, latest := range t.earlier {
		t.existed[row] = latest == 0 || latest != isNew && t.existed[latest-1]
		t.earlier[row], t.removed[row] = max(latest, 0)-1, flags[row] == removes
	}
}

// existsBefore reports whether a change's key has a row when it comes.
func (t *tableOperator) existsBefore(row int) bool {
	if earlier := t.earlier[row]; earlier >= 0 {
		return !t.removed[earlier]
	}
	return t.existed[row]
}

// donor returns the change whose key's row has the values that a change leaves as they are.
func (t *tableOperator) donor(row int, flags []int64) int {
	if flags[row] == arrives && t.existsBefore(row+1) {
		return row + 1
	}
	return row
}

// rejectUnknowable sets aside the changes that keep a value which is not held.
func (t *tableOperator) rejectUnknowable(in *op.Batch, flags []int64, kept *columnar.Column) error {
	for row := range in.Rows {
		if t.removed[row] || len(kept.Bytes(row)) == 0 || t.existsBefore(t.donor(row, flags)) {
			continue
		}
		t.removed[row] = true
		column := 0
		for !lists(kept.Bytes(row), column) {
			column++
		}
		err := fmt.Errorf("column %q is %s, and the job has no earlier value under this key: set the table's REPLICA IDENTITY to FULL and snapshot it again, or leave the column out",
			t.Out.Columns[column].Name, placeholder)
		if err := t.SetAside(in, row, err); err != nil {
			return err
		}
	}
	return nil
}

// fillIn returns the batch with each unavailable value replaced by the one before it.
func (t *tableOperator) fillIn(in *op.Batch, flags []int64, kept *columnar.Column) *op.Batch {
	out := t.whole.Of(in)
	for i, f := range t.values.Schema {
		column, given, filled := t.Out.Columns.Index(f.Name), in.Column(f.Name), t.filled[i]
		filled.Truncate(0)
		copied, one := 0, columnar.NewColumn(f.Type)
		for row := range in.Rows {
			if t.removed[row] || !lists(kept.Bytes(row), column) {
				continue
			}
			filled.AppendRange(given, copied, row)
			copied = row + 1
			donor := t.donor(row, flags)
			if earlier := int(t.earlier[donor]); earlier >= 0 {
				one.Truncate(0)
				one.AppendRange(filled, earlier, earlier+1)
				filled.AppendRange(one, 0, 1)
			} else {
				t.rows.Values[i].Gather(filled, t.ids[donor:donor+1])
			}
		}
		if copied > 0 {
			filled.AppendRange(given, copied, in.Rows)
			out.Columns[out.Schema.Index(f.Name)] = filled
		}
	}
	return out
}

// findChanges keeps each key's last row, if it makes a difference. It works a column at a time, so that cache misses overlap.
func (t *tableOperator) findChanges(values []*columnar.Column) {
	t.changed, t.alike, t.gone = t.changed[:0], t.alike[:0], t.gone[:0]
	for row, id := range t.ids {
		if int(t.latest[id]) != row+1 {
			continue
		}
		t.latest[id] = 0
		if t.removed[row] {
			t.gone = append(t.gone, id)
		} else if t.existed[row] {
			t.alike = append(t.alike, int32(row))
		}
		if t.existed[row] || !t.removed[row] {
			t.changed = append(t.changed, int32(row))
		}
	}
	for _, i := range t.cheapFirst {
		t.alike = slices.DeleteFunc(t.alike, func(row int32) bool { return !t.rows.Values[i].Holds(t.ids[row], values[i], int(row)) })
	}
	repeats := t.alike
	t.changed = slices.DeleteFunc(t.changed, func(row int32) bool {
		isRepeat := len(repeats) > 0 && repeats[0] == row
		if isRepeat {
			repeats = repeats[1:]
		}
		return isRepeat
	})
}

// store takes the values of the changed rows.
func (t *tableOperator) store(values []*columnar.Column) {
	ids := t.ids[:len(t.changed)]
	for i, row := range t.changed {
		ids[i] = t.ids[row]
	}
	t.rows.Touch(ids...)
	for i, cells := range t.rows.Values {
		cells.Scatter(ids, values[i])
	}
	t.rows.DeleteAll(t.gone)
}

func (t *tableOperator) truncate() error {
	if err := t.FetchAll(); err != nil {
		return err
	}
	out := op.NewBatch(t.rows.Schema())
	carry := t.Carry(out.Schema)
	for ids := range slices.Chunk(t.rows.Live(), op.BatchRows) {
		out.Reset()
		t.rows.GatherKeys(out.Columns[:t.rows.KeyColumns()], ids)
		t.rows.DeleteAll(ids)
		out.EndRemovals(len(ids))
		if err := t.Emit(carry.Of(out)); err != nil {
			return err
		}
	}
	return nil
}

func (t *tableOperator) Show(each func(*columnar.Batch) error) error {
	rows := op.NewBatch(t.rows.Schema())
	shown := op.NewProjection(rows.Schema, t.Out.Columns)
	for ids := range t.rows.All(op.BatchRows) {
		rows.Reset()
		t.rows.Gather(&rows.Batch, ids)
		if err := each(&shown.Of(rows).Batch); err != nil {
			return err
		}
	}
	return nil
}

package sink

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// netOutput changes sent rows, many at a time, and emits what differs as updates or as change events.
type netOutput struct {
	at   *op.Context
	sent *keyed.Table
	// rows are the waiting ones of a step. Each of ids, in sent, is to take that of from, or noRow.
	rows      *op.Batch
	ids, from []int32

	// before and after have a row for each change, and mark as deleted one that is absent. After has a removed row's last values.
	before, after *op.Batch
	carry         *op.Projection
	// events is nil for updates.
	events *columnar.Batch

	isSame                            []bool
	shown, gone, written, writtenFrom []int32
}

const noRow = -1

func newNetOutput(at *op.Context, sent *keyed.Table, rows *op.Batch, asEvents bool) *netOutput {
	schema := sent.Schema()
	o := &netOutput{at: at, sent: sent, rows: rows, before: op.NewBatch(schema), after: op.NewBatch(schema), carry: at.Carry(schema)}
	if asEvents {
		o.events = columnar.NewBatch(at.Out.Columns)
	}
	return o
}

// replace has a key take a row, at the next apply. A key's changes must come together.
func (o *netOutput) replace(id int32, row int) {
	if len(o.ids) > 0 && o.ids[len(o.ids)-1] == id {
		o.apply()
	}
	o.ids, o.from = append(o.ids, id), append(o.from, int32(row))
}

// apply works a column at a time, so that cache misses overlap.
func (o *netOutput) apply() {
	last := len(o.sent.Values) - 1
	heldOf, of, values := o.sent.Values[last], o.rows.Columns[o.sent.KeyColumns()], o.rows.Columns[o.sent.KeyColumns()+1:]
	o.isSame = op.Resize(o.isSame, len(o.ids))
	takesOver := o.at.TakesOver() // so the topic may have any key
	for i, id := range o.ids {
		if o.from[i] == noRow {
			o.isSame[i] = !heldOf.Valid[id] && !takesOver
		} else {
			o.isSame[i] = heldOf.Valid[id]
		}
	}
	for column, cells := range o.sent.Values[:last] {
		for i, row := range o.from {
			o.isSame[i] = o.isSame[i] && (row == noRow || cells.Holds(o.ids[i], values[column], int(row)))
		}
	}
	o.shown, o.gone, o.written, o.writtenFrom = o.shown[:0], o.gone[:0], o.written[:0], o.writtenFrom[:0]
	for i, id := range o.ids {
		row := o.from[i]
		if row == noRow {
			o.gone = append(o.gone, id)
		} else if !o.isSame[i] || !heldOf.Holds(id, of, int(row)) {
			o.written, o.writtenFrom = append(o.written, id), append(o.writtenFrom, row)
		}
		if !o.isSame[i] {
			o.shown, o.before.Deleted, o.after.Deleted = append(o.shown, id), append(o.before.Deleted, !heldOf.Valid[id]), append(o.after.Deleted, row == noRow)
		}
	}
	if o.events != nil {
		o.sent.Gather(&o.before.Batch, o.shown)
	}
	o.sent.Touch(o.written...)
	heldOf.SetRows(o.written, of, o.writtenFrom)
	for column, cells := range o.sent.Values[:last] {
		cells.SetRows(o.written, values[column], o.writtenFrom)
	}
	o.sent.Gather(&o.after.Batch, o.shown)
	o.sent.DeleteAll(o.gone)
	o.ids, o.from = o.ids[:0], o.from[:0]
}

func (o *netOutput) emit() error {
	defer o.before.Reset()
	defer o.after.Reset()
	out := o.carry.Of(o.after)
	if o.events == nil {
		return o.at.Emit(out)
	}
	o.events.Truncate(0)
	fillRows(o.events.Columns[beforeAt], o.before)
	fillRows(o.events.Columns[afterAt], o.after)
	for row := range o.after.Rows {
		operation := "u"
		if o.before.Deleted[row] {
			operation = "c"
		} else if o.after.Deleted[row] {
			operation = "d"
		}
		o.events.Columns[opAt].AppendBytes([]byte(operation))
	}
	putEvents(out, o.events)
	out.Deleted = nil
	return o.at.Emit(out)
}

// fillRows makes each row a struct, and an absent one null.
func fillRows(into *columnar.Column, rows *op.Batch) {
	fields := op.Pick(&rows.Batch, into.Type.Fields.Names())
	for row, isAbsent := range rows.Deleted {
		if isAbsent {
			into.AppendNull()
			continue
		}
		for i, field := range into.Children {
			field.AppendRange(fields[i], row, row+1)
		}
	}
}

package sink

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// netOutput gathers changes of sent rows, and emits them as updates or as change events.
type netOutput struct {
	at *op.Context
	// before and after have a row for each change, and mark as deleted one that is absent. After has a removed row's last values.
	before, after *op.Batch
	carry         *op.Projection
	// events is nil for updates.
	events *columnar.Batch
	one    [1]int32
}

func newNetOutput(at *op.Context, sent columnar.Schema, asEvents bool) *netOutput {
	o := &netOutput{at: at, before: op.NewBatch(sent), after: op.NewBatch(sent), carry: at.Carry(sent)}
	if asEvents {
		o.events = columnar.NewBatch(at.Out.Columns)
	}
	return o
}

func (o *netOutput) addBefore(sent *keyed.Table, id int32, exists bool) {
	if o.events != nil {
		o.add(o.before, sent, id, exists)
	}
}

func (o *netOutput) addAfter(sent *keyed.Table, id int32, exists bool) {
	o.add(o.after, sent, id, exists)
}

func (o *netOutput) add(to *op.Batch, sent *keyed.Table, id int32, exists bool) {
	o.one[0] = id
	sent.Gather(&to.Batch, o.one[:])
	to.Deleted = append(to.Deleted, !exists)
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

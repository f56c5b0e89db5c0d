package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/agenda"
	"github.com/varve-stream/varve/internal/scope"
)

// broadcastInput is the index of a function's broadcast side among its inputs.
const broadcastInput = 1

const broadcastsTable = "__broadcasts"

// BroadcastHandler takes one row, or one tombstone's key, on the broadcast side.
type BroadcastHandler func(in *columnar.Batch, row int, tombstone bool) error

// BroadcastSide is a function's second input. Its rows reach every partition
// through a repartition topic, so commits, epochs and restores hold for them as for any other.
type BroadcastSide struct {
	Reads []string
	// InTimeOrder makes both inputs wait for the watermark, and take turns by event time.
	InTimeOrder, TakesTombstones bool
	Bind                         func(input columnar.Schema) (func(*Call) BroadcastHandler, error)

	input      columnar.Schema
	newHandler func(*Call) BroadcastHandler
}

func (b *BroadcastSide) isOrdered() bool { return b != nil && b.InTimeOrder }

func (f *Function) describeBroadcast(in edge, report reporter) {
	b, before := *f.Broadcast, report.count() // a copy, since an earlier plan may be running on this one
	f.Broadcast = &b
	in.requireAppendOnly(report)
	if b.input = in.fields(b.Reads, report); b.InTimeOrder {
		in.requireEventTime(report)
	}
	if b.InTimeOrder && f.AsTheyArrive {
		report.errorf("its rows cannot come both AsTheyArrive and InTimeOrder: keep one of the two")
	}
	if report.count() > before {
		return
	}
	var err error
	if b.newHandler, err = b.Bind(b.input); err != nil {
		report.errorf("its broadcast: %v", err)
	}
}

// broadcastSide returns nil unless that input of the node is one.
func (n *node) broadcastSide(input int) *BroadcastSide {
	if f, ok := n.Step.(*Function); ok && input == broadcastInput {
		return f.Broadcast
	}
	return nil
}

// waitsFor reports whether an input's watermark counts for the node.
func (n *node) waitsFor(input int) bool {
	b := n.broadcastSide(input)
	return b == nil || b.InTimeOrder
}

// broadcaster is a function's broadcast side at work.
type broadcaster struct {
	*functionOperator
	handler BroadcastHandler
	rows    *view
}

func newBroadcaster(op *functionOperator) *broadcaster {
	b, from := op.function.Broadcast, op.inputs[broadcastInput].carried
	schema := b.input
	if b.InTimeOrder {
		schema = slices.Concat(schema, slices.DeleteFunc(slices.Clone(timeSchema), func(f columnar.Field) bool { return schema.Index(f.Name) >= 0 }))
	}
	return &broadcaster{op, b.newHandler(op.call), newView(from, schema)}
}

// take applies rows at once.
func (b *broadcaster) take(in *rows) error {
	in = b.rows.of(in)
	for row := range in.Rows {
		if err := b.apply(in, row, in.tombstones, max(b.fired, b.inputMark().Time)); err != nil {
			return err
		}
	}
	return b.finish()
}

func (b *broadcaster) apply(in *rows, row int, tombstone bool, at int64) error {
	attempt := func() error { return b.run(in, row, tombstone, at) }
	return b.settle(attempt(), func() aside { return b.aboutRow(in, row) }, attempt)
}

func (b *broadcaster) run(in *rows, row int, tombstone bool, at int64) (cause error) {
	defer b.endRun(&cause)
	defer recoverCall(&cause)
	b.call.Key, b.call.Time, b.call.Wall, b.call.Upcoming = b.call.Key[:0], at, b.partition.now(), func(func([]byte) bool) {}
	if err := b.handler(&in.Batch, row, tombstone); err != nil {
		return err
	}
	return b.called(at, nil)
}

// heldBroadcasts keeps a broadcast's rows until the watermark has passed them.
type heldBroadcasts struct {
	*broadcaster
	waiting *buffer
	due     agenda.Agenda
	one     *rows
}

func newHeldBroadcasts(b *broadcaster) *heldBroadcasts {
	kept := slices.DeleteFunc(slices.Clone(b.rows.Schema), func(f columnar.Field) bool { return f.Name == watermarkColumn })
	return &heldBroadcasts{broadcaster: b, waiting: newBufferOf(b.site, broadcastsTable, b.rows.Schema, kept, flagSchema), one: newRows(kept)}
}

// hold drops nothing as late, since a lost rule would be wrong for ever. A late row takes the time of its own
// partition's watermark, which no batching changes. One whose time is null or too far ahead comes next.
func (h *heldBroadcasts) hold(in *rows) {
	in = h.rows.of(in)
	ids, believed := h.waiting.store(in), in.Column(watermarkColumn)
	for row, id := range ids {
		at := h.fired
		if !believed.IsNull(row) {
			at = max(at, h.waiting.time.Ints[id], believed.Ints[row])
		}
		h.waiting.time.Ints[id], h.waiting.time.Valid[id] = at, true
		if in.tombstones {
			h.waiting.extra[0].Ints[id], h.waiting.extra[0].Valid[id] = 1, true
		}
	}
	h.schedule(ids)
}

func (h *heldBroadcasts) schedule(ids []int32) {
	for _, id := range ids {
		h.due.Add(plus(h.waiting.time.Ints[id], 1), id)
	}
}

// release applies the rows that are due, each after the timers and other rows before its time.
func (h *heldBroadcasts) release(upTo int64, rowsBefore func(time int64) error) error {
	for _, id := range slices.SortedFunc(h.due.Due(upTo), h.waiting.compare) {
		at := h.waiting.time.Ints[id]
		err := rowsBefore(at)
		if err == nil {
			err = h.fireTimers(scope.EventClock, at)
		}
		if err == nil {
			err = h.apply(h.waiting.gather(h.one, []int32{id}), 0, h.waiting.extra[0].Valid[id], at)
		}
		if h.waiting.table.Delete(id); err != nil {
			return err
		}
	}
	return nil
}

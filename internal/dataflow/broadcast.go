package dataflow

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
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

func (b *broadcaster) run(in *rows, row int, tombstone bool, at int64) error {
	b.call.Key, b.call.Wall, b.call.Upcoming = b.call.Key[:0], b.partition.now(), func(func([]byte) bool) {}
	return b.callAlone(at, nil, func() error { return b.handler(&in.Batch, row, tombstone) })
}

// heldBroadcasts keeps a broadcast's rows until the watermark has passed them.
type heldBroadcasts struct {
	*broadcaster
	waiting *buffer
	due     timeheap.Heap
	one     *rows
	// tails are by input partition.
	tails map[place]*tail
}

// tail is what decides where the next row of an input partition may stand among those that wait.
type tail struct {
	// latest is the largest order that a row has had, and latestAt when that row takes effect.
	latest   []byte
	latestAt int64
	// tombstones may have been applied since, and their ids used again.
	tombstones []int32
}

func newHeldBroadcasts(b *broadcaster) *heldBroadcasts {
	kept := slices.DeleteFunc(slices.Clone(b.rows.Schema), func(f columnar.Field) bool { return f.Name == watermarkColumn })
	return &heldBroadcasts{broadcaster: b, waiting: newBufferOf(b.site, broadcastsTable, b.rows.Schema, kept, flagSchema), one: newRows(kept), tails: map[place]*tail{}}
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
		h.keepPartitionOrder(id)
		h.due.Add(plus(h.waiting.time.Ints[id], 1), id)
	}
}

// keepPartitionOrder keeps a tombstone between the rows that came before and after it in its partition,
// since it has only its record's timestamp, which is from another clock than theirs.
func (h *heldBroadcasts) keepPartitionOrder(id int32) {
	b := h.waiting
	own := b.placeOf(id)
	if own.topic == 0 {
		return
	}
	partition := place{topic: own.topic, partition: own.partition}
	if h.tails[partition] == nil {
		h.tails[partition] = &tail{latestAt: never}
	}
	t, order := h.tails[partition], b.order.Bytes(id)
	isAfterLatest := cmp.Or(cmp.Compare(b.time.Ints[id], t.latestAt), bytes.Compare(order, t.latest)) >= 0
	if b.extra[0].Valid[id] {
		if !isAfterLatest {
			h.retime(id, t.latestAt, t.latest)
		}
		t.tombstones = append(t.tombstones, id)
		return
	}
	if isAfterLatest {
		t.latest, t.latestAt = append(t.latest[:0], order...), b.time.Ints[id]
	}
	for _, tombstone := range t.tombstones {
		if !b.table.IsLive(tombstone) || !b.extra[0].Valid[tombstone] || b.compare(tombstone, id) < 0 {
			continue
		}
		if at := b.placeOf(tombstone); at.topic == own.topic && at.partition == own.partition && at.offset < own.offset {
			h.retime(tombstone, t.latestAt, t.latest)
			h.due.Add(plus(t.latestAt, 1), tombstone)
		}
	}
	t.tombstones = t.tombstones[:0]
}

// retime gives a row the time of another, whose order is given. Their offsets then decide between them.
func (h *heldBroadcasts) retime(id int32, at int64, order []byte) {
	b := h.waiting
	b.table.Touch(id)
	b.time.Ints[id] = at
	b.order.SetBytes(id, slices.Concat(order[:orderedBytes], b.order.Bytes(id)[orderedBytes:]))
}

// release applies the rows that are due, each after the timers and other rows before its time.
func (h *heldBroadcasts) release(upTo int64, allBefore func(time int64) (bool, error)) (done bool, err error) {
	// A tombstone that was retimed has a second entry, whose id may since be another row's.
	due := slices.DeleteFunc(slices.Collect(h.due.Due(upTo)), func(id int32) bool {
		return !h.waiting.table.IsLive(id) || h.waiting.time.Ints[id] >= upTo
	})
	slices.Sort(due)
	due = slices.Compact(due)
	slices.SortFunc(due, h.waiting.compare)
	for i, id := range due {
		at := h.waiting.time.Ints[id]
		if done, err = allBefore(at); err != nil {
			return false, err
		}
		if !done || h.partition.mustYield() {
			for _, id := range due[i:] {
				h.due.Add(plus(h.waiting.time.Ints[id], 1), id)
			}
			return false, nil
		}
		h.partition.hasWorked = true
		err = h.apply(h.waiting.gatherPlaced(h.one, []int32{id}), 0, h.waiting.extra[0].Valid[id], at)
		if h.waiting.table.Delete(id); err != nil {
			return false, err
		}
	}
	return true, nil
}

package function

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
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

func (f *Function) describeBroadcast(in op.Edge, report op.Reporter) {
	b, before := *f.Broadcast, report.Count() // a copy, since an earlier plan may be running on this one
	f.Broadcast = &b
	in.RequireAppendOnly(report)
	b.input = in.Fields(b.Reads, report)
	if b.InTimeOrder {
		in.RequireEventTime(report)
	}
	if report.Count() > before {
		return
	}
	var err error
	if b.newHandler, err = b.Bind(b.input); err != nil {
		report.Errorf("its broadcast: %v", err)
	}
}

// broadcaster is a function's broadcast side at work.
type broadcaster struct {
	*functionOperator
	handler BroadcastHandler
	rows    *op.Projection
}

func newBroadcaster(operator *functionOperator) *broadcaster {
	b, from := operator.function.Broadcast, operator.In[broadcastInput].Carried
	schema := b.input
	if b.InTimeOrder {
		schema = slices.Concat(schema, slices.DeleteFunc(slices.Clone(op.TimeSchema), func(f columnar.Field) bool { return schema.Index(f.Name) >= 0 }))
	}
	return &broadcaster{operator, b.newHandler(operator.call), op.NewProjection(from, schema)}
}

// take applies rows at once.
func (b *broadcaster) take(in *op.Batch) error {
	in = b.rows.Of(in)
	for row := range in.Rows {
		if err := b.apply(in, row, in.Tombstones, max(b.Fired(), b.Watermark())); err != nil {
			return err
		}
	}
	return b.finish()
}

func (b *broadcaster) apply(in *op.Batch, row int, tombstone bool, at int64) error {
	attempt := func() error { return b.run(in, row, tombstone, at) }
	return b.settle(attempt(), func(cause error) error { return b.SetAside(in, row, cause) }, attempt)
}

func (b *broadcaster) run(in *op.Batch, row int, tombstone bool, at int64) error {
	b.call.Key, b.call.Wall, b.call.Upcoming = b.call.Key[:0], b.Now(), func(func([]byte) bool) {}
	return b.callAlone(at, nil, func() error { return b.handler(&in.Batch, row, tombstone) })
}

// heldBroadcasts keeps a broadcast's rows until the watermark has passed them.
type heldBroadcasts struct {
	*broadcaster
	waiting *buffer.Buffer
	due     timeheap.Heap
	one     *op.Batch
	// tails are by input partition.
	tails map[op.Place]*tail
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
	kept := slices.DeleteFunc(slices.Clone(b.rows.Schema), func(f columnar.Field) bool { return f.Name == op.WatermarkColumn })
	return &heldBroadcasts{broadcaster: b, waiting: buffer.NewOf(b.Context, broadcastsTable, b.rows.Schema, kept, buffer.FlagSchema), one: op.NewBatch(kept), tails: map[op.Place]*tail{}}
}

// hold drops nothing as late, since a lost rule would be wrong for ever. A late row takes the time of its own
// partition's watermark, which no batching changes. One whose time is null or too far ahead comes next.
func (h *heldBroadcasts) hold(in *op.Batch) {
	in = h.rows.Of(in)
	ids, believed := h.waiting.Store(in), in.Column(op.WatermarkColumn)
	for row, id := range ids {
		at := h.Fired()
		if !believed.IsNull(row) {
			at = max(at, h.waiting.Time.Ints[id], believed.Ints[row])
		}
		h.waiting.Time.Ints[id], h.waiting.Time.Valid[id] = at, true
		if in.Tombstones {
			h.waiting.Extra[0].Ints[id], h.waiting.Extra[0].Valid[id] = 1, true
		}
	}
	h.schedule(ids)
}

func (h *heldBroadcasts) schedule(ids []int32) {
	for _, id := range ids {
		h.keepPartitionOrder(id)
		h.due.Add(eventtime.Plus(h.waiting.Time.Ints[id], 1), id)
	}
}

// keepPartitionOrder keeps a tombstone between the rows that came before and after it in its partition,
// since it has only its record's timestamp, which is from another clock than theirs.
func (h *heldBroadcasts) keepPartitionOrder(id int32) {
	b := h.waiting
	own := b.PlaceOf(id)
	if own.Topic == 0 {
		return
	}
	partition := op.Place{Topic: own.Topic, Partition: own.Partition}
	if h.tails[partition] == nil {
		h.tails[partition] = &tail{latestAt: eventtime.Never}
	}
	t, order := h.tails[partition], b.Order.Bytes(id)
	isAfterLatest := cmp.Or(cmp.Compare(b.Time.Ints[id], t.latestAt), bytes.Compare(order, t.latest)) >= 0
	if b.Extra[0].Valid[id] {
		if !isAfterLatest {
			h.retime(id, t.latestAt, t.latest)
		}
		t.tombstones = append(t.tombstones, id)
		return
	}
	if isAfterLatest {
		t.latest, t.latestAt = append(t.latest[:0], order...), b.Time.Ints[id]
	}
	for _, tombstone := range t.tombstones {
		if !b.Table.IsLive(tombstone) || !b.Extra[0].Valid[tombstone] || b.Compare(tombstone, id) < 0 {
			continue
		}
		if at := b.PlaceOf(tombstone); at.Topic == own.Topic && at.Partition == own.Partition && at.Offset < own.Offset {
			h.retime(tombstone, t.latestAt, t.latest)
			h.due.Add(eventtime.Plus(t.latestAt, 1), tombstone)
		}
	}
	t.tombstones = t.tombstones[:0]
}

// retime gives a row the time of another, whose order is given. Their offsets then decide between them.
func (h *heldBroadcasts) retime(id int32, at int64, order []byte) {
	b := h.waiting
	b.Table.Touch(id)
	b.Time.Ints[id] = at
	b.Order.SetBytes(id, slices.Concat(order[:op.OrderedBytes], b.Order.Bytes(id)[op.OrderedBytes:]))
}

// release applies the rows that are due, each after the timers and other rows before its time.
func (h *heldBroadcasts) release(upTo int64, allBefore func(time int64) (bool, error)) (done bool, err error) {
	// A tombstone that was retimed has a second entry, whose id may since be another row's.
	due := slices.DeleteFunc(slices.Collect(h.due.Due(upTo)), func(id int32) bool {
		return !h.waiting.Table.IsLive(id) || h.waiting.Time.Ints[id] >= upTo
	})
	slices.Sort(due)
	due = slices.Compact(due)
	slices.SortFunc(due, h.waiting.Compare)
	for i, id := range due {
		at := h.waiting.Time.Ints[id]
		if done, err = allBefore(at); err != nil {
			return false, err
		}
		if !done || h.MustYield() {
			for _, id := range due[i:] {
				h.due.Add(eventtime.Plus(h.waiting.Time.Ints[id], 1), id)
			}
			return false, nil
		}
		err = h.Step(func(int) (int, error) {
			return 0, h.apply(h.waiting.GatherPlaced(h.one, []int32{id}), 0, h.waiting.Extra[0].Valid[id], at)
		})
		h.waiting.Table.Delete(id)
		if err != nil {
			return false, err
		}
	}
	return true, nil
}

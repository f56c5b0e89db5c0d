// Package dedupe drops repeats.
package dedupe

import (
	"cmp"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Dedupe keeps each key's first row, and drops those less than Within after it.
// A Within of zero is for ever. A row waits for the watermark, since an earlier one may still come.
// A key is remembered for twice Within, so that a row up to Within behind the watermark can still be judged.
type Dedupe struct {
	By     []string
	Within time.Duration

	key   columnar.Schema
	reads op.Names
}

// Kind implements op.Step.
func (*Dedupe) Kind() op.Kind { return op.Kind{Name: "dedupe"} }

// Plan implements op.Step.
func (d *Dedupe) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in := inputs[0]
	in.RequireAppendOnly(report)
	in.RequireEventTime(report)
	d.key, d.reads = in.ShownKey(d.By, report.At("by")), op.NamesIn(buffer.Schema(in))
	if len(d.By) == 0 {
		report.Errorf("it needs the columns that make two rows the same, as in by: [id]")
	}
	if d.Within < 0 {
		report.At("within").Errorf("within cannot be negative")
	}
	return op.Props{
		Out:    op.Edge{Columns: in.Columns, Hidden: op.TimeSchema, PlacedBy: in.PlacedBy, EventColumn: in.ShownEventColumn()},
		Keyed:  &op.Keying{By: d.By, Local: in.Keeps(d.By)},
		State:  &op.State{Key: d.key, Parts: parts.Keyed(d.key, nil).Rows(inputs)},
		Clocks: op.Clocks{Event: &op.LateRule{Slack: d.within()}},
	}
}

func (d *Dedupe) within() int64 { return cmp.Or(int64(d.Within), eventtime.Forever) }

// Needs implements op.Step.
func (d *Dedupe) Needs(op.Names) op.Names { return d.reads }

// Open implements op.Step.
func (d *Dedupe) Open(at *op.Context) (op.Operator, error) {
	return &dedupeOperator{
		Context: at, within: d.within(), key: op.NewBatch(d.key), replay: newReplay(at),
		seen: at.NewTable("seen", d.key, columnar.Schema{{Name: "__kept", Type: op.TimestampType}}), waiting: buffer.New(at, "waiting", 0, nil),
	}, nil
}

type dedupeOperator struct {
	*op.Context
	op.NoFlush
	within  int64
	waiting *buffer.Buffer
	// seen holds the time of the row last kept for each key.
	seen *keyed.Table
	// due is for waiting rows. Expiries has an entry per key in seen, at or before its expiry.
	due, expiries          timeheap.Heap
	overtaken              op.LateCheck
	key                    *op.Batch
	replay                 *replay
	queue, ids, keys, kept []int32
}

func (d *dedupeOperator) Push(_ int, in *op.Batch) error {
	oldest := eventtime.Never
	if d.within != eventtime.Forever {
		oldest = eventtime.Plus(d.Passed(), -d.within)
	}
	in, err := d.overtaken.Admit(d.Context, in, in.Column(op.TimeColumn).Ints, oldest)
	if err != nil {
		return err
	}
	d.ids = d.ids[:0]
	for _, id := range d.waiting.Store(in) {
		if t := d.waiting.Time.Ints[id]; t < d.Fired() {
			d.ids = append(d.ids, id)
		} else {
			d.due.Add(t+1, id)
		}
	}
	return d.judge(d.ids)
}

func (d *dedupeOperator) schedule(ids []int32) {
	for _, id := range ids {
		d.due.Add(d.waiting.Time.Ints[id]+1, id)
	}
}

func (d *dedupeOperator) Fire(upTo int64) (done bool, err error) {
	d.queue = d.waiting.Enqueue(d.queue, &d.due, upTo)
	if done, err = d.WorkThrough(&d.queue, d.judge); !done {
		return false, err
	}
	for key := range d.expiries.Due(upTo) {
		if d.expiry(key) > upTo {
			d.watch(key)
		} else {
			d.seen.Delete(key)
		}
	}
	return true, nil
}

// judge emits those of some waiting rows that are no repeats, and deletes them all.
// A row from before its key's kept one is less than within from it, or it would have been late.
func (d *dedupeOperator) judge(ids []int32) error {
	if len(ids) == 0 {
		return nil
	}
	keptAt := d.seen.Values[0]
	d.keys, d.kept = op.Resize(d.keys, len(ids)), d.kept[:0]
	d.seen.Intern(d.waiting.Gather(d.key, ids).Columns, d.keys)
	for row, key := range d.keys {
		t, isNew := d.waiting.Time.Ints[ids[row]], !keptAt.Valid[key]
		if !isNew && (d.within == eventtime.Forever || t < eventtime.Plus(keptAt.Ints[key], d.within)) {
			continue
		}
		d.seen.Touch(key)
		keptAt.Ints[key], keptAt.Valid[key] = t, true
		d.kept = append(d.kept, ids[row])
		if isNew {
			d.watch(key)
		}
	}
	err := d.replay.send(d.waiting, d.kept)
	d.waiting.Table.DeleteAll(ids)
	return err
}

func (d *dedupeOperator) expiry(key int32) int64 {
	if d.within == eventtime.Forever {
		return eventtime.Forever
	}
	return eventtime.Plus(eventtime.Plus(d.seen.Values[0].Ints[key], d.within), d.within)
}

func (d *dedupeOperator) watch(key int32) {
	if at := d.expiry(key); at != eventtime.Forever {
		d.expiries.Add(at, key)
	}
}

func (d *dedupeOperator) LastDue() int64 { return d.due.Last() }

func (d *dedupeOperator) NextDue() int64 { return min(d.due.Next(), d.expiries.Next()) }

func (d *dedupeOperator) Index(rows func(*keyed.Table) []int32) {
	d.schedule(d.waiting.InOrder(rows))
	for _, key := range rows(d.seen) {
		d.watch(key)
	}
}

func (d *dedupeOperator) Forget() { d.due, d.expiries, d.queue = timeheap.Heap{}, timeheap.Heap{}, nil }

func (d *dedupeOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if table != d.seen {
		return d.waiting.DuesAfter(0)
	}
	return func(key int32) keyed.Dues { return op.FiresAt(d.expiry(key)) }
}

// replay emits buffered rows as they came.
type replay struct {
	node   *op.Context
	rows   *op.Batch
	carry  *op.Projection
	stamps *op.Stamps
}

func newReplay(at *op.Context) *replay {
	return &replay{at, op.NewBatch(at.Out.Columns), at.Carry(at.Out.Columns), op.NewStamps(at.Carried)}
}

// send leaves it to the next node's late filter to judge a row that is behind this node's time.
func (r *replay) send(from *buffer.Buffer, ids []int32) error {
	r.stamps.Reset()
	for row, id := range ids {
		r.stamps.Add(from.Time.Ints[id], from.Order.Bytes(id))
		if r.stamps.Wanted && from.Time.Ints[id] < r.node.Fired() {
			r.stamps.Watermark.Ints[row] = r.node.Fired()
		}
	}
	return r.node.Emit(r.stamps.Onto(r.carry.Of(from.GatherPlaced(r.rows, ids))))
}

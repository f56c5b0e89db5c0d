package dataflow

import (
	"cmp"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Dedupe keeps each key's first row, and drops those less than Within after it.
// A Within of zero is for ever. A row waits for the watermark, since an earlier one may still come.
// A key is remembered for twice Within, so that a row up to Within behind the watermark can still be judged.
type Dedupe struct {
	By     []string
	Within time.Duration

	key columnar.Schema
}

func (*Dedupe) kind() string { return "dedupe" }

func (d *Dedupe) describe(inputs []edge, report reporter) edge {
	in := inputs[0]
	in.requireAppendOnly(report)
	in.requireEventTime(report)
	if d.key = in.shownKey(d.By, report.at("by")); len(d.By) == 0 {
		report.errorf("it needs the columns that make two rows the same, as in by: [id]")
	}
	if d.Within < 0 {
		report.at("within").errorf("within cannot be negative")
	}
	return edge{columns: in.columns, hidden: timeSchema, placedBy: in.placedBy}
}

func (d *Dedupe) approach(inputs []edge) approach {
	return approach{key: d.By, local: inputs[0].keeps(d.By), gate: &gate{slack: d.within()}}
}

func (d *Dedupe) within() int64 { return cmp.Or(int64(d.Within), forever) }

func (*Dedupe) needs(n *node, _ names) names {
	return names{}.with(bufferedSchema(n.inputs[0].out).Names()...)
}

func (d *Dedupe) stateParts(n *node) map[string]string {
	return bufferParts(map[string]string{"the key": "(" + heldSchema(d.key).String() + ")"}, "the input", n.inputs[0].out)
}

func (d *Dedupe) open(at *site) (operator, error) {
	return &dedupeOperator{
		site: at, within: d.within(), key: newRows(d.key), replay: newReplay(at),
		seen: at.newTable("seen", d.key, columnar.Schema{{Name: "__kept", Type: timestampType}}), waiting: newBuffer(at, "waiting", 0, nil),
	}, nil
}

type dedupeOperator struct {
	*site
	within  int64
	waiting *buffer
	// seen holds the time of the row last kept for each key.
	seen *keyed.Table
	// due is for waiting rows. Expiries has an entry per key in seen, at or before its expiry.
	due, expiries          timeheap.Heap
	overtaken              overtaken
	key                    *rows
	replay                 *replay
	queue, ids, keys, kept []int32
}

func (d *dedupeOperator) push(_ int, in *rows) error {
	oldest := never
	if d.within != forever {
		oldest = plus(d.passed(), -d.within)
	}
	in, err := d.overtaken.admit(d.site, in, in.Column(timeColumn).Ints, oldest)
	if err != nil {
		return err
	}
	d.ids = d.ids[:0]
	for _, id := range d.waiting.store(in) {
		if t := d.waiting.time.Ints[id]; t < d.fired {
			d.ids = append(d.ids, id)
		} else {
			d.due.Add(t+1, id)
		}
	}
	return d.judge(d.ids)
}

func (d *dedupeOperator) schedule(ids []int32) {
	for _, id := range ids {
		d.due.Add(d.waiting.time.Ints[id]+1, id)
	}
}

func (d *dedupeOperator) fire(upTo int64) (done bool, err error) {
	d.queue = d.waiting.enqueue(d.queue, &d.due, upTo)
	if done, err = d.workThrough(&d.queue, d.judge); !done {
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
	d.keys, d.kept = resize(d.keys, len(ids)), d.kept[:0]
	d.seen.Intern(d.waiting.gather(d.key, ids).Columns, d.keys)
	for row, key := range d.keys {
		t, isNew := d.waiting.time.Ints[ids[row]], !keptAt.Valid[key]
		if !isNew && (d.within == forever || t < plus(keptAt.Ints[key], d.within)) {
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
	d.waiting.table.DeleteAll(ids)
	return err
}

func (d *dedupeOperator) expiry(key int32) int64 {
	if d.within == forever {
		return forever
	}
	return plus(plus(d.seen.Values[0].Ints[key], d.within), d.within)
}

func (d *dedupeOperator) watch(key int32) {
	if at := d.expiry(key); at != forever {
		d.expiries.Add(at, key)
	}
}

func (d *dedupeOperator) lastDue() int64 { return d.due.Last() }

func (d *dedupeOperator) nextDue() int64 { return min(d.due.Next(), d.expiries.Next()) }

func (d *dedupeOperator) index(rows func(*keyed.Table) []int32) {
	d.schedule(d.waiting.inOrder(rows))
	for _, key := range rows(d.seen) {
		d.watch(key)
	}
}

func (d *dedupeOperator) forget() { d.due, d.expiries, d.queue = timeheap.Heap{}, timeheap.Heap{}, nil }

func (d *dedupeOperator) dues(table *keyed.Table) func(int32) keyed.Dues {
	if table != d.seen {
		return d.waiting.duesAfter(0)
	}
	return func(key int32) keyed.Dues { return firesAt(d.expiry(key)) }
}

// replay emits buffered rows as they came.
type replay struct {
	site   *site
	rows   *rows
	carry  *view
	stamps *stamps
}

func newReplay(at *site) *replay {
	return &replay{at, newRows(at.out.columns), newView(at.out.columns, at.carried), newStamps(at)}
}

// send leaves it to the next node's gate to judge a row that is behind this node's time.
func (r *replay) send(from *buffer, ids []int32) error {
	r.stamps.reset()
	for row, id := range ids {
		r.stamps.add(from.time.Ints[id], from.order.Bytes(id))
		if r.stamps.wanted && from.time.Ints[id] < r.site.fired {
			r.stamps.watermark.Ints[row] = r.site.fired
		}
	}
	return r.site.emit(r.stamps.onto(r.carry.of(from.gatherPlaced(r.rows, ids))))
}

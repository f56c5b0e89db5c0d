package over

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/multiset"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// A row's flag is null while it waits. Then it is emitted, and then released, once no later row's range can have it.
const (
	emitted = iota
	released
)

// timedOperator takes the rows of one time after another. All of a row's peers have its time, so no later row changes its results.
// It stores the rows that wait or are still needed, and for each key the accumulators and what it must know of dropped rows.
//
// Invariant: the placed rows are those that have been emitted, and those in the queue. No row is released while the queue has any.
type timedOperator struct {
	*op.Context
	*partitions
	op.NoFlush
	kept  *buffer.Buffer
	flags *keyed.Cells
	// A key needs its last keptRows rows, its last keptGroups groups of peers, and the rows of the last keptTime.
	keptRows, keptGroups int
	keptTime             int64
	waiting, releases    timeheap.Heap
	queue                []int32
	overtaken            op.LateCheck

	key                *op.Batch
	keyIDs, sent, gone []int32
	out                *op.Batch
	failed             []columnar.RowError
	fitting            op.Selection
	carry              *op.Projection
	stamps             *op.Stamps
}

func newTimedOperator(o *Over, at *op.Context) *timedOperator {
	kept := buffer.New(at, "rows", 0, buffer.FlagSchema)
	t := &timedOperator{
		Context: at, kept: kept, flags: kept.Extra[0], partitions: newPartitions(o, at.In[0].Edge, kept.Table, kept.Cells, at.NewTable),
		key: op.NewBatch(o.key), out: op.NewBatch(at.Out.Columns), carry: at.Carry(at.Out.Columns), stamps: op.NewStamps(at.Carried),
	}
	for _, f := range o.functions {
		switch back := -min(f.start.steps, f.end.steps); {
		case f.family == shifting:
			t.keptRows = max(t.keptRows, -f.shift())
		case f.start.unit == Rows:
			t.keptRows = max(t.keptRows, back)
		case f.start.unit == Groups:
			t.keptGroups = max(t.keptGroups, back)
		default:
			t.keptTime = max(t.keptTime, int64(back))
		}
	}
	return t
}

func (t *timedOperator) Push(_ int, in *op.Batch) error {
	in, err := t.overtaken.Admit(t.Context, in, in.Column(op.TimeColumn).Ints, t.Passed())
	if err != nil {
		return err
	}
	for _, id := range t.kept.Store(in) {
		t.waiting.Add(t.dueOf(id), id)
	}
	return nil
}

func (t *timedOperator) dueOf(id int32) int64 {
	switch due := t.kept.Time.Ints[id] + 1; {
	case !t.flags.Valid[id]:
		return due
	case t.flags.Ints[id] == emitted:
		return eventtime.Plus(due, t.keptTime)
	}
	return eventtime.Forever
}

func (t *timedOperator) Fire(upTo int64) (done bool, err error) {
	isDone := func() bool { return len(t.queue) == 0 && (t.NextDue() > upTo || t.NextDue() == eventtime.Forever) }
	if isDone() {
		return true, nil
	}
	return t.InSteps(func(most int) (rows int, done bool, err error) {
		t.out.Reset()
		t.sent, t.gone, t.failed = t.sent[:0], t.gone[:0], t.failed[:0]
		for ; rows < most && !isDone(); rows++ {
			if len(t.queue) == 0 && t.waiting.Next() <= t.releases.Next() {
				t.queue = slices.AppendSeq(t.queue, t.waiting.Due(t.waiting.Next()))
				t.placeLast(t.queue)
			}
			if len(t.queue) == 0 {
				t.release(t.releases.Pop())
			} else {
				t.compute(t.queue[0])
				t.queue = t.queue[1:]
			}
		}
		err = t.send()
		t.rows.DeleteAll(t.gone)
		return rows, isDone(), err
	})
}

// placeLast sorts rows, and puts them after their keys' others. After a load a slider may have some already, and finds them where they were.
func (t *timedOperator) placeLast(all []int32) {
	slices.SortFunc(all, t.compare)
	for ids := range slices.Chunk(all, op.BatchRows) {
		t.keyIDs = op.Resize(t.keyIDs, len(ids))
		t.keys.Intern(t.kept.Gather(t.key, ids).Columns, t.keyIDs)
		for row, id := range ids {
			t.place(t.keyIDs[row], id, func(int32, int32) int { return 1 })
		}
	}
}

// change returns a row's partition, after it has flagged the row.
func (t *timedOperator) change(id int32, flag int64) partition {
	t.rows.Touch(id)
	t.flags.Ints[id], t.flags.Valid[id] = flag, true
	if len(t.keys.Values) > 0 {
		t.keys.Touch(t.keyOf[id])
	}
	return t.of(t.keyOf[id])
}

func (t *timedOperator) compute(id int32) {
	p, row := t.change(id, emitted), int(t.placed.Rank(id))
	for i, c := range t.calls {
		if p.evaluate(c, row, t.out.Columns[len(t.kept.Columns)+i]) {
			t.failed = append(t.failed, columnar.RowError{Row: len(t.sent), Err: c.overflowError()})
		}
	}
	t.sent = append(t.sent, id)
	t.releases.Add(t.dueOf(id), id)
}

// release drops what a key no longer needs, and then the key unless it must remember something.
func (t *timedOperator) release(id int32) {
	p := t.change(id, released)
	for ; p.size > t.keptRows && (t.keptGroups == 0 || t.leaders.Total(p.key) > int64(t.keptGroups)); p = t.of(p.key) {
		first := t.placed.First(p.key)
		if t.flags.Ints[first] != released {
			return
		}
		p.drop(first)
		t.gone = append(t.gone, first)
	}
	if t.passed == nil && t.placed.First(p.key) == multiset.None {
		t.keys.Delete(p.key)
	}
}

// drop unplaces the first row. It lives on in the calls that are cumulative.
func (p *partition) drop(first int32) {
	rows, groups := p.dropped()
	for _, c := range p.calls {
		switch {
		case c.slider != nil && c.isCumulative():
			_, end := c.slider.frameOf(p.key)
			c.slider.slide(p, 0, max(end, 1))
			c.slider.setFrame(p.key, 0, max(end, 1)-1)
		case c.slider != nil:
			c.slider.follow(p, 0, -1)
		case c.picked != nil && c.choose(-rows, 1) == 0:
			c.picked.Copy(p.key, c.argument, first)
		}
	}
	groups += int(p.leaders.Total(p.key))
	if p.unplace(first); p.passed != nil {
		setCount(p.passed[0], p.key, rows+1)
		setCount(p.passed[1], p.key, groups-int(p.leaders.Total(p.key)))
	}
}

// send leaves out a row with a sum that does not fit, as a bad one. It still counts for others.
func (t *timedOperator) send() error {
	for i, cells := range t.kept.Columns {
		cells.Gather(t.out.Columns[i], t.sent)
	}
	t.out.Rows, t.failed = len(t.sent), op.FirstPerRow(t.failed)
	t.stamps.Reset()
	for _, id := range t.sent {
		t.out.Places = append(t.out.Places, t.kept.PlaceOf(id))
		t.stamps.Add(t.kept.Time.Ints[id], t.kept.Order.Bytes(id))
	}
	if err := t.Reject(t.out, t.failed); err != nil {
		return err
	}
	return t.Emit(t.fitting.Without(t.stamps.Onto(t.carry.Of(t.out)), t.failed))
}

func (t *timedOperator) NextDue() int64 { return min(t.waiting.Next(), t.releases.Next()) }

func (t *timedOperator) LastDue() int64 { return t.waiting.Last() }

func (t *timedOperator) Index(rows func(*keyed.Table) []int32) {
	var past []int32
	for _, id := range t.kept.InOrder(rows) {
		if !t.flags.Valid[id] {
			t.waiting.Add(t.dueOf(id), id)
		} else if past = append(past, id); t.flags.Ints[id] == emitted {
			t.releases.Add(t.dueOf(id), id)
		}
	}
	t.placeLast(past)
	for _, s := range t.sliders {
		s.Index(rows)
	}
}

func (t *timedOperator) Forget() {
	t.forget()
	t.waiting, t.releases, t.queue = timeheap.Heap{}, timeheap.Heap{}, nil
}

func (t *timedOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if table != t.rows {
		return nil
	}
	return func(id int32) keyed.Dues { return op.FiresAt(t.dueOf(id)) }
}

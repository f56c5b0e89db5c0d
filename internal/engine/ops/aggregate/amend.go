package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// sentSchema says whether a group has been emitted as it now is. The node's time cannot, since a rescale may set that back.
var sentSchema = columnar.Schema{{Name: "__sent", Type: columnar.Type{Kind: columnar.Bool}}}

// amendOperator is an aggregate over tumbling windows that take rows for a while after they close.
type amendOperator struct {
	*intake
	window *op.Window
	groups *groups
	sent   *keyed.Cells
	spans  *window.Assigner
	output *windowOutput

	// A group that is not sent waits in closings for its window's end, or in amended for the commit.
	closings timeheap.Heap
	amended  []int32
	// expiries has every group.
	expiries timeheap.Heap
	// closing and expiring hold those that are due.
	closing, expiring, unsent []int32
}

func newAmendOperator(a *Aggregate, in *intake) *amendOperator {
	g := newGroups(a.measures, a.groupKey(), sentSchema, in.NewTable)
	return &amendOperator{
		intake: in, window: a.Window, groups: g, sent: g.extra[0],
		spans: window.NewAssigner(a.Window, in.Context), output: newWindowOutput(in.Context, a),
	}
}

func (a *amendOperator) isSent(id int32) bool { return a.sent.Ints[id] != 0 }

func (a *amendOperator) Push(_ int, in *op.Batch) error {
	in, spans, err := a.spans.Admit(in)
	if err != nil {
		return err
	}
	shaped, err := a.take(in, spans...)
	if err != nil {
		return err
	}
	ids, ends, fired := a.groups.intern(shaped), shaped.Column(op.SpanSchema[1].Name).Ints, a.Fired()
	a.groups.table.Touch(ids...)
	for row, id := range ids {
		if !a.sent.Valid[id] {
			a.expiries.Add(a.window.Expiry(ends[row]), id)
		} else if !a.isSent(id) {
			continue
		}
		a.sent.Ints[id], a.sent.Valid[id] = 0, true
		if ends[row] <= fired || a.window.Updates {
			a.amended = append(a.amended, id)
		} else {
			a.closings.Add(ends[row], id)
		}
	}
	return a.into(a.groups, shaped, ids)
}

// send emits those of some groups that are live and not sent.
func (a *amendOperator) send(ids []int32) error {
	a.unsent = a.unsent[:0]
	for _, id := range ids {
		if a.groups.table.IsLive(id) && !a.isSent(id) {
			a.unsent = append(a.unsent, id)
		}
	}
	if len(a.unsent) == 0 {
		return nil
	}
	a.groups.table.Touch(a.unsent...)
	for _, id := range a.unsent {
		a.sent.Ints[id], a.sent.Valid[id] = 1, true
	}
	a.output.tumbling(a.groups, a.unsent)
	return a.output.send(false)
}

func (a *amendOperator) Flush() error {
	for ids := range slices.Chunk(a.amended, op.BatchRows) {
		if err := a.send(ids); err != nil {
			return err
		}
	}
	a.amended = a.amended[:0]
	return nil
}

func (a *amendOperator) Fire(upTo int64) (done bool, err error) {
	a.closing = slices.AppendSeq(a.closing, a.closings.Due(upTo))
	if done, err := a.WorkThrough(&a.closing, a.send); !done {
		return false, err
	}
	a.expiring = slices.AppendSeq(a.expiring, a.expiries.Due(upTo))
	return a.WorkThrough(&a.expiring, func(ids []int32) error {
		defer a.groups.remove(ids...)
		return a.send(ids) // one that was amended since the last commit cannot wait for the next
	})
}

func (a *amendOperator) NextDue() int64 { return min(a.closings.Next(), a.expiries.Next()) }

func (a *amendOperator) LastDue() int64 { return a.expiries.Last() }

func (a *amendOperator) Index(rows func(*keyed.Table) []int32) {
	a.groups.Index(rows)
	spanOf := spanReader(a.groups.table)
	for _, id := range rows(a.groups.table) {
		_, end := spanOf(id)
		a.expiries.Add(a.window.Expiry(end), id)
		if !a.isSent(id) {
			a.closings.Add(end, id)
		}
	}
}

func (a *amendOperator) Forget() {
	a.groups.Forget()
	a.closings, a.expiries = timeheap.Heap{}, timeheap.Heap{}
	a.amended, a.closing, a.expiring = nil, nil, nil
}

func (a *amendOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	spanOf := spanReader(a.groups.table)
	return a.groups.Dues(table, func(id int32) keyed.Dues {
		_, end := spanOf(id)
		if a.isSent(id) {
			return op.FiresAt(a.window.Expiry(end))
		}
		return op.FiresAt(end)
	})
}

func (a *amendOperator) Show(each func(*columnar.Batch) error) error {
	for ids := range a.groups.table.All(op.BatchRows) {
		if err := each(&a.output.tumbling(a.groups, ids).Batch); err != nil {
			return err
		}
	}
	return nil
}

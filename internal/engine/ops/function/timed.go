package function

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// timedFunction is a user's function that uses event time. Unless it takes rows
// as they arrive, it holds them until the watermark has passed, and then gives
// it rows and timers in one order of time, which no batch size or crash changes.
type timedFunction struct {
	*functionOperator
	overtaken op.LateCheck
	// waiting is nil when rows are taken as they arrive.
	waiting *buffer.Buffer
	due     timeheap.Heap
	queue   []int32
	ready   *op.Batch
	// held is nil unless a broadcast takes its turn by time.
	held *heldBroadcasts
}

func newTimedFunction(operator *functionOperator) *timedFunction {
	f := &timedFunction{functionOperator: operator}
	if operator.function.isOrdered() {
		kept := slices.DeleteFunc(slices.Clone(operator.input.Schema), func(field columnar.Field) bool { return field.Name == op.WatermarkColumn })
		f.waiting, f.ready = buffer.NewOf(operator.Context, "__waiting", operator.InputSchema(), kept, nil), op.NewBatch(operator.input.Schema)
		operator.amongTimers = operator.call.Timers != nil
	}
	if operator.function.Broadcast.isOrdered() {
		f.held = newHeldBroadcasts(operator.broadcaster)
	}
	return f
}

func (f *timedFunction) Push(input int, in *op.Batch) (err error) {
	switch {
	case input == broadcastInput && f.held != nil:
		f.held.hold(in)
		return nil
	case input == broadcastInput:
		return f.broadcaster.take(in)
	case f.call.window != nil:
		in, err = f.call.window.admit(in)
	default:
		in, err = f.overtaken.Admit(f.Context, in, in.Column(op.TimeColumn).Ints, f.Passed())
	}
	if err != nil {
		return err
	}
	if f.waiting == nil {
		return f.functionOperator.Push(0, in)
	}
	f.schedule(f.waiting.Store(in))
	return nil
}

func (f *timedFunction) schedule(ids []int32) {
	for _, id := range ids {
		f.due.Add(f.waiting.Time.Ints[id]+1, id)
	}
}

func (f *timedFunction) Fire(upTo int64) (done bool, err error) {
	if f.amongTimers {
		f.call.Timers.InOrder = true
		defer func() { f.call.Timers.InOrder = false }()
	}
	done = true
	if f.held != nil {
		done, err = f.held.release(upTo, f.allBefore)
	}
	if done {
		done, err = f.allBefore(upTo)
	}
	if err != nil {
		return false, err
	}
	if done {
		f.call.Reclaim(true, upTo)
	}
	// A commit may follow wherever it has stopped, so no output may stay behind.
	return done, f.finish()
}

// allBefore handles the rows before a time, and the timers up to it.
func (f *timedFunction) allBefore(upTo int64) (done bool, err error) {
	if f.waiting != nil {
		f.queue = f.waiting.Enqueue(f.queue, &f.due, upTo)
	}
	if len(f.queue) > 0 {
		if done, err = f.fireTimersInSteps(scope.EventClock, f.waiting.Time.Ints[f.queue[0]]); !done {
			return false, err
		}
	}
	if done, err = f.WorkThrough(&f.queue, f.handleWaiting); !done {
		return false, err
	}
	return f.fireTimersInSteps(scope.EventClock, upTo)
}

func (f *timedFunction) handleWaiting(ids []int32) error {
	ready := f.waiting.GatherPlaced(f.ready, ids)
	watermarks := ready.Column(op.WatermarkColumn)
	for _, id := range ids {
		f.waiting.Table.Delete(id)
		watermarks.Ints = append(watermarks.Ints, eventtime.Never)
	}
	if err := f.handle(ready); err != nil {
		return err
	}
	return f.finish()
}

func (f *timedFunction) NextDue() int64 {
	next := min(f.due.Next(), f.call.Timers.Next(scope.EventClock))
	if f.held != nil {
		next = min(next, f.held.due.Next())
	}
	return next
}

// LastDue has a drain see the rows out, and then the timers that they leave.
func (f *timedFunction) LastDue() int64 {
	last := f.due.Last()
	if f.held != nil {
		last = max(last, f.held.due.Last())
	}
	if last > f.Fired() || f.call.Timers == nil {
		return last
	}
	return f.call.Timers.Last()
}

func (f *timedFunction) Index(rows func(*keyed.Table) []int32) {
	if f.waiting != nil {
		f.schedule(f.waiting.InOrder(rows))
	}
	if f.held != nil {
		f.held.schedule(f.held.waiting.InOrder(rows))
	}
	f.functionOperator.Index(rows)
}

func (f *timedFunction) Forget() {
	f.due, f.queue = timeheap.Heap{}, nil
	if f.held != nil {
		f.held.due, f.held.tails = timeheap.Heap{}, map[op.Place]*tail{}
	}
	f.functionOperator.Forget()
}

func (f *timedFunction) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if f.waiting != nil && table == f.waiting.Table {
		return f.waiting.DuesAfter(0)
	}
	return f.functionOperator.Dues(table)
}

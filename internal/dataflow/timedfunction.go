package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// timedFunction is a user's function that uses event time. Unless it takes rows
// as they arrive, it holds them until the watermark has passed, and then gives
// it rows and timers in one order of time, which no batch size or crash changes.
type timedFunction struct {
	*functionOperator
	overtaken overtaken
	// waiting is nil when rows are taken as they arrive.
	waiting *buffer
	due     timeheap.Heap
	queue   []int32
	ready   *rows
	// held is nil unless a broadcast takes its turn by time.
	held *heldBroadcasts
}

func newTimedFunction(op *functionOperator) *timedFunction {
	f := &timedFunction{functionOperator: op}
	if op.function.isOrdered() {
		kept := slices.DeleteFunc(slices.Clone(op.input.Schema), func(field columnar.Field) bool { return field.Name == watermarkColumn })
		f.waiting, f.ready = newBufferOf(op.site, "__waiting", op.inputSchema(), kept, nil), newRows(op.input.Schema)
		op.amongTimers = op.call.Timers != nil
	}
	if op.function.Broadcast.isOrdered() {
		f.held = newHeldBroadcasts(op.broadcaster)
	}
	return f
}

func (f *timedFunction) push(input int, in *rows) (err error) {
	switch {
	case input == broadcastInput && f.held != nil:
		f.held.hold(in)
		return nil
	case input == broadcastInput:
		return f.broadcaster.take(in)
	case f.call.window != nil:
		in, err = f.call.window.admit(in, &f.overtaken)
	default:
		in, err = f.overtaken.admit(f.site, in, in.Column(timeColumn).Ints, f.passed())
	}
	if err != nil {
		return err
	}
	if f.waiting == nil {
		return f.functionOperator.push(0, in)
	}
	f.schedule(f.waiting.store(in))
	return nil
}

func (f *timedFunction) schedule(ids []int32) {
	for _, id := range ids {
		f.due.Add(f.waiting.time.Ints[id]+1, id)
	}
}

func (f *timedFunction) fire(upTo int64) (done bool, err error) {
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
		f.queue = f.waiting.enqueue(f.queue, &f.due, upTo)
	}
	if len(f.queue) > 0 {
		if done, err = f.fireTimersInSteps(scope.EventClock, f.waiting.time.Ints[f.queue[0]]); !done {
			return false, err
		}
	}
	if done, err = f.workThrough(&f.queue, f.handleWaiting); !done {
		return false, err
	}
	return f.fireTimersInSteps(scope.EventClock, upTo)
}

func (f *timedFunction) handleWaiting(ids []int32) error {
	ready := f.waiting.gatherPlaced(f.ready, ids)
	watermarks := ready.Column(watermarkColumn)
	for _, id := range ids {
		f.waiting.table.Delete(id)
		watermarks.Ints = append(watermarks.Ints, never)
	}
	if err := f.handle(ready); err != nil {
		return err
	}
	return f.finish()
}

func (f *timedFunction) nextDue() int64 {
	next := min(f.due.Next(), f.call.Timers.Next(scope.EventClock))
	if f.held != nil {
		next = min(next, f.held.due.Next())
	}
	return next
}

// lastDue has a drain see the rows out, and then the timers that they leave.
func (f *timedFunction) lastDue() int64 {
	last := f.due.Last()
	if f.held != nil {
		last = max(last, f.held.due.Last())
	}
	if last > f.fired || f.call.Timers == nil {
		return last
	}
	return f.call.Timers.Last()
}

func (f *timedFunction) index(rows func(*keyed.Table) []int32) {
	if f.waiting != nil {
		f.schedule(f.waiting.inOrder(rows))
	}
	if f.held != nil {
		f.held.schedule(f.held.waiting.inOrder(rows))
	}
	f.functionOperator.index(rows)
}

func (f *timedFunction) forget() {
	if f.due, f.queue = (timeheap.Heap{}), nil; f.held != nil {
		f.held.due, f.held.tails = timeheap.Heap{}, map[place]*tail{}
	}
	f.functionOperator.forget()
}

func (f *timedFunction) dues(table *keyed.Table) func(int32) keyed.Dues {
	if f.waiting != nil && table == f.waiting.table {
		return f.waiting.duesAfter(0)
	}
	return f.functionOperator.dues(table)
}

package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/agenda"
	"github.com/varve-stream/varve/internal/scope"
)

// timedFunction is a user's function that uses event time. Unless it takes rows
// as they arrive, it holds them until the watermark has passed, and then gives
// it rows and timers in one order of time, which no batch size or crash changes.
type timedFunction struct {
	*functionOperator
	overtaken overtaken
	// waiting is nil when rows are taken as they arrive.
	waiting *buffer
	due     agenda.Agenda
	ids     []int32
	ready   *rows
}

func newTimedFunction(op *functionOperator) *timedFunction {
	f := &timedFunction{functionOperator: op}
	if op.function.isOrdered() {
		kept := slices.DeleteFunc(slices.Clone(op.input.Schema), func(field columnar.Field) bool { return field.Name == watermarkColumn })
		f.waiting, f.ready = newBufferOf(op.site, "__waiting", op.inputSchema(), kept, nil), newRows(op.input.Schema)
		op.mustYield = op.call.Timers.MayBeDue
	}
	return f
}

func (f *timedFunction) push(_ int, in *rows) error {
	in = f.overtaken.admit(f.site, in, in.Column(timeColumn).Ints, false)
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

func (f *timedFunction) fire(upTo int64) error {
	if f.ids = slices.AppendSeq(f.ids[:0], f.due.Due(upTo)); len(f.ids) > 0 {
		slices.SortFunc(f.ids, f.waiting.compare)
	}
	for ids := range slices.Chunk(f.ids, batchRows) {
		ready := f.waiting.gather(f.ready, ids)
		watermarks := ready.Column(watermarkColumn)
		for _, id := range ids {
			f.waiting.table.Delete(id)
			watermarks.Ints = append(watermarks.Ints, never)
		}
		if err := f.handle(ready, 0, ready.Rows); err != nil {
			return err
		}
		if err := f.send(); err != nil {
			return err
		}
	}
	if err := f.fireTimers(scope.EventClock, upTo); err != nil {
		return err
	}
	f.call.Reclaim(true, upTo)
	return f.send()
}

// lastDue has a drain see the rows out, and then the timers that they leave.
func (f *timedFunction) lastDue() int64 {
	if last := f.due.Last(); last != never || f.call.Timers == nil {
		return last
	}
	return f.call.Timers.Last()
}

func (f *timedFunction) loaded() error {
	if f.waiting != nil {
		f.schedule(f.waiting.loaded())
	}
	return f.functionOperator.loaded()
}

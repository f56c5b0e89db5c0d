package dataflow

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime/debug"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/keyed"
	"github.com/varve-stream/varve/internal/scope"
)

func (f *Function) open(at *site) (operator, error) {
	op := &functionOperator{site: at, function: f, reached: never, input: newView(at.inputSchema(), slices.Concat(f.input, f.stampsIn(at)))}
	op.call = &Call{Scope: scope.New(f.key, f.States, f.EventTimers || f.WallTimers, at.newTable)}
	op.call.Context, op.upcomingKeys = func() context.Context { return at.partition.ctx }, op.yieldUpcoming
	op.call.FetchAll = func() error { return at.pager.FetchAll() }
	if f.Window != nil {
		op.call.window = &windowCall{Window: f.Window, site: at, spanner: newSpanner(f.Window)}
	}
	for _, output := range append([]NamedOutput{{Columns: f.Columns}}, f.Outputs...) {
		outlet := &outlet{rows: newRows(output.Columns), stamps: newStamps(at)}
		// A named output's readers are not among those that the node itself carries columns for.
		outlet.stamps.wanted = outlet.stamps.wanted || len(f.Outputs) > 0
		op.outlets, op.call.Outputs = append(op.outlets, outlet), append(op.call.Outputs, &outlet.rows.Batch)
	}
	op.handler, op.singly = f.newHandler(op.call), f.singly || op.call.SavesEachCall()
	if f.Broadcast != nil {
		op.broadcaster = newBroadcaster(op)
	}
	if f.usesEventTime() {
		return newTimedFunction(op), nil
	}
	return op, nil
}

// stampsIn returns the time columns that reach the function, other than those that it reads itself.
func (f *Function) stampsIn(at *site) columnar.Schema {
	return slices.DeleteFunc(sharedFields(timeSchema, at.inputSchema()), func(field columnar.Field) bool { return f.input.Index(field.Name) >= 0 })
}

// functionOperator calls a user's function in runs, each of which takes effect whole or not at all.
type functionOperator struct {
	*site
	function *Function
	input    *view
	call     *Call
	handler  Handler
	outlets  []*outlet
	singly   bool
	// mustYield, if not nil, reports that a timer may come before a row with this time.
	mustYield func(time int64) bool
	// reached is the time of the last call, when calls come in order of time.
	reached int64
	// broadcaster is nil without a broadcast side.
	broadcaster *broadcaster

	// upcoming are the rows of the run in progress, from its first on.
	upcoming      *rows
	upcomingStart int
	upcomingKeys  iter.Seq[[]byte]
}

func (f *functionOperator) yieldUpcoming(yield func([]byte) bool) {
	var key []byte
	for row := f.upcomingStart; row < f.upcoming.Rows; row++ {
		if key = keyed.AppendKey(key[:0], f.upcoming.Columns[:len(f.function.key)], row); !yield(key) {
			return
		}
	}
}

func (f *functionOperator) push(input int, in *rows) error {
	if input == broadcastInput {
		return f.broadcaster.take(in)
	}
	in = f.input.of(in)
	if err := f.handle(in, 0, in.Rows); err != nil {
		return err
	}
	return f.finish()
}

// handle calls the function for the rows from start up to end.
func (f *functionOperator) handle(in *rows, start, end int) error {
	for start < end {
		limit := end
		if f.singly {
			limit = start + 1
		}
		if f.mustYield != nil {
			if err := f.fireTimers(scope.EventClock, in.Column(timeColumn).Ints[start]); err != nil {
				return err
			}
		}
		stop, cause := f.run(in, start, limit)
		var err error
		switch {
		case cause == nil:
		case stop > start+1 && wasStaging(cause):
			// Some row left a value that cannot be stored. Halving finds it.
			stop = start + (stop-start)/2
			err = f.handle(in, start, stop)
		case stop > start && !wasStaging(cause):
			err = f.handle(in, start, stop) // the rows before the one that failed, again
		default:
			stop = start + 1
			err = f.settle(cause, func() aside { return f.aboutRow(in, start) }, func() error { _, cause := f.run(in, start, stop); return cause })
		}
		if start = stop; err != nil {
			return err
		}
	}
	return nil
}

type stagingError struct{ error }

func (e stagingError) Unwrap() error { return e.error }

func wasStaging(cause error) bool { return errors.As(cause, &stagingError{}) }

// run makes one run of calls, and returns the row that it stopped at. After an error the run has left no trace.
func (f *functionOperator) run(in *rows, start, end int) (row int, cause error) {
	defer f.endRun(&cause)
	defer recoverCall(&cause)
	key, stamps := in.Columns[:len(f.function.key)], stampsOf(in)
	f.call.Wall, f.call.Time = f.partition.now(), scope.NoTime
	f.upcoming, f.upcomingStart, f.call.Upcoming = in, start, f.upcomingKeys
	for row = start; row < end; row++ {
		if times := stamps.time; times != nil {
			if row > start && f.mustYield != nil && f.mustYield(times.Ints[row]) {
				break
			}
			if f.call.Time = times.Ints[row]; times.IsNull(row) {
				f.call.Time = scope.NoTime
			}
		}
		f.call.Key = keyed.AppendKey(f.call.Key[:0], key, row)
		if err := f.handler.Row(&in.Batch, row); err != nil {
			return row, err
		}
		if err := f.call.Called(); err != nil {
			return row, err
		}
		for _, o := range f.outlets {
			o.stampLike(stamps, row)
		}
	}
	return row, nil
}

func (f *functionOperator) endRun(cause *error) {
	if *cause == nil {
		func() {
			defer recoverCall(cause)
			*cause = f.call.Stage()
		}()
		if *cause != nil {
			*cause = stagingError{*cause}
		}
	}
	if f.call.End(*cause == nil); *cause == nil && f.mustYield != nil {
		f.reached = max(f.reached, f.call.Time)
	}
	for _, o := range f.outlets {
		o.end(*cause == nil)
	}
}

// recoverCall is recoverInto for users' code, which keeps a misuse recognisable.
func recoverCall(err *error) {
	switch cause := recover().(type) {
	case nil:
	case scope.Misuse:
		*err = cause
	case scope.Retriable:
		*err = cause
	default:
		*err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
	}
}

// settle deals with one call's failure: it tries again while the error is marked
// as passing, and otherwise applies the error policy.
func (f *functionOperator) settle(cause error, about func() aside, again func() error) error {
	cause, stopped := f.retry(cause, func(err error) bool { return errors.As(err, &scope.Retriable{}) }, again)
	switch {
	case cause == nil || stopped != nil:
		return stopped
	case errors.As(cause, &scope.Misuse{}):
		return fmt.Errorf("node %q: %w", f.Name, cause)
	}
	return f.setAside(about(), cause)
}

// fireTimers calls the function for each timer that is due, in order. A call may set more.
func (f *functionOperator) fireTimers(clock scope.Clock, upTo int64) error {
	for first := true; f.call.Timers != nil; first = false {
		timer, ok := f.call.Timers.Take(clock, upTo)
		if !ok {
			break
		}
		if first {
			f.call.Upcoming = f.call.Timers.DueKeys(clock, upTo)
		}
		// Timers that keep setting each other must not outlast the member.
		if err := f.partition.ctx.Err(); err != nil {
			return err
		}
		attempt := func() error { return f.runTimer(timer) }
		if err := f.settle(attempt(), func() aside { return f.aboutTimer(timer) }, attempt); err != nil {
			return err
		}
		if slices.ContainsFunc(f.outlets, func(o *outlet) bool { return o.rows.Rows >= batchRows }) {
			if err := f.send(); err != nil {
				return err
			}
		}
	}
	return nil
}

// runTimer gives a timer that was set in the past the time that the node has reached, so that its output is not late.
func (f *functionOperator) runTimer(timer scope.Timer) (cause error) {
	defer f.endRun(&cause)
	defer recoverCall(&cause)
	at := max(timer.At, f.fired, f.reached)
	if timer.Clock == scope.WallClock {
		at = max(f.fired, f.inputMark().Time)
	} else if f.call.window != nil {
		at = timer.At - 1 // a window's row has the last instant in it as its time
	}
	f.call.Key, f.call.Time, f.call.Wall = append(f.call.Key[:0], timer.Key...), at, f.partition.now()
	if err := f.handler.Timer(timer); err != nil {
		return err
	}
	return f.called(at, timer.Key)
}

// called follows a call that had no row of its own to take a time from.
func (f *functionOperator) called(at int64, tie []byte) error {
	if err := f.call.Called(); err != nil {
		return err
	}
	for _, o := range f.outlets {
		o.stampAt(at, tie)
	}
	return nil
}

func (f *functionOperator) aboutTimer(timer scope.Timer) aside {
	row := newRows(append(slices.Clone(f.function.key), columnar.Field{Name: "__timer", Type: stringType}, columnar.Field{Name: "__at", Type: timestampType}))
	last := len(row.Columns) - 1
	keyed.ReadKey(timer.Key, row.Columns[:last-1])
	row.Columns[last-1].AppendBytes([]byte(timer.Name))
	row.Columns[last].Ints, row.Rows = []int64{timer.At}, 1
	return f.aboutRow(row, 0)
}

// tick fires the wall-clock timers, and frees the state that the wall clock has expired.
func (f *functionOperator) tick(now int64) error {
	if err := f.pager.FetchDue(wallClock, now); err != nil {
		return err
	}
	if err := f.fireTimers(scope.WallClock, now); err != nil {
		return err
	}
	f.call.Reclaim(false, now)
	return f.finish()
}

// finish fires the timers that were set behind the watermark, which may never move again, and emits.
func (f *functionOperator) finish() error {
	if err := f.fireTimers(scope.EventClock, f.fired); err != nil {
		return err
	}
	return f.send()
}

func (f *functionOperator) flush() error {
	f.partition.output.writes = append(f.partition.output.writes, f.call.Seal()...)
	return nil
}

func (f *functionOperator) loaded() error { return f.call.Migrate() }

func (f *functionOperator) index(rows func(*keyed.Table) []int32) {
	f.call.Index(rows, f.partition.now())
}

func (f *functionOperator) forget() { f.call.Forget() }

func (f *functionOperator) dues(table *keyed.Table) func(int32) keyed.Dues { return f.call.Dues(table) }

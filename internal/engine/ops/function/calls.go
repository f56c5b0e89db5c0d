package function

import (
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Open implements op.Step.
func (f *Function) Open(at *op.Context) (op.Operator, error) {
	state := scope.New(f.key, f.States, f.EventTimers || f.WallTimers, at.NewTable)
	state.Context = at.Ctx
	state.FetchAll = func() error { return at.FetchAll() }
	operator := &functionOperator{
		Context: at, caller: f.newCaller(at, state), function: f, singly: f.singly || state.SavesEachCall(),
		input: op.NewProjection(at.InputSchema(), slices.Concat(f.input, f.stampsIn(at))),
	}
	operator.runsOn = !operator.singly && state.Timers == nil && f.Broadcast == nil && !f.usesEventTime() && !f.hasExternalState()
	operator.upcomingKeys = operator.yieldUpcoming
	for f.Concurrency > max(1, len(operator.workers)) {
		operator.workers = append(operator.workers, f.newCaller(at, state.Fork()))
	}
	if f.Broadcast != nil {
		operator.broadcaster = newBroadcaster(operator)
	}
	if f.usesEventTime() {
		return newTimedFunction(operator), nil
	}
	return operator, nil
}

// stampsIn returns the time columns that reach the function, other than those that it reads itself.
func (f *Function) stampsIn(at *op.Context) columnar.Schema {
	return slices.DeleteFunc(op.SharedFields(op.TimeSchema, at.InputSchema()), func(field columnar.Field) bool { return f.input.Index(field.Name) >= 0 })
}

// functionOperator calls a user's function in runs, whose changes reach the tables together.
type functionOperator struct {
	*op.Context
	*caller
	function *Function
	input    *op.Projection
	// singly makes each call a run of its own, and runsOn lets a run outlast its step.
	singly, runsOn bool
	// workers make the calls for rows, if several may run at once.
	workers []*caller
	// amongTimers says that rows and event-time timers come in one order of time.
	amongTimers bool
	// broadcaster is nil without a broadcast side.
	broadcaster *broadcaster
	// upcoming are the rows of the run in progress, from its first on.
	upcoming      *op.Batch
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

func (f *functionOperator) Push(input int, in *op.Batch) error {
	if input == broadcastInput {
		return f.broadcaster.take(in)
	}
	if err := f.handle(f.input.Of(in)); err != nil {
		return err
	}
	return f.finish()
}

// handle calls the function once for each row.
func (f *functionOperator) handle(in *op.Batch) error {
	if len(f.workers) > 0 {
		return f.handleInWaves(in)
	}
	for start := 0; start < in.Rows; {
		if err := f.fireTimersBefore(stampsOf(in), start); err != nil {
			return err
		}
		end := in.Rows
		if f.singly {
			end = start + 1
		}
		var cause error
		if start, cause = f.run(in, start, end); cause == nil {
			continue
		}
		if err := f.settleRow(in, start, cause); err != nil {
			return err
		}
		start++
	}
	return nil
}

func (f *functionOperator) settleRow(in *op.Batch, row int, cause error) error {
	return f.settle(cause, func(cause error) error { return f.SetAside(in, row, cause) }, func() error {
		_, cause := f.run(in, row, row+1)
		return cause
	})
}

// run makes one run of calls, and returns the row that it stopped at, with its error if its call failed.
func (f *functionOperator) run(in *op.Batch, start, end int) (row int, cause error) {
	const checkEvery = 8
	defer f.pauseRun()
	stamps := stampsOf(in)
	f.upcoming, f.upcomingStart = in, start
	f.call.Wall, f.call.Upcoming = f.Now(), f.upcomingKeys
	for row = start; row < end; row++ {
		if row > start && (f.amongTimers && f.call.Timers.MayBeDue(stamps.Time.Ints[row]) || row%checkEvery == 0 && f.call.IsRunFull()) {
			break
		}
		if cause = f.callRow(in, stamps.Time, row); cause != nil {
			break
		}
		for _, o := range f.outlets {
			o.keepLike(stamps, row, f.PlaceOf(in, row))
		}
	}
	return row, cause
}

// pauseRun keeps values decoded for the next step, where nothing but calls for rows looks at the tables before the commit.
func (f *functionOperator) pauseRun() {
	if !f.runsOn || f.IsPaged || f.call.IsRunFull() {
		f.call.End()
	}
}

// settle deals with one call's failure: it tries again while the error is marked
// as passing, and otherwise applies the error policy.
func (f *functionOperator) settle(cause error, setAside func(cause error) error, again func() error) error {
	cause, stopped := f.Retry(cause, isRetriable, again)
	switch {
	case cause == nil || stopped != nil:
		return stopped
	case errors.As(cause, &scope.Misuse{}):
		return fmt.Errorf("node %q: %w", f.Name, cause)
	}
	return setAside(cause)
}

func isRetriable(err error) bool { return errors.As(err, &scope.Retriable{}) }

func (f *functionOperator) Flush() error {
	f.call.End()
	return nil
}

func (f *functionOperator) UserState() *scope.Scope { return f.call.Scope }

func (f *functionOperator) Loaded() error { return f.call.Migrate() }

func (f *functionOperator) Index(rows func(*keyed.Table) []int32) {
	f.call.Index(rows, f.Now())
}

func (f *functionOperator) Forget() { f.call.Forget() }

func (f *functionOperator) Dues(table *keyed.Table) func(int32) keyed.Dues { return f.call.Dues(table) }

package function

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// fireTimers calls the function for each timer that is due, in order, or for so many of them. A call may set more.
func (f *functionOperator) fireTimers(clock scope.Clock, upTo int64, most int) (count int, err error) {
	for ; f.call.Timers != nil && count < most; count++ {
		timer, ok := f.call.Timers.Take(clock, upTo)
		if !ok {
			break
		}
		if count == 0 {
			f.call.Upcoming = f.call.Timers.DueKeys(clock, upTo)
		}
		// Timers that keep setting each other must not outlast the member.
		if err := f.Ctx().Err(); err != nil {
			return count, err
		}
		attempt := func() error { return f.runTimer(timer) }
		if err := f.settle(attempt(), func(cause error) error { return f.SetAside(f.timerRow(timer), 0, cause) }, attempt); err != nil {
			return count, err
		}
		if slices.ContainsFunc(f.outlets, func(o *outlet) bool { return o.rows.Rows >= op.BatchRows }) {
			if err := f.send(); err != nil {
				return count, err
			}
		}
	}
	return count, nil
}

// fireTimersInSteps reports whether it has fired all that are due.
func (f *functionOperator) fireTimersInSteps(clock scope.Clock, upTo int64) (done bool, err error) {
	if f.call.Timers.Next(clock) > upTo {
		return true, nil
	}
	return f.InSteps(func(most int) (int, bool, error) {
		count, err := f.fireTimers(clock, upTo, most)
		if err == nil {
			err = f.finish()
		}
		return count, count < most, err
	})
}

func (f *functionOperator) fireTimersBefore(stamps op.Stamps, row int) (err error) {
	if f.amongTimers {
		_, err = f.fireTimers(scope.EventClock, stamps.Time.Ints[row], math.MaxInt)
	}
	return err
}

// runTimer gives a timer that was set in the past the time that the node has reached, so that its output is not late.
func (f *functionOperator) runTimer(timer scope.Timer) error {
	at := max(timer.NotBefore, f.Fired())
	if timer.Clock == scope.WallClock {
		at = f.wallTimerTime()
	} else if f.call.window != nil {
		at = timer.At - 1 // a window's row has the last instant in it as its time
	}
	f.call.Key, f.call.Wall = append(f.call.Key[:0], timer.Key...), f.Now()
	return f.callAlone(at, timer.Key, func() error { return f.handler.Timer(timer) })
}

// wallTimerTime is the event time of a wall-clock timer's call.
func (f *functionOperator) wallTimerTime() int64 { return max(f.Fired(), f.Watermark()) }

func (f *functionOperator) timerRow(timer scope.Timer) *op.Batch {
	row := op.NewBatch(append(slices.Clone(f.function.key), columnar.Field{Name: "__timer", Type: op.StringType}, columnar.Field{Name: "__at", Type: op.TimestampType}))
	last := len(row.Columns) - 1
	keyed.ReadKey(timer.Key, row.Columns[:last-1])
	row.Columns[last-1].AppendBytes([]byte(timer.Name))
	row.Columns[last].Ints, row.Rows = []int64{timer.At}, 1
	return row
}

// Tick fires the wall-clock timers, and frees the state that the wall clock has expired.
func (f *functionOperator) Tick(now int64) (done bool, err error) {
	done = true
	// Before the first watermark a timer's rows would have no time, so it stays due.
	if !f.MustBeTimed || f.wallTimerTime() != eventtime.Never {
		done, err = f.fireTimersInSteps(scope.WallClock, now)
	}
	if done {
		f.call.Reclaim(false, now)
	}
	return done, err
}

// finish fires the timers that were set in the past, since the watermark may never move again, and emits.
func (f *functionOperator) finish() error {
	for f.call.Timers.HasOverdue() {
		if count, err := f.fireTimers(scope.EventClock, eventtime.Forever, 1); err != nil || count == 0 {
			return cmp.Or(err, errors.New("a timer that was set in the past is missing from its schedule"))
		}
	}
	if _, err := f.fireTimers(scope.EventClock, f.Fired(), math.MaxInt); err != nil {
		return err
	}
	return f.send()
}

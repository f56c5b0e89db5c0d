package topology

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/ops/function"
	"github.com/varve-stream/varve/internal/scope"
)

// Windowed says how to run your functions for each key and window. With Add, a
// window keeps a total of type Acc; without, it keeps its rows, and Acc is struct{}.
//
// Errors are as for [Keyed]: one from Add costs its row, and one from Result its window.
type Windowed[K, In, Acc, Out any] struct {
	// By are the key's columns, as for [Keyed].
	By     []string
	Window Window

	// Add folds a row into a total, which starts as zero.
	Add func(total *Acc, row In) error
	// Merge folds a later total into an earlier one. Hopping and session windows need it.
	Merge func(total *Acc, later Acc) error
	// KeepRows keeps the rows as well as the total.
	KeepRows bool
	// Result is called once for each window that has rows, when it closes.
	Result func(window Closed[K, In, Acc], emit func(Out)) error
}

// Closed is one key's window. It includes its start and not its end.
type Closed[K, In, Acc any] struct {
	Key        K
	Start, End time.Time
	Total      Acc
	// Rows, if they are kept, are in order of event time, topic, partition and offset.
	Rows []In
}

// PerWindow adds a node that runs your functions on windows, which open, close and
// turn late rows away as those of [Stream.Aggregate] do.
func PerWindow[K, In, Acc, Out any](in Typed[In], name string, windowed Windowed[K, In, Acc, Out]) Typed[Out] {
	step := &function.Function{Keyed: true, By: slices.Clone(windowed.By), Window: windowed.Window.forStep()}
	windows := function.NewUserWindows(step, windowed.Add, windowed.Merge, windowed.KeepRows || windowed.Add == nil)
	out, err := structType[Out]()
	if err = cmp.Or(err, windowed.check()); err == nil {
		step.Columns = out.Schema
		err = bind(step, func(key columnar.Schema) (func(*function.Call) handlers[In], error) {
			speller, err := keySpeller[K](key)
			return func(call *function.Call) handlers[In] {
				emit := newEmitter[Out](out, call.Outputs[0]).emit
				result := func(start, end int64, total Acc, rows []In) error {
					return windowed.Result(Closed[K, In, Acc]{speller.Parse(call.Scope, call.Key), timeOf(start), timeOf(end), total, rows}, emit)
				}
				return handlers[In]{
					row:   func(row In, index int) error { return windows.Row(call, row, index) },
					timer: func(timer scope.Timer) error { return windows.Timer(call, timer, result) },
				}
			}, err
		})
	}
	return Rows[Out](in.thenUnless(err, name, step))
}

func (w Windowed[K, In, Acc, Out]) check() error {
	merges := w.Window.Session > 0 || w.Window.Every > 0 && w.Window.Every < w.Window.Size
	switch {
	case w.Result == nil:
		return errors.New("it needs a Result function")
	case len(w.By) == 0:
		return errors.New("it needs a key in By: for one window over all rows, derive a constant column")
	case w.Add != nil && w.Merge == nil && merges:
		return errors.New("hopping and session windows are put together from parts, so it needs a Merge function")
	}
	return nil
}

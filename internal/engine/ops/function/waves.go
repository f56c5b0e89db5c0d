package function

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const maxConcurrency = 1024

func (f *Function) checkConcurrency(report op.Reporter) {
	isShared := func(d *scope.Declaration) bool { return d.Reach == scope.Split || d.Reach == scope.Union }
	switch {
	case f.Concurrency < 0 || f.Concurrency > maxConcurrency:
		report.Errorf("its Concurrency is a number of calls from 1 to %d, not %d", maxConcurrency, f.Concurrency)
	case f.Concurrency <= 1:
	case f.Window != nil:
		report.Errorf("a function of windows takes no Concurrency: call the service from a Map after it")
	case f.Keyed && len(f.By) == 0:
		report.Errorf("it has no key, so its calls must keep one order: list columns in By, or remove Concurrency")
	case slices.ContainsFunc(f.States, isShared):
		report.Errorf("calls that run together cannot share a partition's list: remove Concurrency, or the list")
	}
}

// waveCall is one of several calls that run together. No two of them have the same key.
type waveCall struct {
	row   int
	by    *caller
	cause error
	// emitted counts its rows in each output.
	emitted []int
}

// handleInWaves is handle for a function with workers.
func (f *functionOperator) handleInWaves(in *op.Batch) error {
	stamps, pending := stampsOf(in), make([]int, in.Rows)
	for row := range pending {
		pending[row] = row
	}
	for len(pending) > 0 {
		if err := f.fireTimersBefore(stamps, pending[0]); err != nil {
			return err
		}
		f.upcoming, f.upcomingStart = in, pending[0]
		var wave []waveCall
		wave, pending = f.nextWave(in, stamps, pending)
		f.callTogether(in, stamps, wave)
		f.call.End()
		if err := f.collect(in, stamps, wave); err != nil {
			return err
		}
	}
	return nil
}

// nextWave takes each key's first row. Where rows take turns with timers, it takes only those before the first that must wait.
func (f *functionOperator) nextWave(in *op.Batch, stamps op.Stamps, pending []int) (wave []waveCall, rest []int) {
	taken := map[string]bool{}
	var key []byte
	for i, row := range pending {
		key = keyed.AppendKey(key[:0], in.Columns[:f.keys], row)
		isRepeat := f.function.Keyed && taken[string(key)]
		switch {
		case f.amongTimers && i > 0 && (isRepeat || f.call.Timers.MayBeDue(stamps.Time.Ints[row])):
			return wave, pending[i:]
		case isRepeat:
			rest = append(rest, row)
		default:
			taken[string(key)] = true
			wave = append(wave, waveCall{row: row})
		}
	}
	return wave, rest
}

func (f *functionOperator) callTogether(in *op.Batch, stamps op.Stamps, wave []waveCall) {
	var next atomic.Int64
	var running sync.WaitGroup
	for _, worker := range f.workers[:min(len(f.workers), len(wave))] {
		worker.call.Wall, worker.call.Upcoming = f.Now(), f.upcomingKeys
		running.Go(func() {
			for i := next.Add(1) - 1; i < int64(len(wave)); i = next.Add(1) - 1 {
				c := &wave[i]
				c.by, c.cause = worker, f.Ctx().Err()
				if c.cause == nil {
					c.cause = worker.callRow(in, stamps.Time, c.row)
				}
				for _, o := range worker.outlets {
					c.emitted = append(c.emitted, o.rows.Rows-o.kept)
					o.kept = o.rows.Rows
				}
			}
		})
	}
	running.Wait()
}

// collect takes the workers' output in the order of the rows, and deals with the calls that failed.
func (f *functionOperator) collect(in *op.Batch, stamps op.Stamps, wave []waveCall) error {
	for _, worker := range f.workers {
		for _, o := range worker.outlets {
			o.kept = 0 // it now counts the rows collected
			defer o.reset()
		}
	}
	for _, c := range wave {
		if c.cause != nil {
			if err := f.settleRow(in, c.row, c.cause); err != nil {
				return err
			}
			continue
		}
		for i, from := range c.by.outlets {
			f.outlets[i].rows.AppendRange(from.rows, from.kept, from.kept+c.emitted[i])
			f.outlets[i].keepLike(stamps, c.row, f.PlaceOf(in, c.row))
			from.kept += c.emitted[i]
		}
	}
	return nil
}

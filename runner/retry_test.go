package runner_test

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

const (
	refusesOdd  = "int(id % 2 == 1 ? 'x' : '1') == 1"
	refusesNone = "id >= 0"
)

// defineBranches counts the input twice: directly, and behind a filter.
func (w *world) defineBranches(condition string, placedBy ...string) {
	b := topology.NewBuilder(w.name)
	b.OnError(topology.DeadLetter)
	in := b.Source("in", topology.Source{Topics: []string{w.in}, Columns: "id: int64", PartitionedBy: placedBy})
	in.Aggregate("all", topology.Aggregate{By: []string{"id"}, Values: []topology.Column{topology.As("n", "count()")}})
	w.count(in.Filter("kept", condition), "count")
	w.build(b)
}

func (w *world) retry() runner.Retried {
	done, err := w.runner().RetryDeadLetters(w.ctx())
	require.NoError(w, err)
	return done
}

// requireRetry checks how many letters were sent, passed over, and left as undone.
func (w *world) requireRetry(sent, repeats, undone int64) {
	w.Helper()
	done := w.retry()
	var left int64
	for _, letters := range done.Left {
		require.Contains(w, letters.Reason, "restore, rescale or reset")
		left += letters.Count
	}
	require.Equal(w, []int64{sent, repeats, undone}, []int64{done.Sent, done.Repeats, left})
}

func (w *world) requireBothBranches() {
	w.Helper()
	require.Equal(w, w.sent, w.state("all", statestore.LiveEpoch))
	require.Equal(w, w.sent, w.state("count", statestore.LiveEpoch))
}

func TestARetryIsExactThroughRestores(t *testing.T) {
	for name, placedBy := range map[string][]string{"local": {"id"}, "repartitioned": nil} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.defineBranches(refusesOdd, placedBy...)
			for range 2 {
				w.send(10, 1)
				w.runToEnd()
			}
			require.EqualValues(t, 10, w.retry().Left[0].Count, "the job is not mended yet")

			w.restore(1)
			w.runToEnd() // sends the second five letters again
			w.defineBranches(refusesNone, placedBy...)
			w.requireRetry(10, 0, 5)
			w.requireRetry(0, 10, 5)
			w.requireBothBranches()

			w.restore(1)
			w.runToEnd() // counts the second five itself
			output, _ := w.output()
			require.Equal(t, w.state("count", statestore.LiveEpoch), output, "the restore mends what the retry wrote")
			w.requireRetry(5, 0, 10)
			w.requireBothBranches()
		})
	}
}

func TestARetryLeavesWhatAReplayOrAResetHasCounted(t *testing.T) {
	w := newWorld(t, 1)
	w.defineBranches(refusesOdd, "id")
	w.send(10, 1)
	w.runToEnd()
	m := w.start()
	w.send(10, 1)
	m.awaitIdle()
	m.stop()

	w.defineBranches(refusesNone, "id")
	_, err := w.runner().RestoreToTime(w.ctx(), time.Now().Add(time.Hour))
	require.NoError(t, err)
	w.requireRetry(5, 0, 5)
	w.requireBothBranches()

	require.NoError(t, w.runner().Reset(w.ctx()))
	w.runToEnd()
	w.requireRetry(0, 0, 10)
	w.requireBothBranches()
}

func TestARescaleLeavesEarlierLetters(t *testing.T) {
	w := newWorld(t, 2)
	w.defineBranches(refusesOdd)
	w.send(10, 1)
	w.runToEnd()
	w.defineBranches(refusesNone)
	w.requireRetry(5, 0, 0)
	_, err := w.runner().Rescale(w.ctx(), runner.RescaleOptions{Partitions: 3})
	require.NoError(t, err)
	w.requireRetry(0, 0, 5)
	w.requireBothBranches()
}

func TestDeathAtEachStepOfARetry(t *testing.T) {
	for name, arm := range map[string]func(*rig){
		"after the segment":     func(r *rig) { r.bucket.After(r.dieAtSegment()) },
		"after the output":      func(r *rig) { r.network.Once(kmsg.TxnOffsetCommit.Int16(), faults.BeforeRequest, r.die) },
		"before EndTxn's reply": func(r *rig) { r.network.Once(endTxn, faults.BeforeReply, r.die) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 2)
			w.config.SessionTimeout = briefSession
			w.defineBranches(refusesOdd, "id")
			w.send(10, 3)
			w.runToEnd()
			w.defineBranches(refusesNone, "id")
			r := w.rig()
			m := r.start()
			w.send(10, 1)
			m.awaitIdle()
			arm(r)

			// The caller dies too, and the next member finishes its request.
			ctx, cancel := context.WithCancel(w.ctx())
			caller, ended := w.runner(), make(chan struct{})
			go func() {
				defer close(ended)
				_, _ = caller.RetryDeadLetters(ctx)
			}()
			r.awaitDeath(m)
			cancel()
			w.awaitClosed("the caller's end", ended)

			w.start()
			done := w.retry()
			require.EqualValues(t, 15, done.Sent+done.Repeats)
			w.requireRetry(0, 15, 0)
			w.awaitOutput(w.sent)
			w.requireExact()
			w.requireBothBranches()
		})
	}
}

func TestARetryIsRefusedWhileAnotherVersionRuns(t *testing.T) {
	w := newWorld(t, 1)
	w.start().awaitOwning(1)
	w.countTwice()
	_, err := w.runner().RetryDeadLetters(w.ctx())
	require.ErrorContains(t, err, "would take the letters")
}

func TestARetryNeedsABuiltInStore(t *testing.T) {
	w := newWorld(t, 1)
	w.define(func(in topology.Stream) { in.Sink("out", topology.Sink{Topic: w.out}) })
	_, err := w.runner(func(c *runner.Config) { c.Store = statestore.None() }).RetryLateRows(w.ctx())
	require.ErrorContains(t, err, "a directory or S3")
}

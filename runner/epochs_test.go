package runner_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
)

func (w *world) epochNumbers() (numbers []int64) {
	epochs, err := w.runner().Epochs(w.ctx())
	require.NoError(w, err)
	for _, epoch := range epochs {
		numbers = append(numbers, epoch.Epoch)
	}
	return numbers
}

func TestEachEpochHoldsExactlyItsInput(t *testing.T) {
	w := newWorld(t, 4)
	announced := make(chan runner.Epoch, 3)
	first, second := w.start(func(c *runner.Config) { c.OnEpoch = func(e runner.Epoch) { announced <- e } }), w.start()
	first.awaitOwning(2)
	second.awaitOwning(2)
	var epochs []runner.Epoch
	for range 3 {
		w.awaitOutput(w.send(20, 10))
		w.send(20, 500) // still being read when the cut comes
		epochs = append(epochs, w.cut())
	}
	for i, epoch := range epochs {
		require.EqualValues(t, i+1, epoch.Epoch)
		require.Equal(t, epoch, <-announced)
		require.Equal(t, w.below(epoch), w.state("count", epoch.Epoch))
	}
	require.Equal(t, []int64{1, 2, 3}, w.epochNumbers())
}

func TestPeriodicEpochsAreRetainedByCountUnlessLeased(t *testing.T) {
	w := newWorld(t, 2)
	w.config.Store = w.fileStore(w.dir, statestore.Retention{Epochs: 2})
	want := w.send(5, 5)
	w.runToEnd()
	lease, err := w.fileStore(w.dir, statestore.Retention{}).Retain(w.ctx(), 1)
	require.NoError(t, err)
	w.send(5, 5)
	w.start(func(c *runner.Config) { c.BarrierInterval = 20 * time.Millisecond })
	kafkatest.Eventually(t, "retention passes over the leased epoch", func() bool {
		numbers := w.epochNumbers()
		return len(numbers) > 1 && numbers[0] == 1 && numbers[1] > 3
	})
	require.Equal(t, want, w.state("count", 1))
	require.NoError(t, lease.Close())
	kafkatest.Eventually(t, "the released epoch goes", func() bool { return w.epochNumbers()[0] > 1 })
}

func TestADeclaredCutSplitsABatch(t *testing.T) {
	w := newWorld(t, 2)
	w.send(10, 100) // one batch in each partition
	target, taken := barrier.Offsets{w.in: {0: 37, 1: 201}}, make(chan runner.Epoch, 1)
	go func() {
		epoch, _ := w.runner().CutAt(w.ctx(), target)
		taken <- epoch
	}()
	kafkatest.Eventually(t, "the cut is requested", func() bool { return len(w.kafka.ReadCommitted(w.name+"-barriers")) == 2 })
	w.start()
	epoch := <-taken
	require.True(t, epoch.Complete)
	require.Equal(t, target, epoch.Offsets)
	require.Equal(t, w.below(epoch), w.state("count", epoch.Epoch))
	w.awaitOutput(w.sent)

	missed, err := w.runner().CutAt(w.ctx(), target)
	require.ErrorContains(t, err, "epoch 2 is partial")
	require.Len(t, missed.Missing, 2)
	_, err = w.runner().RestoreToEpoch(w.ctx(), 2)
	require.ErrorContains(t, err, "partial")
	require.EqualValues(t, 3, w.cut().Epoch, "a partial epoch's number is not used again")
	_, err = w.runner().CutAt(w.ctx(), barrier.Offsets{w.in: {0: 1}})
	require.ErrorContains(t, err, "partition 1")
}

func TestACutThatIsNeverReachedTimesOut(t *testing.T) {
	w := newWorld(t, 2)
	w.start(func(c *runner.Config) { c.BarrierTimeout = time.Second }).awaitOwning(2)
	epoch, err := w.runner().CutAt(w.ctx(), barrier.Offsets{w.in: {0: 0, 1: 1000}})
	require.ErrorContains(t, err, "partial")
	require.Contains(t, epoch.Missing, barrier.Partition{Topic: w.in, Partition: 1})
	w.awaitOutput(w.send(10, 10))
}

func TestCutOnAStoppedJobReadsNothing(t *testing.T) {
	w := newWorld(t, 3)
	want := w.send(10, 10)
	w.runToEnd()
	w.send(10, 10)
	w.config.Store = w.fileStore(w.dir, statestore.Retention{Epochs: 1})
	require.Equal(t, want, w.state("count", w.cut().Epoch))
	w.cut()
	require.Equal(t, []int64{1, 2, 3}, w.epochNumbers(), "retention is left to the job's own members")
	require.Equal(t, want, w.state("count", statestore.LiveEpoch))
}

func TestFollowingABrokersBarriers(t *testing.T) {
	w := newWorld(t, 1)
	const published = "__barrier_state"
	w.config.FollowBarriers = w.kafka.Name("cuts")
	w.kafka.CreateTopic(published, 2)
	publish := func(group string, epoch, offset int64) {
		key, value := barrier.Cut{Group: group, Epoch: epoch, Complete: true, Offsets: barrier.Offsets{w.in: {0: offset}}}.Encode()
		w.kafka.Produce(&kgo.Record{Topic: published, Key: key, Value: value})
	}
	w.send(1, 100)
	publish(w.config.FollowBarriers, 7, 10)
	publish("someone-else", 8, 20)
	publish(w.config.FollowBarriers, 9, 30)
	announced := make(chan runner.Epoch, 3)
	m := w.start(func(c *runner.Config) { c.OnEpoch = func(e runner.Epoch) { announced <- e } })
	require.EqualValues(t, 7, (<-announced).Epoch)
	require.EqualValues(t, 9, (<-announced).Epoch)
	require.Equal(t, counts{0: 30}, w.state("count", statestore.LiveEpoch), "the job reads no further than the newest cut")
	publish(w.config.FollowBarriers, 10, 55)
	require.EqualValues(t, 10, (<-announced).Epoch)
	m.stop()
	for epoch, n := range map[int64]int64{7: 10, 9: 30, 10: 55, statestore.LiveEpoch: 55} {
		require.Equal(t, counts{0: n}, w.state("count", epoch))
	}
}

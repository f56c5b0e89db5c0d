package runner_test

import (
	"context"
	"maps"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestRestoreARunningGroupAndReplay(t *testing.T) {
	w := newWorld(t, 4)
	first, second := w.start(), w.start()
	first.awaitOwning(2)
	second.awaitOwning(2)
	w.awaitOutput(w.send(20, 10))
	epoch := w.cut()
	w.awaitOutput(w.send(20, 10))
	restored := w.restore(epoch.Epoch)
	require.EqualValues(t, 1, restored.Timeline)
	require.Equal(t, w.sent, w.below(runner.Epoch{Cut: barrier.Cut{Offsets: restored.Before}}))
	w.awaitOutput(w.send(20, 1))
	w.requireExact()
	records := w.kafka.ReadCommitted(w.out)
	require.Equal(t, "1", header(records[len(records)-1], "varve-timeline"))
	leases, err := w.runner().Leases(w.ctx())
	require.NoError(t, err)
	require.Empty(t, leases)
}

func TestRecoverFromABadDeploy(t *testing.T) {
	w := newWorld(t, 3)
	good := w.job
	before := w.send(10, 10)
	w.runToEnd()
	w.define(func(in topology.Stream) { w.count(in.Filter("bug", "id > 4"), "count") })
	w.send(10, 10)
	w.runToEnd()
	require.NotEqual(t, w.sent, w.state("count", statestore.LiveEpoch))

	w.job = good
	w.restore(1)
	require.Equal(t, before, w.state("count", statestore.LiveEpoch), "a stopped job stays at the cut")
	latest, err := w.runner().RestoreToLatestCut(w.ctx())
	require.NoError(t, err)
	require.EqualValues(t, 1, latest.Epoch.Epoch, "epoch 2 is not in this timeline's ancestry")
	requireLatest := func(want int64) {
		got, err := w.runner(func(c *runner.Config) { c.Brokers = []string{"127.0.0.1:1"} }).FindEpoch(w.ctx(), "latest")
		require.NoError(t, err)
		require.Equal(t, want, got, "the store alone gives the same answer")
	}
	requireLatest(1)
	w.runToEnd()
	w.requireExact()
	requireLatest(3)
	require.Equal(t, []int64{1, 2, 3}, w.epochNumbers())
	require.True(t, w.restore(2).Epoch.Undone)
	requireLatest(2)
	overview, err := w.runner().Overview(w.ctx())
	require.NoError(t, err)
	require.EqualValues(t, 2, overview.Latest.Epoch)
	epochs, err := w.runner().Epochs(w.ctx())
	require.NoError(t, err)
	require.Equal(t, []bool{false, false, true}, []bool{epochs[0].Undone, epochs[1].Undone, epochs[2].Undone})
	require.Equal(t, w.state("count", 2), w.state("count", statestore.LiveEpoch), "later epochs stay restorable")
}

func TestRestoreRefusesWhatIsNotThere(t *testing.T) {
	w := newWorld(t, 1)
	_, err := w.runner().RestoreToLatestCut(w.ctx())
	require.ErrorContains(t, err, "has not run yet")
	w.runToEnd()
	_, err = w.runner().RestoreToEpoch(w.ctx(), 9)
	require.ErrorContains(t, err, "no epoch 9")
}

// mapStore is a user's store with only the two methods.
type mapStore struct {
	mu        sync.Mutex
	snapshots map[[2]int64]statestore.Snapshot
}

func (s *mapStore) Load(_ context.Context, partition int32, epoch int64) (statestore.Snapshot, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.snapshots[[2]int64{int64(partition), epoch}]), nil
}

func (s *mapStore) Save(_ context.Context, partition int32, epoch int64, snapshot statestore.Snapshot) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	kept := statestore.Snapshot{}
	for name, data := range snapshot {
		kept[name] = slices.Clone(data)
	}
	s.snapshots[[2]int64{int64(partition), epoch}] = kept
	return nil
}

func TestATwoMethodStoreThroughARestartACrashAndARestore(t *testing.T) {
	w := newWorld(t, 3)
	store := &mapStore{snapshots: map[[2]int64]statestore.Snapshot{}}
	w.config.Store = store
	_, err := runner.NewGroupRunner(w.job, w.config)
	require.ErrorContains(t, err, "AllowAtLeastOnce")
	w.config.AllowAtLeastOnce = true

	atFirst := w.send(10, 10)
	w.runToEnd()
	beforeCrash := maps.Clone(store.snapshots)
	m := w.start()
	w.awaitOutput(w.send(10, 10))
	m.stop()
	w.requireExact()

	// A crash leaves the offsets committed and the snapshot behind them.
	store.snapshots = beforeCrash
	w.send(10, 10)
	w.runToEnd()
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))

	// A member that had lost its place saves late, over an epoch that another took.
	store.snapshots[[2]int64{0, 2}] = store.snapshots[[2]int64{0, 1}]
	_, err = w.runner().RestoreToEpoch(w.ctx(), 2)
	require.ErrorContains(t, err, "choose another epoch")

	w.restore(1)
	require.Equal(t, atFirst, w.state("count", statestore.LiveEpoch))
	w.runToEnd()
	got, _ := w.output()
	require.Equal(t, w.sent, got)

	store.snapshots = map[[2]int64]statestore.Snapshot{}
	require.ErrorContains(t, w.tryToEnd(), "the store has no state for it")
	require.NoError(t, w.runner().Reset(w.ctx()))
	w.runToEnd()
	require.Equal(t, w.sent, w.state("count", statestore.LiveEpoch))
}

func TestWithoutAStore(t *testing.T) {
	w := newWorld(t, 2)
	w.config.Store = statestore.None()
	_, err := runner.NewGroupRunner(w.job, w.config)
	require.ErrorContains(t, err, "AllowStateLoss")
	w.config.AllowStateLoss = true
	for _, each := range []int64{5, 3} {
		w.send(4, each)
		w.runToEnd()
	}
	got, _ := w.output()
	require.Equal(t, counts{0: 3, 1: 3, 2: 3, 3: 3}, got, "offsets are kept and state is not")
	_, err = w.runner().Cut(w.ctx())
	require.ErrorContains(t, err, "no epochs")
}

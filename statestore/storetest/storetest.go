// Package storetest is the contract suite that every state store must pass.
package storetest

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/statestore"
)

// Run checks the store contract, and each optional interface that the store
// has. Every call of open must return an empty store that keeps at least 10 epochs.
func Run(t *testing.T, open func(t *testing.T) statestore.ColumnarStateStore) {
	t.Helper()
	run := func(name string, check func(*testing.T, statestore.ColumnarStateStore)) {
		t.Run(name, func(t *testing.T) { check(t, open(t)) })
	}
	run("NothingStoredLoadsEmpty", nothingStoredLoadsEmpty)
	run("AnyNameAndBytesRoundTrip", anyNameAndBytesRoundTrip)
	run("SaveReplaces", saveReplaces)
	run("PartitionsAndEpochsAreSeparate", partitionsAndEpochsAreSeparate)
	run("SnapshotsShareNoMemory", snapshotsShareNoMemory)
	run("ConcurrentSavesAreAtomic", concurrentSavesAreAtomic)
	store := open(t)
	if _, ok := store.(statestore.EpochLister); ok {
		run("ListsBarrierEpochsAscending", listsBarrierEpochsAscending)
	}
	if _, ok := store.(statestore.EpochRetainer); ok {
		run("RetainsOnlyStoredEpochs", retainsOnlyStoredEpochs)
	}
}

func labelled(label ...any) statestore.Snapshot {
	return statestore.Snapshot{"node": fmt.Append(nil, label...)}
}

func requireLoads(t *testing.T, store statestore.ColumnarStateStore, partition int32, epoch int64, want statestore.Snapshot) {
	t.Helper()
	got, err := store.Load(t.Context(), partition, epoch)
	require.NoError(t, err)
	require.Equal(t, len(want), len(got), "nodes in partition %d, epoch %d", partition, epoch)
	for name, data := range want {
		loaded, ok := got[name]
		require.True(t, ok && bytes.Equal(data, loaded), "node %q of partition %d, epoch %d is missing or differs", name, partition, epoch)
	}
}

func nothingStoredLoadsEmpty(t *testing.T, store statestore.ColumnarStateStore) {
	requireLoads(t, store, 0, statestore.LiveEpoch, nil)
	requireLoads(t, store, 3, 7, nil)
}

func anyNameAndBytesRoundTrip(t *testing.T, store statestore.ColumnarStateStore) {
	noise := make([]byte, 3<<20+1)
	_, err := rand.NewChaCha8([32]byte{}).Read(noise)
	require.NoError(t, err)
	snapshot := statestore.Snapshot{
		"noise": noise, "repeats": bytes.Repeat([]byte("varve"), 1<<20), "empty": {},
		"a/b c": {0}, "Case": {1}, "case": {2}, "größe": {3}, "__header": {4},
	}
	for _, epoch := range []int64{statestore.LiveEpoch, 0} {
		require.NoError(t, store.Save(t.Context(), 0, epoch, snapshot))
		requireLoads(t, store, 0, epoch, snapshot)
	}
}

func saveReplaces(t *testing.T, store statestore.ColumnarStateStore) {
	for _, epoch := range []int64{statestore.LiveEpoch, 4} {
		for _, snapshot := range []statestore.Snapshot{{"a": {1}, "b": {2}}, {"b": {3}}, {}, {"c": {4}}} {
			require.NoError(t, store.Save(t.Context(), 0, epoch, snapshot))
			requireLoads(t, store, 0, epoch, snapshot)
		}
	}
}

func partitionsAndEpochsAreSeparate(t *testing.T, store statestore.ColumnarStateStore) {
	each := func(do func(partition int32, epoch int64)) {
		for _, partition := range []int32{0, 1, 11, math.MaxInt32} {
			for _, epoch := range []int64{statestore.LiveEpoch, 0, 1, 11, math.MaxInt64} {
				do(partition, epoch)
			}
		}
	}
	each(func(p int32, e int64) { require.NoError(t, store.Save(t.Context(), p, e, labelled(p, e))) })
	each(func(p int32, e int64) { requireLoads(t, store, p, e, labelled(p, e)) })
}

func snapshotsShareNoMemory(t *testing.T, store statestore.ColumnarStateStore) {
	saved := labelled("kept")
	require.NoError(t, store.Save(t.Context(), 0, 1, saved))
	loaded, err := store.Load(t.Context(), 0, 1)
	require.NoError(t, err)
	for _, snapshot := range []statestore.Snapshot{saved, loaded} {
		clear(snapshot["node"])
		clear(snapshot)
		requireLoads(t, store, 0, 1, labelled("kept"))
	}
}

func concurrentSavesAreAtomic(t *testing.T, store statestore.ColumnarStateStore) {
	saveThenLoad := func(fill byte) error {
		data := bytes.Repeat([]byte{fill}, 4096)
		if err := store.Save(t.Context(), 0, statestore.LiveEpoch, statestore.Snapshot{"a": data, "b": data}); err != nil {
			return err
		}
		got, err := store.Load(t.Context(), 0, statestore.LiveEpoch)
		if err == nil && (len(got["a"]) != len(data) || !bytes.Equal(got["a"], got["b"])) {
			return errors.New("a load saw part of a save")
		}
		return err
	}
	failures := make([]error, 4)
	var workers sync.WaitGroup
	for worker := range failures {
		workers.Go(func() {
			for round := 0; round < 10 && failures[worker] == nil; round++ {
				failures[worker] = saveThenLoad(byte(10*worker + round))
			}
		})
	}
	workers.Wait()
	require.NoError(t, errors.Join(failures...))
}

func listsBarrierEpochsAscending(t *testing.T, store statestore.ColumnarStateStore) {
	lister := store.(statestore.EpochLister)
	for _, epoch := range []int64{10, statestore.LiveEpoch, 1e12, 2, 1e12 - 1, 0, 2} {
		require.NoError(t, store.Save(t.Context(), 1, epoch, labelled(epoch)))
	}
	epochs, err := lister.RetainedEpochs(t.Context(), 1)
	require.NoError(t, err)
	require.Equal(t, []int64{0, 2, 10, 1e12 - 1, 1e12}, epochs)
	epochs, err = lister.RetainedEpochs(t.Context(), 0)
	require.NoError(t, err)
	require.Empty(t, epochs)
}

func retainsOnlyStoredEpochs(t *testing.T, store statestore.ColumnarStateStore) {
	retainer := store.(statestore.EpochRetainer)
	_, err := retainer.Retain(t.Context(), 5)
	require.Error(t, err)

	require.NoError(t, store.Save(t.Context(), 0, 5, labelled(5)))
	first, err := retainer.Retain(t.Context(), 5)
	require.NoError(t, err)
	second, err := retainer.Retain(t.Context(), 5)
	require.NoError(t, err)
	require.NoError(t, first.Close())
	require.NoError(t, first.Close())
	for epoch := int64(6); epoch < 126; epoch++ {
		require.NoError(t, store.Save(t.Context(), 0, epoch, labelled(epoch)))
	}
	requireLoads(t, store, 0, 5, labelled(5))
	require.NoError(t, second.Close())
}

package backend

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

func TestEveryStoreThatKeepsEpochsGivesBackWhatWasCommitted(t *testing.T) {
	builtIn := func() statestore.ColumnarStateStore {
		return segstore.FacadeOf(segstore.New(dirbucket.New(t.TempDir()), segstore.Options{}))
	}
	for kind, public := range map[string]statestore.ColumnarStateStore{
		segmentsKind: builtIn(), snapshotsKind: struct{ statestore.ColumnarStateStore }{builtIn()},
	} {
		t.Run(kind, func(t *testing.T) {
			ctx, store := t.Context(), Of(public, nil)
			require.Equal(t, kind, store.Traits().Kind)
			last, err := store.Last(ctx, protocol.Header{}, nil)
			require.NoError(t, err)
			require.Nil(t, last)

			w := store.NewWriter(0, nil, nil, time.Now)
			c := &Commit{Header: protocol.Header{Offsets: map[string]int64{"in": 7}}, Whole: w.IsWhole(true, true)}
			c.State = statestore.Snapshot{"count": []byte("rows")}
			name, err := w.Write(ctx, c)
			require.NoError(t, err)
			require.Equal(t, !store.Traits().KeepsCommits, w.Confirm(c), "only a store that lacks the commit needs LiveEpoch at once")
			require.NoError(t, w.Save(ctx, 3))

			last, err = store.Last(ctx, protocol.Header{}, map[string]protocol.Offset{"in": {At: 7, Metadata: protocol.MetadataPrefix + name}})
			require.NoError(t, err)
			epoch, err := AtEpoch(ctx, store, 0, 3)
			require.NoError(t, err)
			for _, found := range []*Stored{last, epoch} {
				nodes := map[string]string{}
				require.NoError(t, found.Each(ctx, nil, func(node string, piece []byte) error { nodes[node] += string(piece); return nil }))
				require.Equal(t, map[string]string{"count": "rows"}, nodes)
				require.Equal(t, map[string]int64{"in": 7}, found.Header.Offsets)
			}

			_, err = AtEpoch(ctx, store, 0, 4)
			require.ErrorContains(t, err, "no epoch 4")
			_, err = store.Last(ctx, protocol.Header{}, map[string]protocol.Offset{"in": {At: 9}})
			require.ErrorContains(t, err, "by hand or by another consumer")

			require.NoError(t, store.Wipe(ctx, 1))
			last, err = store.Last(ctx, protocol.Header{}, nil)
			require.NoError(t, err)
			require.Nil(t, last)
		})
	}
}

func TestOneMergeAtATimeRunsUnderABudget(t *testing.T) {
	engine := segstore.New(dirbucket.New(t.TempDir()), segstore.Options{MergeAfter: 2})
	ctx, budget := t.Context(), &spill.Budget{Dir: t.TempDir()}
	w := Of(segstore.FacadeOf(engine), nil).NewWriter(0, nil, budget, time.Now).(*segmentWriter)
	for i := range 4 {
		c := &Commit{Whole: i == 0}
		_, err := w.Write(ctx, c)
		require.NoError(t, err)
		w.Confirm(c)
	}
	merging.Store(budget, nil)
	require.NoError(t, w.merge(ctx))
	require.True(t, w.WantsMerge(), "another merge is running")
	merging.Delete(budget)
	require.NoError(t, w.merge(ctx))
	require.False(t, w.WantsMerge())
}

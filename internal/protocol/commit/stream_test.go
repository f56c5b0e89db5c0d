package commit

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statecache"
	"github.com/varve-stream/varve/topology"
)

var (
	largeKeys   = flag.Int("keys", 40_000, "how many keys the tests of large state have")
	largeMemory = flag.Int64("memory", 512<<10, "the bytes of memory that those keys may take")
)

// largeState stages keys that were each counted once, and holds only a batch of them at a time.
func largeState(t testing.TB, keys int, largeBytes int64) (*Job, *stored) {
	pipeline, err := topology.ParsePipeline("job", []byte(simulatedJob))
	require.NoError(t, err)
	store := segstore.New(dirbucket.New(t.TempDir()), segstore.Options{LargeBytes: largeBytes, MergeAfter: 2})
	j := &Job{
		Plan: dataflow.PlanOf(pipeline), Store: StoreOf(segstore.FacadeOf(store)), Logger: zap.NewNop(), Now: time.Now,
		Topics: map[string]protocol.Topic{"a": {Partitions: 1}, "b": {Partitions: 1}},
	}
	ctx, dir, state, records := t.Context(), t.TempDir(), spill.Spools{}, make([]record.In, 20_000)
	defer state.Close()
	for first := 0; first < keys; first += len(records) {
		for i := range records {
			records[i].Value = fmt.Appendf(records[i].Value[:0], `{"id":%d}`, uint64(first+i)*0x9e3779b97f4a7c15>>1)
		}
		flow, err := j.openFlow(ctx, 0, nil, 0)
		require.NoError(t, err)
		require.NoError(t, flow.Process(ctx, 0, records))
		sealed, err := flow.Seal(ctx, dataflow.Sealing{WholeState: true, Epoch: dataflow.NoEpoch})
		require.NoError(t, err)
		require.NoError(t, state.Add(dir, "count", sealed.State["count"]))
		sealed.Output.Recycle()
	}
	header, err := protocol.Header{Group: "job", Partitions: 1, Nodes: j.Plan.Shapes()}.Encode()
	require.NoError(t, err)
	require.NoError(t, store.Stage(ctx, 0, segstore.FirstStaged, header, segstore.Nodes{Spooled: state, Dir: dir}))
	from, err := j.Store.epoch(ctx, 0, segstore.FirstStaged)
	require.NoError(t, err)
	return j, from
}

func TestStateBeyondMemoryIsLoadedRebasedAndMerged(t *testing.T) {
	ctx := t.Context()
	j, from := largeState(t, *largeKeys, 1<<10)
	cache, err := statecache.Open(t.TempDir(), *largeMemory)
	require.NoError(t, err)
	defer cache.Close()
	j.Budget = spill.Of(cache)
	flow, err := j.openFlow(ctx, 0, from, 0)
	require.NoError(t, err)
	defer flow.Close()
	sealed, err := flow.Seal(ctx, dataflow.Sealing{WholeState: true, Epoch: dataflow.NoEpoch})
	require.NoError(t, err)
	defer sealed.RecycleState()
	require.NotEmpty(t, sealed.Cold)

	k := j.keeperAfter(0, &stored{}).(*segmentKeeper)
	commit := func(p *part) {
		p.header = from.header
		_, err := k.write(ctx, p)
		require.NoError(t, err)
		k.confirm(&part{})
	}
	commit(&part{Sealed: sealed, whole: true})
	commit(&part{Sealed: sealed})
	merging.Store(j.Budget, nil)
	require.NoError(t, k.merge(ctx))
	require.True(t, k.writer.WantsMerge(), "another merge is running")
	merging.Delete(j.Budget)
	twice := k.confirmed.Size()
	require.NoError(t, k.merge(ctx))
	commit(&part{})
	require.Less(t, k.confirmed.Size(), twice*6/10)

	last := &stored{header: from.header, commit: k.confirmed}
	require.NoError(t, j.Store.checkStored(ctx, 0, last))
	source, err := j.copied(ctx, j.sourceOf(0, last))
	require.NoError(t, err)
	var keys, wantSum, sum uint64
	require.NoError(t, eachChunk(ctx, func(each func([]byte) error) error { return source.Stream(ctx, "count", each) }, func(rows *columnar.Batch) {
		for _, id := range rows.Columns[0].Ints[:rows.Rows] {
			keys, wantSum, sum = keys+1, wantSum+keys*0x9e3779b97f4a7c15>>1, sum+uint64(id)
		}
	}))
	require.EqualValues(t, *largeKeys, keys)
	require.Equal(t, wantSum, sum)
}

func BenchmarkColdLoad(b *testing.B) {
	const keys = 4_000_000
	j, from := largeState(b, keys, 0)
	for b.Loop() {
		_, err := j.openFlow(b.Context(), 0, from, 0)
		require.NoError(b, err)
	}
	b.ReportMetric(keys*float64(b.N)/b.Elapsed().Seconds(), "keys/s")
}

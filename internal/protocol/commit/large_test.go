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
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/state/keyed"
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
func largeState(t testing.TB, keys int, largeBytes int64) (*Job, *backend.Stored) {
	pipeline, err := topology.ParsePipeline("job", []byte(simulatedJob))
	require.NoError(t, err)
	store := segstore.New(dirbucket.New(t.TempDir()), segstore.Options{LargeBytes: largeBytes, MergeAfter: 2})
	j := &Job{
		Plan: dataflow.PlanOf(pipeline), Store: backend.Of(segstore.FacadeOf(store), nil), Logger: zap.NewNop(), Now: time.Now,
		Topics: map[string]protocol.Topic{"a": {Partitions: 1}, "b": {Partitions: 1}},
	}
	ctx, dir, state, records := t.Context(), t.TempDir(), spill.Spools{}, make([]record.In, 20_000)
	defer state.Close()
	for first := 0; first < keys; first += len(records) {
		for i := range records {
			records[i].Value = fmt.Appendf(records[i].Value[:0], `{"id":%d}`, uint64(first+i)*0x9e3779b97f4a7c15>>1)
		}
		flow, err := j.openFlow(ctx, 0, nil, loadOptions{})
		require.NoError(t, err)
		require.NoError(t, flow.Process(ctx, 0, records))
		sealed, err := flow.Seal(ctx, exec.Sealing{WholeState: true, Epoch: exchange.NoEpoch})
		require.NoError(t, err)
		require.NoError(t, state.Add(dir, "count", sealed.State["count"]))
		sealed.Output.Recycle()
	}
	header, err := protocol.Header{Group: "job", Partitions: 1, Nodes: j.Plan.Shapes()}.Encode()
	require.NoError(t, err)
	require.NoError(t, store.Stage(ctx, 0, segstore.FirstStaged, header, segstore.Nodes{Spooled: state, Dir: dir}))
	from, err := backend.AtEpoch(ctx, j.Store, 0, segstore.FirstStaged)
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
	flow, err := j.openFlow(ctx, 0, from, loadOptions{})
	require.NoError(t, err)
	defer flow.Close()
	sealed, err := flow.Seal(ctx, exec.Sealing{WholeState: true, Epoch: exchange.NoEpoch})
	require.NoError(t, err)
	defer sealed.RecycleState()
	require.NotEmpty(t, sealed.Cold)

	w := j.Store.NewWriter(0, nil, j.Budget, time.Now)
	commit := func(c backend.Commit) *backend.Stored {
		c.Header = from.Header
		name, err := w.Write(ctx, &c)
		require.NoError(t, err)
		w.Confirm(&backend.Commit{})
		last, err := j.Store.Last(ctx, from.Header, map[string]protocol.Offset{"a": {Metadata: protocol.MetadataPrefix + name}})
		require.NoError(t, err)
		return last
	}
	commit(backend.Commit{Sealed: sealed, Whole: true})
	twice := commit(backend.Commit{Sealed: sealed}).Bytes()
	require.NoError(t, w.Tidy(ctx, true))
	last := commit(backend.Commit{})
	require.Less(t, last.Bytes(), twice*6/10)

	require.NoError(t, last.Check(ctx))
	require.NoError(t, last.Detach(ctx, t.TempDir()))
	require.NoError(t, j.Store.Wipe(ctx, 1))
	var keys, wantSum, sum uint64
	require.NoError(t, keyed.Split(ctx, func(each func([]byte) error) error { return last.Nodes().Stream(ctx, "count", each) }, func(_ string, rows *columnar.Batch, _ int, parts []int32) error {
		for row, id := range rows.Columns[0].Ints[:rows.Rows] {
			keys, wantSum, sum = keys+1, wantSum+keys*0x9e3779b97f4a7c15>>1, sum+uint64(id)
			parts[row] = -1
		}
		return nil
	}, nil))
	require.EqualValues(t, *largeKeys, keys)
	require.Equal(t, wantSum, sum)
}

func BenchmarkColdLoad(b *testing.B) {
	const keys = 4_000_000
	j, from := largeState(b, keys, 0)
	for b.Loop() {
		_, err := j.openFlow(b.Context(), 0, from, loadOptions{})
		require.NoError(b, err)
	}
	b.ReportMetric(keys*float64(b.N)/b.Elapsed().Seconds(), "keys/s")
}

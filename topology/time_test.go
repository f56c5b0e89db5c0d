package topology_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/topology"
)

func TestGoAndFilesBuildTheSamePlan(t *testing.T) {
	fromFile, err := topology.ParsePipeline("job.yaml", []byte(`name: job
nodes:
  a: {source: {topic: a, columns: {k: string, v: int64, t: timestamp}, event_time: {column: t, lateness: 1s, idle_after: 2s, max_ahead: 3s}}}
  b: {source: {topic: b, columns: {k: string, w: int64}}}
  near: {from: [a, b], join: {by: k, within: 1m, type: full}}
  known: {from: [a, b], join: {by: k, as_of: true, type: left, copartitioned: true}}
  once: {from: near, dedupe: {by: v, within: 1d}}
  moved: {from: known, repartition: {by: w}}
  best: {from: once, top: {n: 3, of: w, smallest: true, by: k, window: {tumble: 1h}}}
  hops: {from: moved, aggregate: {by: w, values: {n: count() where v > 0}, window: {size: 1h, every: 5m, emit: updates}}}
  visits: {from: a, aggregate: {by: k, values: {n: count() where v > 0}, window: {session: 30m, time: processing}}}
  recent: {from: a, aggregate: {by: k, values: {n: count() where v > 0}, ttl: 7d}}`))
	require.NoError(t, err)

	builder, k, w := topology.NewBuilder("job"), []string{"k"}, []string{"w"}
	count := []topology.Column{topology.As("n", "count() where v > 0")}
	a := builder.Source("a", topology.Source{
		Topics: []string{"a"}, Columns: "k: string, v: int64, t: timestamp",
		EventTime: topology.EventTime{Column: "t", Lateness: time.Second, IdleAfter: 2 * time.Second, MaxAhead: 3 * time.Second},
	})
	b := builder.Source("b", topology.Source{Topics: []string{"b"}, Columns: "k: string, w: int64"})
	near := a.Join("near", b, topology.Join{By: k, Within: time.Minute, Type: topology.Full})
	known := a.Join("known", b, topology.Join{By: k, AsOf: true, Type: topology.Left, Copartitioned: true})
	once := near.Dedupe("once", topology.Dedupe{By: []string{"v"}, Within: 24 * time.Hour})
	moved := known.Repartition("moved", "w")
	once.Top("best", topology.Top{N: 3, Of: "w", Smallest: true, By: k, Window: topology.Window{Size: time.Hour}})
	moved.Aggregate("hops", topology.Aggregate{By: w, Values: count, Window: topology.Window{Size: time.Hour, Every: 5 * time.Minute, Updates: true}})
	a.Aggregate("visits", topology.Aggregate{By: k, Values: count, Window: topology.Window{Session: 30 * time.Minute, ProcessingTime: true}})
	a.Aggregate("recent", topology.Aggregate{By: k, Values: count, TTL: 7 * 24 * time.Hour})
	fromGo, err := builder.Build()
	require.NoError(t, err)
	file, code := dataflow.PlanOf(fromFile), dataflow.PlanOf(fromGo)
	// Only the version differs, which is the file's or the program's.
	require.Equal(t, []any{file.Name, file.OnError, file.Reads(), file.Outputs, file.Graph}, []any{code.Name, code.OnError, code.Reads(), code.Outputs, code.Graph})
}

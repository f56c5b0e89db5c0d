package engine_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/topology"
)

func TestLifeAfterADrain(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, placement string) {
		j := startTimed(t, planOf(t, "fail", timedSource("a", placement, "lateness: 0s")+countsIn("a", tenSeconds)))
		drained := j.at("a", "x", 1, 2).settleFor(exec.Sealing{Epoch: 1, Drain: true})
		require.True(t, drained.Aligned)
		require.Equal(t, []string{`- {"k":"x","n":2}`}, drained.lines("out"))

		j.crash()
		after := j.at("a", "x", 3, 11, 20).settle()
		require.Equal(t, []string{`- {"k":"x","n":1}`}, after.lines("out"), "no window is emitted twice")
		require.EqualValues(t, 1, after.Counts.Late)
		require.Contains(t, headersOf(after.records(lateRows)[0])["varve-reason"], "at a drain")
	})
}

func TestAChangedWindowIsRefused(t *testing.T) {
	windowed := func(settings string) *plan.Plan {
		return planOf(t, "fail", timedSource("a", byKey, "")+"\n  counts: {from: a, aggregate: {by: k, values: {n: count()}"+settings+"}}")
	}
	stored := windowed(", window: {tumble: 10s}").Shapes()
	for settings, want := range map[string]string{
		", window: {tumble: 20s}":                   "was 10s every 10s and is now 20s every 20s",
		", window: {size: 10s, every: 5s}":          "is now 10s every 5s",
		", window: {session: 10s}":                  "is now sessions with a gap of 10s",
		", window: {tumble: 10s, time: processing}": "in processing time",
		"": "the window is gone",
	} {
		_, err := windowed(settings).Claims(stored)
		require.ErrorContains(t, err, `node "counts"`)
		require.ErrorContains(t, err, want)
	}
	_, err := windowed(", window: {size: 10s, every: 10s, emit: updates}").Claims(stored)
	require.NoError(t, err)
}

func TestAnOperatorGivesItsRowsTheirTime(t *testing.T) {
	build := func(eventTime string) (*topology.Topology, error) {
		b := topology.NewBuilder("job")
		b.OnError(topology.DeadLetter)
		copying := operatorFunc(func(in, out *columnar.Batch) ([]columnar.RowError, error) {
			copy(out.Columns, in.Columns)
			return nil, nil
		})
		b.Source("a", topology.Source{Topics: []string{"a"}, Columns: "k: string, t: timestamp(s)", EventTime: topology.EventTime{Column: "t", Lateness: topology.ZeroLateness}}).
			Apply("mine", topology.Operator{Columns: "k: string, at: timestamp", EventTime: eventTime, New: func(int32) topology.BatchOperator { return copying }}).
			Aggregate("counts", topology.Aggregate{By: []string{"k"}, Values: []topology.Column{topology.As("n", "count()")}, Window: topology.Window{Size: 10 * time.Second}}).
			Select("shown", "k", "n").Sink("out", topology.Sink{Topic: "out"})
		return b.Build()
	}
	_, err := build("")
	require.ErrorContains(t, err, `node "counts": its input has no event time`)
	_, err = build("k")
	require.ErrorContains(t, err, `node "mine": event time needs a timestamp`)

	built, err := build("at")
	require.NoError(t, err)
	j := startTimed(t, dataflow.PlanOf(built))
	require.Equal(t, []string{`- {"k":"x","n":2}`}, j.at("a", "x", 1, 2, 10).settle().lines("out"))
	j.at("a", "x", 3, 4).send("a", `{"k":"x"}`)
	counts := j.settle().Counts
	require.Equal(t, exec.Counts{Read: 3, Late: 2, Bad: 1}, counts)
}

func TestFirstAndLastKeepAPartitionsOrderWithoutTimestamps(t *testing.T) {
	j := start(t, planOf(t, "fail", keyedSource+"\n  ends: {from: in, aggregate: {by: k, values: {first: first(n), last: last(n)}}}"))
	require.NoError(t, j.process("in",
		record.In{Value: []byte(`{"n":1}`), TimestampMs: 5000}, record.In{Value: []byte(`{"n":2}`), TimestampMs: -1}))
	require.Equal(t, []string{`{"k":null,"first":1,"last":2}`}, j.dump("ends"))
}

func TestRowsForADrainedTopAreLateAndNotOutranked(t *testing.T) {
	inBothLayouts(t, func(t *testing.T, placement string) {
		j := startTimed(t, planOf(t, "fail", timedSource("a", placement, "")+`
  best: {from: a, top: {n: 1, of: t, by: k, window: {tumble: 10s}}}
  out: {from: best, sink: {topic: out}}`))
		require.Len(t, j.at("a", "x", 1, 2, 3).settleFor(exec.Sealing{Epoch: 1, Drain: true}).lines("out"), 1)
		require.EqualValues(t, 4, j.at("a", "x", 4, 5, 6, 7).settle().Counts.Late)
	})
}

func TestARowThatFailsBehindAnyNodeThatFiresStopsTheJob(t *testing.T) {
	for _, node := range []string{
		"aggregate: {by: k, window: {tumble: 10s}, values: {v: min(v)}}",
		"aggregate: {by: k, window: {size: 20s, every: 10s}, values: {v: min(v)}}",
		"aggregate: {by: k, window: {session: 10s}, values: {v: min(v)}}",
		"top: {n: 1, of: v, by: k, window: {tumble: 10s}}",
		"dedupe: {by: k}",
	} {
		j := start(t, planOf(t, "fail", `
  a: {source: {topic: a, columns: {k: int64, v: string, at: timestamp(s)}, partitioned_by: k, event_time: {column: at, lateness: 0s}}}
  fires: {from: a, `+node+`}
  risky: {from: fires, derive: {n: int(v)}}
  out: {from: risky, sink: {topic: out}}`))
		require.ErrorContains(t, j.process("a", values(`{"k":1,"v":"x","at":1}`, `{"k":2,"v":"1","at":100}`, `{"k":2,"v":"1","at":101}`)...), `node "risky" cannot use`, node)
	}
}

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/topology"
)

// timedJob is the only partition of a job, with a wall clock that the test moves.
type timedJob struct {
	*job
	wall time.Time
}

func startTimed(t *testing.T, plan *plan.Plan) *timedJob {
	t.Helper()
	j := &timedJob{job: start(t, plan), wall: time.Unix(1_000_000_000, 0)}
	j.env.Partition, j.env.Partitions, j.env.Now = 0, 1, func() time.Time { return j.wall }
	j.crash()
	return j
}

// timedSource declares a source named as its topic, whose column t is the event time in seconds.
func timedSource(topic, settings, eventTime string) string {
	return fmt.Sprintf("\n  %s: {source: {topic: %[1]s, columns: {k: string, t: timestamp(s)}, event_time: {column: t, %s}, %s}}", topic, eventTime, settings)
}

const byKey = "partitioned_by: [k]"

// countsIn gives a node named counts, and a sink for its keys and counts.
func countsIn(from, settings string) string {
	return "\n  counts: {from: " + from + ", aggregate: {values: {n: count()}, " + settings + "}}" + `
  shown: {from: counts, select: [k, n]}
  out: {from: shown, sink: {topic: out}}`
}

func (j *timedJob) at(topic, key string, seconds ...int) *timedJob {
	j.t.Helper()
	for _, second := range seconds {
		j.send(topic, fmt.Sprintf(`{"k":%q,"t":%d}`, key, second))
	}
	return j
}

// wait moves the clock on, and reports whether there is then something to commit.
func (j *timedJob) wait(d time.Duration, withBacklog ...string) bool {
	j.t.Helper()
	backlogs := map[string]eventtime.Backlog{}
	for _, topic := range withBacklog {
		backlogs[topic] = eventtime.Backlog{Unread: true, Readable: true}
	}
	j.wall = j.wall.Add(d)
	changed, err := j.Observe(j.t.Context(), j.wall, backlogs)
	require.NoError(j.t, err)
	return changed
}

// settle commits, and reads its own repartitions, until nothing more crosses them.
func (j *timedJob) settle() committed {
	j.t.Helper()
	return j.settleFor(exec.Sealing{Epoch: exchange.NoEpoch})
}

func (j *timedJob) settleFor(sealing exec.Sealing) (all committed) {
	j.t.Helper()
	for crossed := true; crossed; {
		c := j.sealFor(sealing)
		all.Output, all.Aligned, crossed = append(all.Output, c.Output...), c.Aligned, false
		all.Counts.Add(c.Counts)
		for _, r := range c.Output {
			if slices.Contains(j.plan.Repartitions, r.Topic) {
				_, err := j.Receive(j.t.Context(), r.Topic, []record.In{{Value: r.Value}}, sealing.Epoch)
				require.NoError(j.t, err)
				crossed = true
			}
		}
	}
	return all
}

// inBothLayouts runs a test on partition-local keys, and behind a repartition.
func inBothLayouts(t *testing.T, test func(t *testing.T, placement string)) {
	t.Run("local", func(t *testing.T) { test(t, byKey) })
	t.Run("repartitioned", func(t *testing.T) { test(t, "") })
}

func TestTimerSetInThePastHasTheTimeOfTheCallThatSetIt(t *testing.T) {
	type row struct {
		K  string    `varve:"k"`
		At time.Time `varve:"at"`
	}
	type key = topology.Key[string, row]
	for name, c := range map[string]struct {
		concurrency int
		step        time.Duration
	}{"alone": {1, 0}, "beside other calls": {4, 0}, "with a crash after each step": {1, 1}} {
		t.Run(name, func(t *testing.T) {
			b := topology.NewBuilder("job")
			in := topology.Read[row](b, "in", topology.Source{Topics: []string{"a"}, PartitionedBy: []string{"k"},
				EventTime: topology.EventTime{Column: "at", Lateness: 4 * time.Minute}})
			topology.PerKey(in, "f", topology.Keyed[string, row, row]{By: []string{"k"},
				OnRow: func(k *key, r row) error {
					if r.K == "x" {
						k.SetTimer("first", r.At.Add(-5*time.Minute))
					}
					return nil
				},
				OnTimer: func(k *key, timer topology.Timer) error {
					if timer.Name == "first" {
						k.SetTimer("second", timer.At.Add(time.Minute))
					}
					k.Emit(row{timer.Name, k.Time()})
					return nil
				},
			}).Concurrency(c.concurrency).Sink("o", topology.Sink{Topic: "out"})
			built, err := b.Build()
			require.NoError(t, err)
			j := start(t, dataflow.PlanOf(built))
			j.env.Step, j.env.Now = c.step, func() time.Time { return time.Unix(2_000_000_000, 0) }
			j.crash()
			var lines []string
			for _, batch := range [][]string{
				{`{"k":"y","at":"2020-01-01T00:07:30Z"}`, `{"k":"x","at":"2020-01-01T00:10:30Z"}`},
				{`{"k":"z","at":"2020-01-01T00:20:00Z"}`},
			} {
				j.send("a", batch...)
				for range 10 {
					lines = append(lines, j.commit().lines("out")...)
					j.crash()
					require.NoError(t, j.CatchUp(t.Context()))
				}
			}
			require.Len(t, lines, 2)
			for _, line := range lines {
				require.Contains(t, line, "00:10:30Z")
			}
		})
	}
}

func TestOutputOfAnOrderedBroadcastIsInTheCommitThatHasItsChanges(t *testing.T) {
	type row struct {
		K  string    `varve:"k"`
		At time.Time `varve:"at"`
	}
	b := topology.NewBuilder("job")
	source := func(topic string) topology.Typed[row] {
		return topology.Read[row](b, topic, topology.Source{Topics: []string{topic}, PartitionedBy: []string{"k"},
			EventTime: topology.EventTime{Column: "at", Lateness: topology.ZeroLateness}})
	}
	topology.PerKey(source("a"), "f", topology.Keyed[string, row, row]{By: []string{"k"},
		OnRow:   func(k *topology.Key[string, row], r row) error { k.SetTimer("t", r.At.Add(time.Minute)); return nil },
		OnTimer: func(*topology.Key[string, row], topology.Timer) error { return nil },
		Broadcast: topology.Broadcast[string, row, row]{From: source("b"), InTimeOrder: true, OnRow: func(all *topology.AllKeys[string, row], r row) error {
			for k := range all.Keys() {
				k.Emit(r)
			}
			return nil
		}},
	}).Sink("o", topology.Sink{Topic: "out"})
	built, err := b.Build()
	require.NoError(t, err)
	at := func(k, clock string) string { return `{"k":"` + k + `","at":"2020-01-01T00:` + clock + `Z"}` }
	logs := map[string][][]record.In{"a": {values(at("x", "00:00"), at("y", "05:00"))}, "b": {values(at("rule", "00:30"), at("end", "05:00"))}}
	for _, log := range logs {
		for i := range log[0] {
			log[0][i].Offset, log[0][i].TimestampMs = int64(i), time.Date(2020, 1, 2, 0, 0, 0, 0, time.UTC).UnixMilli()
		}
	}
	plan := dataflow.PlanOf(built)
	c := newCluster(t, rand.New(rand.NewPCG(1, 1)), plan, logs, 1, 1<<20)
	m := c.members[0]
	c.step = 1
	c.reload(m)
	for range 20 {
		for _, topic := range []string{"a", "b", plan.Repartitions[0]} {
			c.feed(m, topic, 10)
			c.commit(m)
			c.reload(m)
		}
	}
	var seen []string
	for _, out := range m.committed.output {
		if out.Topic == "out" {
			seen = append(seen, string(out.Value))
		}
	}
	require.Equal(t, []string{at("rule", "00:30")}, seen)
}

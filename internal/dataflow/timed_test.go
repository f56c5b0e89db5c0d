package dataflow_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/record"
)

// timedJob is the only partition of a job, with a wall clock that the test moves.
type timedJob struct {
	*job
	wall time.Time
}

func startTimed(t *testing.T, plan *dataflow.Plan) *timedJob {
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
	backlogs := map[string]dataflow.Backlog{}
	for _, topic := range withBacklog {
		backlogs[topic] = dataflow.Backlog{Unread: true, Readable: true}
	}
	j.wall = j.wall.Add(d)
	changed, err := j.Observe(j.t.Context(), j.wall, backlogs)
	require.NoError(j.t, err)
	return changed
}

// settle commits, and reads its own repartitions, until nothing more crosses them.
func (j *timedJob) settle() committed {
	j.t.Helper()
	return j.settleFor(dataflow.Sealing{Epoch: dataflow.NoEpoch})
}

func (j *timedJob) settleFor(sealing dataflow.Sealing) (all committed) {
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

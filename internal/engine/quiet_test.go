package engine_test

import (
	"encoding/json"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
)

// pass lets seconds go by one at a time, and returns what was committed.
func (j *timedJob) pass(seconds int) (all committed) {
	j.t.Helper()
	for range seconds {
		j.wait(time.Second)
		c := j.settle()
		all.Output = append(all.Output, c.Output...)
		all.Counts.Add(c.Counts)
	}
	return all
}

func upTo(from, to int) (seconds []int) {
	for ; from <= to; from++ {
		seconds = append(seconds, from)
	}
	return seconds
}

func TestAQuietInputFollowsThoseAheadAndNoFurther(t *testing.T) {
	j := twoInputs(t, "")
	j.at("a", "x", upTo(0, 25)...).settle()
	require.Empty(t, j.pass(9).lines("out"))
	j.crash()
	require.Equal(t, []string{`- {"k":"x","n":10}`}, j.pass(2).lines("out"))
	for range 100 {
		require.False(t, j.wait(time.Minute), "there is nothing to commit while all are quiet")
	}
	require.Empty(t, j.settle().Output)
	require.NoError(t, j.plan.WallClockReason())
	require.Contains(t, j.clock.Stages["job-counts-repartition"].Layout, "n: int64", "the rows are combined")
}

func TestAnInputIsQuietOnlyAfterItsLatenessAndAtItsEnd(t *testing.T) {
	j := twoInputs(t, "lateness: 1m")
	j.at("a", "x", 1, 70).settle()
	require.Empty(t, j.pass(59).lines("out"))
	j.wait(time.Hour, "b")
	require.Empty(t, j.settle().lines("out"))
	require.Len(t, j.pass(1).lines("out"), 1)
}

func TestABurstAfterAnOutageIsNotLate(t *testing.T) {
	for _, outage := range []int{6, 10, 11, 30, 600} {
		for _, lateness := range []string{"", "lateness: 0s"} {
			j, total := twoInputs(t, lateness), 0
			count := func(c committed) {
				require.Zero(t, c.Counts.Late, "after %d s", outage)
				for _, r := range c.records("out") {
					var row struct{ N int }
					require.NoError(t, json.Unmarshal(r.Value, &row))
					total += row.N
				}
			}
			for second := range 20 { // b is already quiet when the outage begins
				count(j.at("a", "x", second).pass(1))
			}
			count(j.pass(outage))
			count(j.at("a", "x", upTo(20, 19+outage)...).pass(4))
			j.crash()
			count(j.pass(4))
			count(j.at("b", "x", upTo(20, 19+outage)...).pass(1))
			count(j.at("a", "x", 1000, 1001).pass(25))
			require.Equal(t, 20+2*outage, total)
		}
	}
}

func TestSparseTrafficBesideAnEmptyInputClosesWindows(t *testing.T) {
	for _, gap := range []int{1, 6, 9, 15} {
		j, closed := twoInputs(t, ""), 0
		for i := range 120 / gap {
			closed += len(j.at("a", "x", i*gap).pass(gap).lines("out"))
		}
		require.GreaterOrEqual(t, closed, 6, "a row every %d s", gap)
	}
}

func TestAQuietInputFollowsTheSlowestThatIsActive(t *testing.T) {
	nodes := timedSource("a", "", "") + timedSource("b", "", "") + timedSource("c", "", "") + "\n  all: {from: [a, b, c], merge: {}}"
	j := startTimed(t, planOf(t, "fail", nodes+countsIn("all", tenSeconds)))
	for second := range 30 {
		j.at("a", "x", second).at("b", "x", 3000+second).pass(1)
	}
	require.Zero(t, j.at("c", "x", 29).settle().Counts.Late)
}

// twoStages has an input with idle_after behind two repartitions.
func twoStages(t *testing.T, eventTime string, partitions int) *cluster {
	logs := make([][]record.In, partitions)
	for partition := range partitions / 2 {
		logs[partition] = values(`{"k":"x","t":1}`)
		logs[partition][0].TimestampMs = 1000
	}
	return newCluster(t, rand.New(rand.NewPCG(1, 1)), planOf(t, "fail", timedSource("a", "", eventTime)+`
  minutes: {from: a, aggregate: {by: k, window: {tumble: 1m}, values: {n: count()}}}
  hours: {from: minutes, aggregate: {window: {tumble: 1h}, values: {n: sum(n)}}}
  out: {from: hours, sink: {topic: out}}`), map[string][][]record.In{"a": logs}, partitions, 1<<20)
}

func TestAnIdleJobSendsOnlyWhatIsAwaited(t *testing.T) {
	const partitions = 8
	for eventTime, windows := range map[string]int{"idle_after: 1s": 1, "": 0} {
		c := twoStages(t, eventTime, partitions)
		run := func(steps int, each time.Duration) (sent int) {
			count := func() int { return len(c.logs["job-minutes-repartition"][0]) + len(c.logs["job-hours-repartition"][0]) }
			before := count()
			for range steps {
				c.wall = c.wall.Add(each)
				for _, m := range c.members {
					for _, topic := range c.plan.Reads() {
						c.feed(m, topic, 1000)
					}
					c.observe(m, 0)
					c.commit(m)
				}
			}
			return count() - before
		}
		run(30, time.Second)
		require.Zero(t, run(20, time.Second), eventTime)
		require.Less(t, run(400, 10*time.Second), 20*partitions, "a few rounds for each window")
		require.Zero(t, run(20, time.Hour), eventTime)
		c.collect()
		require.Len(t, committed{Output: c.earlier.output}.records("out"), windows)
	}
}

package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/topology"
)

func TestALateRowFollowsThePolicyUnlessALatenessIsStated(t *testing.T) {
	send := func(policy, eventTime, window string) (*timedJob, error) {
		j := startTimed(t, planOf(t, policy, timedSource("a", "", eventTime)+countsIn("a", "by: k, window: "+window)))
		return j, j.at("a", "x", 100, 101, 91).process("a", values(`{"k":"x","t":55}`)...)
	}
	// The hopping window has room for it in some of its windows, but not in all.
	for _, window := range []string{"{tumble: 10s}", "{session: 5s}", "{size: 5m, every: 10s}"} {
		_, err := send("fail", "", window)
		require.ErrorContains(t, err, `topic "a", partition 0, offset 3`)
		require.ErrorContains(t, err, `source "a", lateness: 46s would have held it`)
		for eventTime, want := range map[string]exec.Counts{"": {Read: 4, Bad: 1}, "lateness: 46s": {Read: 4}} {
			j, err := send("dead_letter", eventTime, window)
			require.NoError(t, err)
			require.Equal(t, want, j.settle().Counts)
		}
	}
	j, err := send("fail", "lateness: 0s", "{tumble: 10s}")
	require.NoError(t, err)
	require.Equal(t, exec.Counts{Read: 4, Late: 2}, j.settle().Counts)
}

func TestARowTooFarAheadFollowsThePolicyByDefault(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", timedSource("a", "", "")+countsIn("a", tenSeconds)))
	require.ErrorContains(t, j.process("a", values(`{"k":"x","t":2000000000}`)...), "a stated max_ahead")
}

func TestRowsForWindowsClosedUnderASmallerLatenessGoAsideOneByOne(t *testing.T) {
	under := func(lateness string) *plan.Plan {
		return planOf(t, "fail", timedSource("a", "", lateness)+countsIn("a", tenSeconds))
	}
	j := startTimed(t, under("lateness: 0s")).at("a", "x", 1, 15)
	inFlight := j.commit().records("job-counts-repartition")
	require.NoError(t, j.redeploy(under("lateness: 1m")))
	crossing := j.at("a", "x", 2, 3).commit().records("job-counts-repartition")
	for _, r := range append(inFlight, crossing...) {
		_, err := j.Receive(t.Context(), r.Topic, []record.In{{Value: r.Value}}, exchange.NoEpoch)
		require.NoError(t, err)
	}
	require.Equal(t, []string{"counts a/0/2 late", "counts a/0/3 late"}, letters(j.settle().records(lateRows)))
}

func TestOneRecordsLeapIsNotBelieved(t *testing.T) {
	for _, eventTime := range []string{"{}", "{lateness: 1s}", "{column: t}", "{column: t, lateness: 1s}"} {
		for _, leapAt := range []int{1, 100, 998} {
			for _, live := range []bool{true, false} {
				j := startTimed(t, planOf(t, "fail", "\n  a: {source: {topic: a, columns: {k: string, t: timestamp(ms)}, event_time: "+eventTime+"}}"+
					countsIn("a", "by: k, window: {tumble: 1m}")))
				records := make([]record.In, 1000)
				for i := range records {
					at, key := j.wall.Add(time.Duration(i)*time.Second), "x"
					if i == leapAt {
						at, key = at.Add(55*time.Minute), "leap"
					}
					records[i] = record.In{TimestampMs: at.UnixMilli(), Value: fmt.Appendf(nil, `{"k":%q,"t":%d}`, key, at.UnixMilli())}
				}
				require.NoError(t, j.process("a", records[:leapAt+1]...))
				var output []record.Out
				if live { // however long nothing follows it
					output = j.pass(int(time.Duration(leapAt) + 60)).Output
					j.crash()
				} else {
					j.wall = j.wall.Add(24 * time.Hour)
				}
				require.NoError(t, j.process("a", records[leapAt+1:]...))
				rest, counted := j.settleFor(exec.Sealing{Epoch: 1, Drain: true}), 0
				for _, r := range (committed{Output: append(output, rest.Output...)}).records("out") {
					var row struct {
						K string
						N int
					}
					if require.NoError(t, json.Unmarshal(r.Value, &row)); row.K == "x" {
						counted += row.N
					}
				}
				require.Equal(t, 999, counted, "%s, a leap at %d, live: %t", eventTime, leapAt, live)
			}
		}
	}
}

func TestALeapThatNothingFollowsIsBelievedOnceItsTimeHasCome(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", timedSource("a", byKey, "")+countsIn("a", tenSeconds))).at("a", "x", 1, 2, 500)
	require.Empty(t, j.pass(9).lines("out"))
	require.Equal(t, []string{`- {"k":"x","n":2}`}, j.pass(1).lines("out"))
}

func TestDedupeJudgesEveryRowThatItCan(t *testing.T) {
	const keys = 500
	for _, settings := range [][2]string{{"", ""}, {"lateness: 0s", ""}, {"lateness: 0s", ", within: 1m"}, {"", ", within: 1m"}} {
		inBothLayouts(t, func(t *testing.T, placement string) {
			j := startTimed(t, planOf(t, "fail", timedSource("a", placement, settings[0])+`
  once: {from: a, dedupe: {by: k`+settings[1]+`}}
  shown: {from: once, select: [k]}
  out: {from: shown, sink: {topic: out}}`))
			random, got := rand.New(rand.NewPCG(1, 1)), map[string]int{}
			take := func(c committed) {
				require.Zero(t, c.Counts.Late)
				for _, line := range c.lines("out") {
					got[line]++
				}
			}
			for second := range keys { // each key twice, up to 50 s out of order
				j.at("a", fmt.Sprint(second), second).at("a", fmt.Sprint(max(0, second-random.IntN(25))), second-25-random.IntN(25))
				if random.IntN(10) == 0 {
					take(j.settle())
					j.crash()
				}
			}
			take(j.settleFor(exec.Sealing{Epoch: 1, Drain: true}))
			require.Len(t, got, keys)
			require.Equal(t, 1, slices.Max(slices.Collect(maps.Values(got))))
		})
	}
}

func TestDedupeSetsAsideARowWhoseKeyItMayHaveForgotten(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", timedSource("a", byKey, "lateness: 0s")+`
  once: {from: a, dedupe: {by: k, within: 1m}}
  out: {from: once, sink: {topic: out}}`))
	c := j.at("a", "x", 0).at("a", "y", 200).at("a", "x", 30).at("a", "z", 140).settle()
	require.Equal(t, []string{"once a/0/2 late"}, letters(c.records(lateRows)))
	require.Len(t, c.lines("out"), 2, "x once, and z")

	// The first release forgot a key after within, and says so by having no version.
	j.clock.Version = 0
	j.crash()
	require.EqualValues(t, 1, j.at("a", "w", 199).settle().Counts.Late)
}

func TestARowThatDedupePassesLateIsJudgedByTheNextNode(t *testing.T) {
	j := startTimed(t, planOf(t, "dead_letter", timedSource("a", byKey, "")+"\n  once: {from: a, dedupe: {by: k}}"+countsIn("once", tenSeconds)))
	c := j.at("a", "x", 100).at("a", "y", 105).at("a", "open", 91).at("a", "closed", 5).settle()
	require.Equal(t, []string{"counts a/0/3"}, letters(c.records(deadLetters)))
	require.Zero(t, c.Counts.Late)
}

func TestAnOperatorsEarlyTimeFollowsThePolicyByDefault(t *testing.T) {
	b := topology.NewBuilder("job")
	early := operatorFunc(func(in, out *columnar.Batch) ([]columnar.RowError, error) {
		out.Columns[0] = in.Columns[0]
		out.Columns[1].Ints = make([]int64, in.Rows)
		return nil, nil
	})
	b.Source("a", topology.Source{Topics: []string{"a"}, Columns: "k: string, t: timestamp(s)", EventTime: topology.EventTime{Column: "t"}}).
		Apply("mine", topology.Operator{Columns: "k: string, at: timestamp", PartitionedBy: []string{"k"}, EventTime: "at", New: func(int32) topology.BatchOperator { return early }}).
		Aggregate("counts", topology.Aggregate{By: []string{"k"}, Values: []topology.Column{topology.As("n", "count()")}, Window: topology.Window{Size: time.Second}})
	built, err := b.Build()
	require.NoError(t, err)
	j := startTimed(t, dataflow.PlanOf(built)).at("a", "x", 100, 101)
	require.ErrorContains(t, j.process("a", values(`{"k":"x","t":102}`)...), `node "mine" gave it a time behind the watermark`)
}

package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
)

const countsTopic = "job-counts-repartition"

// secondsIn gives each partition a row of a key of its own, for each of some seconds.
func secondsIn(partitions, seconds int) map[string][][]record.In {
	logs := make([][]record.In, partitions)
	for p := range logs {
		for second := range int64(seconds) {
			logs[p] = append(logs[p], record.In{Offset: second, TimestampMs: 1000 * second, Value: fmt.Appendf(nil, `{"k":"k%d","t":%d}`, p, second)})
		}
	}
	return map[string][][]record.In{"a": logs}
}

// countingPairs counts each key in windows of two seconds, and then all keys in windows of four.
func countingPairs(t *testing.T, seed uint64, inputs map[string][][]record.In, targets int, twice bool) *cluster {
	nodes := timedSource("a", "", "lateness: 0s, idle_after: never") + "\n  counts: {from: a, aggregate: {by: k, window: {tumble: 2s}, values: {n: count()}}}"
	last := "counts"
	if twice {
		nodes, last = nodes+"\n  sums: {from: counts, aggregate: {window: {tumble: 4s}, values: {n: sum(n)}}}", "sums"
	}
	nodes += "\n  shown: {from: " + last + ", select: [n]}\n  out: {from: shown, sink: {topic: out}}"
	return newCluster(t, rand.New(rand.NewPCG(seed, 1)), planOf(t, "fail", nodes), inputs, targets, 1<<20)
}

func (c *cluster) shown() (values []string) {
	for _, m := range c.members {
		require.Zero(c.t, m.committed.counts.Late)
		for _, r := range m.committed.output {
			values = append(values, string(r.Value))
		}
	}
	return values
}

// interval is one commit interval of a group with a member for each partition. Each reads a row and commits at a moment
// of its own, and the relays commit four times more.
func (c *cluster) interval() {
	for quarter := range slices.Chunk(c.random.Perm(len(c.members)), len(c.members)/4) {
		for _, i := range quarter {
			c.feed(c.members[i], "a", 1)
			c.feed(c.members[i], countsTopic, 1<<20)
			c.commit(c.members[i])
		}
		for _, m := range c.members {
			c.feed(m, countsTopic, 1<<20)
			if news, _ := m.ToRelay(countsTopic); news {
				c.commit(m)
			}
		}
	}
}

// newsSent counts the records that hold no rows, and their bytes.
func (c *cluster) newsSent() (records, bytes int) {
	for _, r := range slices.Concat(c.logs[countsTopic]...) {
		described, err := exchange.DescribeMessage(r.Value)
		require.NoError(c.t, err)
		if !strings.Contains(string(described), `"rows"`) {
			records, bytes = records+1, bytes+len(r.Value)
		}
	}
	return records, bytes
}

func TestWatermarksAndMarkersGrowInStepWithThePartitions(t *testing.T) {
	type cost struct{ records, bytes, markers, largestHeader, headers int }
	costAt := func(partitions int) (of cost) {
		c := countingPairs(t, 1, secondsIn(partitions, 5), partitions, false)
		for range 7 {
			c.interval()
		}
		require.Equal(t, slices.Repeat([]string{`{"n":2}`}, 2*partitions), c.shown())
		of.records, of.bytes = c.newsSent()
		for c.startEpoch(false); c.open != exchange.NoEpoch; {
			c.interval()
		}
		all, _ := c.newsSent()
		of.markers = all - of.records
		for _, m := range c.members {
			of.largestHeader, of.headers = max(of.largestHeader, len(m.committed.clock)), of.headers+len(m.committed.clock)
		}
		return of
	}
	small, large := costAt(64), costAt(256)
	t.Logf("%+v at 64 partitions, %+v at 256", small, large)
	require.LessOrEqual(t, large.records, 5*small.records)
	require.LessOrEqual(t, large.bytes, 5*small.bytes)
	require.LessOrEqual(t, large.markers, 5*small.markers)
	require.LessOrEqual(t, large.headers, 5*small.headers)
	require.LessOrEqual(t, large.largestHeader, small.largestHeader+100, "only some numbers are longer")
}

func TestAnyOnePartitionHoldsTimeAndEpochsBack(t *testing.T) {
	const partitions = 20
	for _, targets := range []int{1, 2, partitions} {
		for _, absent := range []int{0, 1, 16, 17, partitions - 1} {
			c := countingPairs(t, 1, secondsIn(partitions, 3), targets, false)
			all := c.members
			c.members = slices.Delete(slices.Clone(all), absent, absent+1)
			for round := range 8 {
				if round == 4 {
					c.startEpoch(false)
				}
				for _, m := range c.members {
					c.feed(m, "a", 3)
					c.feed(m, countsTopic, 1<<20)
					c.commit(m)
					require.False(t, m.index < targets && m.IsAligned(countsTopic, 1))
				}
			}
			require.Empty(t, c.shown(), "without partition %d", absent)
			c.members = all
			c.settle(10)
			require.Equal(t, slices.Repeat([]string{`{"n":2}`}, partitions), c.shown())
		}
	}
}

func TestNewsFromBeforeAnInputGrewDoesNotSpeakForItsNewPartitions(t *testing.T) {
	for rounds := range 5 {
		c := countingPairs(t, 1, secondsIn(20, 3), 20, false)
		for range rounds {
			for _, m := range c.members {
				c.feed(m, "a", 3)
				c.feed(m, countsTopic, 1<<20)
				c.commit(m)
			}
		}
		closed := len(c.shown())
		grown := countingPairs(t, 1, secondsIn(40, 3), 20, false)
		grown.logs[countsTopic] = c.logs[countsTopic]
		for i, m := range c.members {
			grown.members[i].committed = m.committed
		}
		grown.restartWith(0)
		grown.members = grown.members[:20]
		grown.settle(10)
		require.Len(t, grown.shown(), closed, "after %d rounds", rounds)
	}
}

// asFirstRelease takes out of the stages and their marks all that the first release did not store.
func (c *cluster) asFirstRelease() {
	keep := func(object any, fields ...string) {
		maps.DeleteFunc(object.(map[string]any), func(name string, _ any) bool { return !slices.Contains(fields, name) })
	}
	for _, m := range c.members {
		var clock map[string]any
		decoder := json.NewDecoder(strings.NewReader(string(m.committed.clock)))
		decoder.UseNumber()
		require.NoError(c.t, decoder.Decode(&clock))
		stages, _ := clock["stages"].(map[string]any)
		for _, stage := range stages {
			keep(stage, "node", "layout", "marked", "unsettled", "reach", "senders")
			senders, _ := stage.(map[string]any)["senders"].([]any)
			for _, sender := range senders {
				keep(sender, "time", "idle", "topic", "partition", "outrun", "marker", "reach")
			}
		}
		var err error
		m.committed.clock, err = json.Marshal(clock)
		require.NoError(c.t, err)
	}
	const addedBytes = 3 * 8
	for _, topic := range c.plan.Repartitions {
		for _, log := range c.logs[topic] {
			for i, r := range log {
				body, _, err := recordFormat.Next(r.Value)
				require.NoError(c.t, err)
				if body[headerBytes-1] == 0 {
					log[i].Value = framed(c.t, body[:len(body)-addedBytes])[0].Value
				}
			}
		}
	}
}

func TestALargeJobOfTheFirstReleaseGoesOnFromAnyPointOfAnEpoch(t *testing.T) {
	const partitions, seconds = 18, 9
	finished := false
	for stopAt := 0; !finished; stopAt += 19 {
		c := countingPairs(t, uint64(stopAt), secondsIn(partitions, seconds), partitions-stopAt%2, true)
		c.restartWith(partitions) // each tells every other, as in that release
		for _, m := range c.members {
			c.feed(m, "a", 3)
			c.commit(m)
		}
		c.startEpoch(false)
		for range stopAt {
			m := pickOne(c.random, c.members...)
			if m.committed.marking == 1 {
				c.feed(m, "a", 2) // once it has taken the epoch, its rows follow the markers
			}
			for _, topic := range c.plan.Repartitions {
				c.feed(m, topic, 1+c.random.IntN(8*partitions))
			}
			c.commit(m)
		}
		finished = c.open == exchange.NoEpoch
		c.asFirstRelease()
		c.restartWith(0)
		c.settle(50)
		require.Equal(t, []int64{1}, c.complete)
		want := slices.Repeat([]string{fmt.Sprintf(`{"n":%d}`, 4*partitions)}, 2)
		require.Equal(t, want, c.shown(), "stopped after %d steps", stopAt)
		require.Len(t, c.members[3].Clock().Stages[countsTopic].Senders, 1)

		// An epoch with a row too many or too few would give other sums.
		c.timeline, c.restored = 1, 1
		c.settle(50)
		require.Equal(t, want, c.shown(), "restored, having stopped after %d steps", stopAt)
	}
}

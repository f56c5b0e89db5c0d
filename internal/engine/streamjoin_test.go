package engine_test

import (
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/state/spill"
)

func TestAJoinOfStreamsGivesEachPairOnceThroughCrashesAndARescale(t *testing.T) {
	wide := strings.Repeat("x", 100_000) // so that some 80 pairs fill a step
	for name, budget := range map[string]*spill.Budget{"in memory": nil, "paged": tinyBudget(t)} {
		t.Run(name, func(t *testing.T) {
			c := joinCluster(t, joinNodes("type: inner", [2]bool{}), budget)
			m := c.members[0]
			var left, right []joinedRow
			add := func(topic string, to *[]joinedRow, count, keys int, pad string) {
				for i := range count {
					*to = append(*to, joinedRow{len(*to), 1 + i%keys, i})
					c.addTo(topic, (*to)[len(*to)-1].record(pad))
				}
			}
			add("r", &right, 140, 2, "")
			c.settle(100)
			add("l", &left, 400, 2, "")
			c.settle(100)
			for range 2 {
				add("r", &right, 2, 1, wide)
				c.stopAmongPairs()
				for c.commit(m); len(m.Clock().Remainders) > 0; c.commit(m) {
					c.mergeState(m)
					c.reload(m)
					require.NoError(t, m.CatchUp(t.Context()))
				}
				c.settle(100)
			}
			require.Equal(t, batchJoin(left, right, "inner"), foldJoined(t, m.committed))

			c.startEpoch(false)
			c.settle(100)
			c.rescale(3)
			add("r", &right, 4, 4, "")
			c.settle(100)
			add("l", &left, 4, 4, "")
			c.settle(100)
			commits := []checkpoint{c.earlier}
			for _, m := range c.members {
				commits = append(commits, m.committed)
			}
			require.Equal(t, batchJoin(left, right, "inner"), foldJoined(t, commits...))
		})
	}
}

func TestAJoinAllocatesNothingForEachKey(t *testing.T) {
	const rows = 20_000
	for _, settings := range []string{"", "changes: upsert, primary_key: [id],"} {
		c := joinCluster(t, `
  l: {source: {topic: l, `+settings+` columns: {id: int64, k: int64}}}
  r: {source: {topic: r, columns: {k: int64, v: int64}}}
  both: {from: [l, r], join: {by: [k]}}
  out: {from: both, sink: {topic: out, changes: debezium}}`, nil)
		m := c.members[0]
		c.step = 0
		c.reload(m)
		for id := range rows {
			c.addTo("l", joinedRow{id, 1 + id/2, 0}.record(""))
		}
		c.feed(m, "l", rows)
		c.commit(m)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		c.feed(m, "job-both-left-repartition", rows)
		runtime.ReadMemStats(&after)
		require.Equal(t, rows, m.ChangedRows())
		require.Less(t, after.Mallocs-before.Mallocs, uint64(rows/10))
	}
}

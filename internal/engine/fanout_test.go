package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

func oneLog(lines ...string) [][]record.In {
	log := values(lines...)
	for i := range log {
		log[i].Offset, log[i].TimestampMs = int64(i), 1e12
	}
	return [][]record.In{log}
}

func TestAHotKeyInAJoinIsTakenAFewRowsAtATime(t *testing.T) {
	plan := planOf(t, "fail", `
  a: {source: {topic: a, columns: {k: string}, partitioned_by: k}}
  b: {source: {topic: b, columns: {k: string}, partitioned_by: k}}
  pairs: {from: [a, b], join: {by: k, within: 1h, copartitioned: true}}
  count: {from: pairs, aggregate: {by: k, values: {n: count()}}}
  out: {from: count, sink: {topic: out}}`)
	const rows = 1000
	side := slices.Repeat([]string{`{"k":"hot"}`}, rows)
	c := newCluster(t, rand.New(rand.NewPCG(1, 1)), plan, map[string][][]record.In{"a": oneLog(side...), "b": oneLog(side...)}, 1, 1<<20)
	c.step = 1
	m := c.members[0]
	c.reload(m)
	c.feed(m, "a", rows)
	for before := 0; before < rows; before = m.offsets["b"] {
		c.feed(m, "b", rows)
		require.LessOrEqual(t, (m.offsets["b"]-before)*rows, 1<<17)
		c.commit(m)
		c.reload(m)
	}
	require.JSONEq(t, `{"k":"hot","n":1000000}`, string(m.committed.output[len(m.committed.output)-1].Value))
}

func TestUnnestStopsInsideARecordAndGoesOnAfterACrash(t *testing.T) {
	const nodes = `
  a: {source: {topic: a, columns: {k: string, pad: string, items: [int64], at: timestamp(s)}, partitioned_by: k, event_time: {column: at, lateness: 0s}}}
  %s: {from: a, unnest: {column: items, as: item}}
  sums: {from: %[1]s, aggregate: {by: k, window: {tumble: 10s}, values: {n: count(), total: sum(item), pad: min(len(pad))}}}
  shown: {from: sums, select: [n, total]}
  out: {from: shown, sink: {topic: out}}`
	plan := planOf(t, "fail", fmt.Sprintf(nodes, "each"))
	row := func(at, items int) string {
		return fmt.Sprintf(`{"k":"x","at":%d,"pad":"%s","items":[%s1]}`, at, strings.Repeat("p", 100_000), strings.Repeat("1,", items-1))
	}
	logs := map[string][][]record.In{"a": oneLog(row(1, 500), row(2, 300), row(11, 1))}
	c := newCluster(t, rand.New(rand.NewPCG(1, 1)), plan, logs, 1, 1<<20)
	c.step = 1
	m := c.members[0]
	c.reload(m)
	c.feed(m, "a", 3)
	require.Equal(t, 3, m.offsets["a"])
	require.ErrorContains(t, planOf(t, "fail", fmt.Sprintf(nodes, "renamed")).CheckStages(m.Clock(), exchange.NoEpoch), `node "each" stopped in the middle of a record`)

	steps := 0
	for ; m.IsBehind(); steps++ {
		c.commit(m)
		c.reload(m)
		require.NoError(t, m.CatchUp(t.Context()))
	}
	c.commit(m)
	require.GreaterOrEqual(t, steps, 8, "80 MB go in steps of 8 MiB")
	require.Len(t, m.committed.output, 1)
	require.JSONEq(t, `{"n":800,"total":800}`, string(m.committed.output[0].Value))
}

func TestWindowsThatCloseTogetherComeFromDiskASliceAtATime(t *testing.T) {
	const keys, limit = 20_000, 256 << 10
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	for _, window := range []string{"{tumble: 10s}", "{session: 10s}"} {
		for _, drains := range []bool{false, true} {
			plan := planOf(t, "fail", `
  a: {source: {topic: a, columns: {k: int64, at: timestamp(s)}, partitioned_by: k, event_time: {column: at, lateness: 0s}}}
  counts: {from: a, aggregate: {by: k, window: `+window+`, values: {n: count()}}}
  out: {from: counts, sink: {topic: out, key: k}}`)
			var lines []string
			for k := range keys {
				lines = append(lines, fmt.Sprintf(`{"k":%d,"at":1}`, k))
			}
			c := newCluster(t, rand.New(rand.NewPCG(1, 1)), plan, map[string][][]record.In{"a": oneLog(append(lines, `{"k":-1,"at":11}`)...)}, 1, 1<<20)
			c.budget, c.step = &spill.Budget{Limit: limit, Dir: dir, NewStore: disk.NewStore}, 1
			m := c.members[0]
			c.reload(m)
			for m.offsets["a"] < keys {
				c.feed(m, "a", 500)
				c.commit(m)
			}
			if drains {
				c.startEpoch(true)
			} else {
				c.feed(m, "a", 1)
			}
			for c.commit(m); m.IsBehind() || c.open != exchange.NoEpoch; c.commit(m) {
				require.NoError(t, m.CatchUp(t.Context()))
				require.Less(t, m.StateBytes(), int64(2*limit))
			}
			seen := map[string]bool{}
			for _, out := range m.committed.output {
				seen[string(out.Key)] = true
			}
			require.Equal(t, keys, len(m.committed.output))
			require.Equal(t, keys, len(seen))
		}
	}
}

func TestALargeHoppingWindowStopsAmongItsKeys(t *testing.T) {
	const keys = 70_000
	plan := planOf(t, "fail", `
  a: {source: {topic: a, columns: {k: int64, at: timestamp(s)}, partitioned_by: k, event_time: {column: at, lateness: 0s}}}
  counts: {from: a, aggregate: {by: k, window: {size: 20s, every: 10s}, values: {n: count()}}}
  out: {from: counts, sink: {topic: out, key: k}}`)
	var lines []string
	for k := range keys {
		lines = append(lines, fmt.Sprintf(`{"k":%d,"at":1}`, k))
	}
	c := newCluster(t, rand.New(rand.NewPCG(1, 1)), plan, map[string][][]record.In{"a": oneLog(append(lines, `{"k":-1,"at":11}`)...)}, 1, 1<<20)
	c.step = 1
	m := c.members[0]
	c.reload(m)
	for m.offsets["a"] <= keys {
		c.feed(m, "a", keys)
	}
	require.NoError(t, m.CatchUp(t.Context()))
	c.commit(m)
	require.NotEmpty(t, m.committed.output)
	require.Less(t, len(m.committed.output), keys/2)
	for c.reload(m); m.IsBehind(); {
		require.NoError(t, m.CatchUp(t.Context()))
	}
	c.commit(m)
	seen := map[string]bool{}
	for _, out := range m.committed.output {
		seen[string(out.Key)] = true
	}
	require.Equal(t, []int{keys, keys}, []int{len(seen), len(m.committed.output)})
}

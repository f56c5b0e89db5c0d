package engine_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/topology"
)

// joinedRow is an update of one side. A negative V removes it, and a K of zero is null.
type joinedRow struct{ ID, K, V int }

func (r joinedRow) record(pad string) record.In {
	key := "null"
	if r.K != 0 {
		key = fmt.Sprint(r.K)
	}
	return record.In{Value: fmt.Appendf(nil, `{"id":%d,"k":%s,"v":%d,"pad":%q}`, r.ID, key, r.V, pad)}
}

// joinSide makes a stream, or a table by id, with the columns k, NAME_id and NAME_v. The left's k is an int32.
func joinSide(name string, isTable bool) string {
	nodes := `
  @_in: {source: {topic: @, columns: {id: int64, k: KEY, v: int64, pad: string}}}
  @_all: {from: @_in, aggregate: {by: [id], values: {boxed: "last(k ?? 0)", v: last(v), pad: last(pad)}}}
  @_live: {from: @_all, filter: v >= 0}
  @_named: {from: @_live, derive: {k: "boxed == 0 ? nil : boxed", @_id: id, @_v: v, @_pad: pad}}
  @: {from: @_named, select: [k, @_id, @_v, @_pad]}`
	if !isTable {
		nodes = `
  @_in: {source: {topic: @, columns: {id: int64, k: KEY, v: int64, pad: string}}}
  @_named: {from: @_in, derive: {@_id: id, @_v: v, @_pad: pad}}
  @: {from: @_named, select: [k, @_id, @_v, @_pad]}`
	}
	return strings.NewReplacer("@", name, "KEY", map[string]string{"l": "int32", "r": "int64"}[name]).Replace(nodes)
}

func currentRows(updates []joinedRow, isTable bool) (rows []joinedRow) {
	for i, r := range updates {
		if !isTable || r.V >= 0 && !slices.ContainsFunc(updates[i+1:], func(later joinedRow) bool { return later.ID == r.ID }) {
			rows = append(rows, r)
		}
	}
	return rows
}

// batchJoin counts the joined rows, spelt as their k, l_id, l_v, r_id and r_v.
func batchJoin(left, right []joinedRow, joinType string) map[string]int {
	rows := map[string]int{}
	add := func(k int, cells ...any) {
		var key any
		if k != 0 {
			key = k
		}
		rows[fmt.Sprintln(append([]any{key}, cells...)...)]++
	}
	lacks := func(others []joinedRow, k int) bool {
		return k == 0 || !slices.ContainsFunc(others, func(r joinedRow) bool { return r.K == k })
	}
	for _, l := range left {
		for _, r := range right {
			if l.K != 0 && l.K == r.K {
				add(l.K, l.ID, l.V, r.ID, r.V)
			}
		}
		if lacks(right, l.K) && (joinType == "left" || joinType == "full") {
			add(l.K, l.ID, l.V, nil, nil)
		}
	}
	for _, r := range right {
		if lacks(left, r.K) && (joinType == "right" || joinType == "full") {
			add(r.K, nil, nil, r.ID, r.V)
		}
	}
	return rows
}

// foldJoined applies the change events of some commits.
func foldJoined(t *testing.T, commits ...checkpoint) map[string]int {
	rows := map[string]int{}
	for _, commit := range commits {
		for _, r := range commit.output {
			var event struct{ Before, After map[string]any }
			if r.Value == nil {
				continue
			}
			require.NoError(t, json.Unmarshal(r.Value, &event))
			for weight, row := range map[int]map[string]any{-1: event.Before, 1: event.After} {
				text := fmt.Sprintln(row["k"], row["l_id"], row["l_v"], row["r_id"], row["r_v"])
				if row != nil {
					rows[text] += weight
				}
				if rows[text] == 0 {
					delete(rows, text)
				}
			}
		}
	}
	return rows
}

// tinyBudget evicts at nearly every commit.
func tinyBudget(t *testing.T) *spill.Budget {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, vfs.NewMem())
	require.NoError(t, err)
	t.Cleanup(disk.Close)
	return &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
}

func joinNodes(join string, isTable [2]bool) string {
	return joinSide("l", isTable[0]) + joinSide("r", isTable[1]) + `
  both: {from: [l, r], join: {by: [k], ` + join + `}}
  few: {from: both, select: [k, l_id, l_v, r_id, r_v]}
  out: {from: few, sink: {topic: out, changes: debezium}}`
}

// requireJoinShown compares what queries by k give with all that the last commit stored.
func requireJoinShown(c *cluster, m *member) {
	t := c.t
	both, err := c.plan.Catalog("both")
	require.NoError(t, err)
	stored := func(each func([]byte) error) error { return each(m.committed.state["both"]) }
	excerpt, err := both.Load(t.Context(), 0, stored, nil)
	require.NoError(t, err)
	var want, got []string
	require.NoError(t, excerpt.Show(spellInto(&want)))
	keys := map[string][]byte{}
	require.NoError(t, m.view.EachKey(t.Context(), both, []string{""}, func(key []byte) { keys[string(key)] = slices.Clone(key) }))
	_, err = m.view.Read(t.Context(), both, []string{""}, slices.Collect(maps.Values(keys)), spellInto(&got))
	require.NoError(t, err)
	requireSameLines(t, "both", want, got)
}

func TestATableJoinEqualsTheBatchJoinAtEveryEpoch(t *testing.T) {
	budget := tinyBudget(t)
	for seed := range 40 {
		joinType, isTable := []string{"inner", "left", "right", "full"}[seed%4], [2]bool{seed/4%4 != 1 && seed/4 != 2, seed/4%4 != 3 && seed/4 != 2}
		t.Run(fmt.Sprint(seed, joinType, isTable), func(t *testing.T) {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			inputs, updates := map[string][][]record.In{}, map[string][2][]joinedRow{}
			for _, topic := range []string{"l", "r"} {
				logs, rows := make([][]record.In, 2), [2][]joinedRow{}
				count, ids, keys := 40, 8, 5
				if seed >= 32 && (topic == "l") == (seed%8 < 4) { // keys of several parts
					count, ids, keys = 1200, 400, 2
				}
				for range count {
					r := joinedRow{random.IntN(ids), random.IntN(keys), random.IntN(4) - 1}
					in := r.record("")
					in.Offset, in.TimestampMs = int64(len(logs[r.ID%2])), 1
					logs[r.ID%2], rows[r.ID%2] = append(logs[r.ID%2], in), append(rows[r.ID%2], r)
				}
				inputs[topic], updates[topic] = logs, rows
			}
			c := newCluster(t, random, planOf(t, "fail", joinNodes("type: "+joinType, isTable)), inputs, 2, 1<<20)
			defer c.close()
			c.step, c.queried = pickOne(random, 0, time.Nanosecond), true
			if seed >= 32 || random.IntN(2) == 0 {
				c.budget = budget
			}
			for _, m := range c.members {
				c.reload(m)
			}
			check := func(commits ...checkpoint) {
				read := func(topic string, isTable bool) []joinedRow {
					return currentRows(slices.Concat(updates[topic][0][:commits[0].offsets[topic]], updates[topic][1][:commits[1].offsets[topic]]), isTable)
				}
				require.Equal(t, batchJoin(read("l", isTable[0]), read("r", isTable[1]), joinType), foldJoined(t, commits...))
			}
			for range 4 {
				c.stumble(60, (len(inputs["l"][0])+len(inputs["r"][0]))/10)
				for _, m := range c.members {
					requireJoinShown(c, m)
				}
			}
			c.settle(200)
			c.startEpoch(false)
			c.settle(200)
			check(c.members[0].committed, c.members[1].committed)
			for _, epoch := range c.complete {
				check(c.members[0].epochs[epoch], c.members[1].epochs[epoch])
			}
		})
	}
}

// joinCluster has one partition, whose input topics grow by add.
func joinCluster(t *testing.T, nodes string, budget *spill.Budget) *cluster {
	c := newCluster(t, rand.New(rand.NewPCG(1, 1)), planOf(t, "fail", nodes), map[string][][]record.In{"l": {nil}, "r": {nil}}, 1, 1<<20)
	t.Cleanup(c.close)
	c.step, c.budget = time.Nanosecond, budget
	c.reload(c.members[0])
	return c
}

func (c *cluster) addTo(topic string, records ...record.In) {
	for _, r := range records {
		r.Offset, r.TimestampMs = int64(len(c.logs[topic][0])), 1
		c.logs[topic][0] = append(c.logs[topic][0], r)
	}
}

// stopAmongPairs runs until the join has a remainder.
func (c *cluster) stopAmongPairs() {
	m := c.members[0]
	for range 20 {
		for _, topic := range c.plan.Reads() {
			if c.feed(m, topic, 10); len(m.Clock().Remainders) > 0 {
				return
			}
		}
		c.commit(m)
	}
	c.t.Fatal("the join never stopped")
}

func TestARowStopsAmongItsPairsAndGoesOnAfterCrashes(t *testing.T) {
	wide := strings.Repeat("x", 100_000) // so that some 80 pairs fill a step
	for name, budget := range map[string]*spill.Budget{"in memory": nil, "paged": tinyBudget(t)} {
		t.Run(name, func(t *testing.T) {
			c := joinCluster(t, joinNodes("type: left", [2]bool{true, true}), budget)
			m := c.members[0]
			var left, right []joinedRow
			for id := range 400 {
				left = append(left, joinedRow{id % 350, 1, 1 - id/350*2}) // the removals reorder the rest
				if c.addTo("l", left[id].record("")); id == 349 {
					c.settle(100)
				}
			}
			c.settle(100)
			for _, v := range []int{1, 2, -1} {
				right = append(right, joinedRow{7, 1, v})
				c.addTo("r", right[len(right)-1].record(wide))
				c.stopAmongPairs()
				c.startEpoch(false)
				stops := 0
				for c.commit(m); len(m.Clock().Remainders) > 0; c.commit(m) {
					require.Less(t, m.committed.epoch, c.lastEpoch)
					if stops++; stops%2 == 1 {
						c.mergeState(m)
						c.reload(m)
					}
				}
				require.Positive(t, stops)
				c.settle(100)
				want := batchJoin(currentRows(left, true), currentRows(right, true), "left")
				require.Equal(t, want, foldJoined(t, m.epochs[c.lastEpoch]))
				require.Equal(t, want, foldJoined(t, m.committed))
			}
		})
	}
}

func TestOneRowOfALargeJoinKeyNeedsFewOthersInMemory(t *testing.T) {
	c := joinCluster(t, `
  l: {source: {topic: l, changes: upsert, primary_key: [id], columns: {id: int64, k: int64, v: int64}}}
  r: {source: {topic: r, columns: {k: int64, name: string}}}
  both: {from: [l, r], join: {by: [k], type: left}}
  out: {from: both, sink: {topic: out, changes: debezium}}`, tinyBudget(t))
	c.budget.MaxKeyBytes = 8 << 10
	m := c.members[0]
	for id := range 3000 {
		c.addTo("l", joinedRow{id, 1, 1}.record(""))
	}
	c.settle(500)
	require.NoError(t, m.Evict())
	idle := m.StateBytes()
	c.addTo("l", joinedRow{1500, 2, 1}.record(""))
	c.feed(m, "l", 1)
	c.commit(m)
	for _, topic := range c.plan.Repartitions {
		c.feed(m, topic, 100)
	}
	require.Positive(t, m.ChangedRows())
	require.Less(t, m.ChangedRows(), 10)
	require.Less(t, m.StateBytes()-idle, int64(50_000))
	shown := 0
	require.NoError(t, m.Dump("both", func(rows *columnar.Batch) error { shown += rows.Rows; return nil }))
	require.Equal(t, 3000, shown)
}

func TestARepeatedRowLeavesAJoinSilent(t *testing.T) {
	c := joinCluster(t, joinNodes("type: full", [2]bool{true, true}), nil)
	m := c.members[0]
	c.addTo("l", joinedRow{1, 1, 1}.record(""))
	c.addTo("r", joinedRow{1, 1, 1}.record(""))
	c.settle(10)
	c.addTo("l", joinedRow{1, 1, 1}.record(""), joinedRow{2, 1, -1}.record(""))
	c.feed(m, "l", 2)
	c.commit(m)
	c.feed(m, "job-both-left-repartition", 10)
	nodes, _ := m.TakeFigures()
	figures := nodes["both"]
	require.Zero(t, figures.Out)
	require.Zero(t, m.ChangedRows())
}

func TestWhatAJoinSaysOfItsOutput(t *testing.T) {
	const inputs = `
  orders: {source: {topic: o, changes: upsert, primary_key: [id], columns: {id: int64, k: int32}}}
  names: {source: {topic: n, changes: upsert, primary_key: [k], columns: {k: int64, name: string}}}
  clicks: {source: {topic: c, columns: {k: int64, page: string}}}
  views: {source: {topic: v, columns: {k: int64, ad: string}}}
  all: {from: [orders], sink: {topic: a}}
  each: {from: [names], sink: {topic: b}}
  every: {from: [clicks], sink: {topic: d}}
  any: {from: [views], sink: {topic: e}}
  out: {from: both, sink: {topic: out, changes: debezium}}
  both: `
	for join, want := range map[string]struct {
		isTable bool
		key     []string
	}{
		"[orders, names], join: {by: [k]}":               {true, []string{"id"}},
		"[orders, names], join: {by: [k], type: left}":   {true, []string{"id"}},
		"[names, orders], join: {by: [k], type: right}":  {true, []string{"id"}},
		"[orders, names], join: {by: [k], type: full}":   {true, nil},
		"[clicks, views], join: {by: [k]}":               {false, nil},
		"[clicks, views], join: {by: [k], type: left}":   {true, nil},
		"[clicks, names], join: {by: [k], lookup: true}": {false, nil},
	} {
		out := planOf(t, "fail", inputs+"{from: "+join+"}").Named("both").Out
		require.Equal(t, want.isTable, out.IsTable(), join)
		require.Equal(t, want.key, out.TableKey(), join)
	}
	for join, want := range map[string]string{
		"[clicks, names], join: {by: [k], as_of: true}":              "leave out within and as_of",
		"[names, clicks], join: {by: [k], within: 1m}":               "its left input is a table",
		"[names, clicks], join: {by: [k], lookup: true}":             "remove lookup",
		"[clicks, names], join: {by: [k], lookup: true, type: full}": "a lookup join is inner or left",
		"[clicks, views], join: {by: [k], lookup: true, within: 1m}": "keep one of those settings",
		"[clicks, names], join: {by: [k], copartitioned: true}":      "remove it",
		"[clicks, names], join: {by: [page]}":                        `no column "page"`,
	} {
		_, err := topology.ParsePipeline("job.yaml", []byte("name: job\nnodes:"+inputs+"{from: "+join+"}"))
		require.ErrorContains(t, err, want, join)
		require.Equal(t, 1, strings.Count(err.Error(), want), join)
	}
}

func TestALargeJoinKeyGoesOnThroughADeployAndARescale(t *testing.T) {
	nodes := func(columns string) string {
		return `
  in: {source: {topic: l, changes: upsert, primary_key: [id], columns: {id: int64, k: int64, v: int64}}}
  l: {from: in, select: [` + columns + `]}
  r: {source: {topic: r, changes: upsert, primary_key: [k], columns: {k: int64, name: string}}}
  both: {from: [l, r], join: {by: [k]}}
  out: {from: both, sink: {topic: out}}`
	}
	c := joinCluster(t, nodes("id, k"), tinyBudget(t))
	for id := range 300 {
		c.addTo("l", joinedRow{id, 1, id}.record(""))
	}
	cut := func() {
		c.settle(100)
		c.startEpoch(false)
		c.settle(100)
	}
	check := func(name string) {
		want := map[string]string{}
		for id := range 300 {
			want[fmt.Sprint(id)] = fmt.Sprintf(`{"id":%d,"k":1,"v":%[1]d,"name":%q}`, id, name)
		}
		require.Equal(t, want, c.lastByKey("out"))
	}
	c.addTo("r", record.In{Key: []byte("1"), Value: []byte(`{"k":1,"name":"al"}`)})
	cut()
	c.deploy(planOf(t, "fail", nodes("id, k, v")), 1)
	cut()
	check("al")

	c.rescale(3)
	c.addTo("r", record.In{Key: []byte("1"), Value: []byte(`{"k":1,"name":"bo"}`)})
	cut()
	check("bo")
}

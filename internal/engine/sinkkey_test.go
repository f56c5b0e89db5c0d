package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
)

const sales = `
  in: {source: {topic: in, partitioned_by: [k], columns: {k: int64, v: int64, at: timestamp(ms)}, event_time: {column: at, lateness: 0s}}}`

// soldBy sums v for each k in some windows, as the node "sums".
func soldBy(window string) string {
	return sales + "\n  sums: {from: in, aggregate: {by: [k], values: {v: sum(v)}, window: {" + window + "}}}"
}

func sale(k, v, second int) string {
	return fmt.Sprintf(`{"k":%d,"v":%d,"at":%d}`, k, v, (1_700_000_000+second)*1000)
}

func newSalesCluster(t *testing.T, job *plan.Plan, partitions int) *cluster {
	return newCluster(t, rand.New(rand.NewPCG(1, 1)), job, map[string][][]record.In{"in": make([][]record.In, partitions)}, 1, 4000)
}

func (c *cluster) arrive(partition int, texts ...string) {
	for _, text := range texts {
		log := &c.logs["in"][partition]
		*log = append(*log, record.In{Value: []byte(text), Offset: int64(len(*log)), TimestampMs: 1_800_000_000_000})
	}
	c.settle(10)
}

// sumsByKey gives "k:v" for each key that a topic holds.
func (c *cluster) sumsByKey(topic string) map[string]string {
	rows := c.lastByKey(topic)
	for key, value := range rows {
		var row struct{ K, V int }
		require.NoError(c.t, json.Unmarshal([]byte(value), &row))
		rows[key] = fmt.Sprintf("%d:%d", row.K, row.V)
	}
	return rows
}

func (c *cluster) takeEpoch(drain bool) {
	c.startEpoch(drain)
	c.settle(10)
}

func TestWindowsAreFollowedWhileOpenAndThenForgotten(t *testing.T) {
	for name, window := range map[string]string{
		"tumble":  "tumble: 10s, emit: updates",
		"amend":   "tumble: 10s, amend: 15s",
		"both":    "tumble: 10s, amend: 15s, emit: updates",
		"hop":     "size: 10s, every: 5s, emit: updates",
		"session": "session: 3s, emit: updates",
	} {
		job := planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: int64, v: int64, at: timestamp(ms)}, event_time: {column: at, lateness: 12s, idle_after: never}}}
  sums: {from: in, aggregate: {by: [k], values: {v: sum(v)}, window: {`+window+`}}}
  named: {from: sums, derive: {name: 'string(k) + "/" + string(window_start) + "/" + string(window_end) + "/" + string(v)', pair: 'split("a,b", ",")'}}
  own: {from: named, sink: {topic: own, key: [name]}}
  all: {from: named, sink: {topic: all}}
  odd: {from: named, filter: v % 3 != 0}
  plain: {from: odd, sink: {topic: plain}}
  narrow: {from: odd, select: [name]}
  held: {from: narrow, sink: {topic: held, key: [name], emit: epochs}}
  items: {from: odd, unnest: pair}
  moved: {from: items, repartition: {by: [v]}}
  counted: {from: moved, aggregate: {values: {n: count()}}}
  count: {from: counted, sink: {topic: count}}`)
		for seed := range uint64(3) {
			t.Run(fmt.Sprint(name, seed), func(t *testing.T) {
				random := rand.New(rand.NewPCG(seed, 5))
				var rows []string
				for i := range 120 {
					rows = append(rows, sale(random.IntN(4), random.IntN(100), i+random.IntN(10)))
				}
				c := newCluster(t, random, job, map[string][][]record.In{"in": logsOf(3, rows...)}, pickOne(random, 2, 3), 4000)
				c.step = pickOne(random, 0, time.Nanosecond)
				if seed == 0 {
					c.budget = tinyBudget(t)
				}
				c.stumble(300, 6)
				c.settle(10)
				c.takeEpoch(true)
				c.takeEpoch(false)

				namesIn := func(topic string) (names []string) {
					for _, value := range c.lastByKey(topic) {
						var row struct{ Name string }
						require.NoError(t, json.Unmarshal([]byte(value), &row))
						names = append(names, row.Name)
					}
					return names
				}
				require.Greater(t, len(namesIn("plain")), 10)
				require.ElementsMatch(t, namesIn("all"), namesIn("own"))
				require.ElementsMatch(t, namesIn("plain"), namesIn("held"))
				require.Equal(t, map[string]string{"[]": fmt.Sprintf(`{"n":%d}`, 2*len(namesIn("plain")))}, c.lastByKey("count"))

				// A drain closes the sessions of each partition only as far as its own go.
				for partition := range 3 {
					c.arrive(partition, sale(9, 0, 1000), sale(9, 0, 1001))
				}
				c.step = 0
				c.deploy(job, 0)
				c.takeEpoch(false)
				kept := map[string]int64{}
				for _, m := range c.members {
					nodes, _ := m.TakeFigures()
					for node, figures := range nodes {
						kept[node] += figures.StateRows
					}
				}
				require.NotZero(t, kept["sums"])
				for _, node := range []string{"odd", "held", "items", "moved"} {
					require.Zero(t, kept[node], node)
				}
				require.EqualValues(t, 1, kept["counted"])
				require.LessOrEqual(t, kept["own"], int64(4), "a place and a row for each open window")
			})
		}
	}
}

func TestAKeyIsKeptUntilEveryPartitionHasClosedItsWindow(t *testing.T) {
	c := newSalesCluster(t, planOf(t, "dead_letter", soldBy("tumble: 10s, emit: updates")+"\n  out: {from: sums, sink: {topic: out, key: [v]}}"), 2)
	c.arrive(0, sale(0, 5, 1), sale(0, 100, 11))
	c.arrive(1, sale(1, 5, 1))
	c.arrive(1, sale(1, 2, 2))
	require.Equal(t, map[string]string{"5": "0:5", "7": "1:7", "100": "0:100"}, c.sumsByKey("out"))

	c.arrive(1, sale(1, -2, 3), sale(1, 200, 11))
	require.Equal(t, map[string]string{"5": "0:5", "100": "0:100", "200": "1:200"}, c.sumsByKey("out"))
	require.Equal(t, 1, c.countOutput(deadLetters), "the window closed with two rows under one key")
}

func TestTheLatestWindowKeepsAKeyThatWindowsShare(t *testing.T) {
	job := planOf(t, "fail", soldBy("tumble: 10s, amend: 30s, emit: updates")+"\n  out: {from: sums, sink: {topic: out, key: [v]}}")
	// With a second partition, which stays empty, no window closes everywhere.
	for _, partitions := range []int{1, 2} {
		for _, isPaged := range []bool{false, true} {
			c := newSalesCluster(t, job, partitions)
			if isPaged {
				c.budget = tinyBudget(t)
			}
			arrive := func(want map[string]string, texts ...string) {
				t.Helper()
				c.deploy(job, 0)
				c.arrive(0, texts...)
				require.Equal(t, want, c.sumsByKey("out"), "%d partitions, paged %t", partitions, isPaged)
			}
			arrive(map[string]string{"5": "1:5"}, sale(1, 5, 11))
			arrive(map[string]string{"5": "2:5"}, sale(2, 5, 21))
			before := c.countOutput("out")
			arrive(map[string]string{"5": "2:5"}, sale(3, 5, 1))
			require.Equal(t, before+2, c.countOutput("out"), "the earlier window is written, and then the latest again")
			arrive(map[string]string{"5": "1:5", "6": "2:6"}, sale(2, 1, 22))
			arrive(map[string]string{"5": "3:5", "6": "2:6"}, sale(1, 1, 12))
			arrive(map[string]string{"5": "4:5", "6": "2:6"}, sale(4, 5, 100))
			c.takeEpoch(true)
			require.Equal(t, map[string]string{"5": "4:5", "6": "2:6"}, c.sumsByKey("out"))
		}
	}
}

func TestTwoRowsOfAnEarlierWindowMayNotShareAKey(t *testing.T) {
	job := planOf(t, "dead_letter", soldBy("tumble: 10s, amend: 30s, emit: updates")+"\n  out: {from: sums, sink: {topic: out, key: [v]}}")
	c := newSalesCluster(t, job, 1)
	c.arrive(0, sale(1, 5, 1), sale(2, 5, 11))
	c.arrive(0, sale(3, 5, 2))
	c.arrive(0, sale(4, 6, 100))
	require.Equal(t, map[string]string{"5": "2:5", "6": "4:6"}, c.sumsByKey("out"))
	require.Equal(t, 1, c.countOutput(deadLetters))
	c.deploy(job, 0)
	c.takeEpoch(false)
	nodes, _ := c.members[0].TakeFigures()
	require.LessOrEqual(t, nodes["out"].StateRows, int64(2), "only the open window is kept")
}

func TestASinkOfWindowsIsFilledFromThoseThatAreOpen(t *testing.T) {
	windows := soldBy("tumble: 10s, emit: updates")
	c := newSalesCluster(t, planOf(t, "fail", windows+"\n  out: {from: sums, sink: {topic: before}}"), 1)
	c.arrive(0, sale(1, 1, 1), sale(1, 2, 11), sale(2, 3, 11))
	next := planOf(t, "fail", windows+"\n  out: {from: sums, sink: {topic: out, key: [v]}}")
	c.deploy(next, 1)
	c.settle(10)
	c.arrive(0, sale(1, 2, 12))
	require.Equal(t, map[string]string{"3": "2:3", "4": "1:4"}, c.sumsByKey("out"))
	require.True(t, next.DescribeSinks()["out"].Closes, "a restore must know that the sink's state lacks closed windows")
}

func TestAPartOfTheKeyIsRefusedForACompactedTopic(t *testing.T) {
	const sums, hourly = "aggregate: {by: [k, v], values: {n: count()}", ", window: {tumble: 1h"
	for _, c := range []struct{ node, key, lacks string }{
		{sums + "}", "k", "v"},
		{sums + "}", "v, k", ""},
		{sums + hourly + "}}", "k, window_start", "v"},
		{sums + hourly + ", emit: updates}}", "v", "k"},
		{sums + hourly + "}}", "k, v", ""},
		{sums + hourly + ", emit: updates}}", "k, v, window_end", ""},
		{"top: {n: 2, of: v, by: [k]}", "k", "rank"},
		{"top: {n: 1, of: v, by: [k]}", "k", ""},
		{"top: {n: 1, of: v, by: [k]" + hourly + "}}", "k, window_start", ""},
		{"distinct: {}", "k", ""},
		{`sql: "SELECT window_start AS hour, k, v, count(*) AS n FROM tumble(\"in\", INTERVAL '1 hour') w GROUP BY 1, 2, 3"`, "k, hour", "v"},
		{`sql: "SELECT window_start AS hour, k, v, count(*) AS n FROM tumble(\"in\", INTERVAL '1 hour') w GROUP BY 1, 2, 3"`, "k, v", ""},
	} {
		if !strings.HasPrefix(c.node, "sql") {
			c.node = "from: in, " + c.node
		}
		job := planOf(t, "fail", sales+"\n  rows: {"+c.node+"}\n  out: {from: rows, sink: {topic: out, key: ["+c.key+"]}}")
		_, err := exec.Open(job, exec.Environment{})
		require.NoError(t, err, "there the key only chooses the partition")
		for _, limits := range []record.Limits{{NeedsKey: true}, {Assumed: true}} {
			_, err = exec.Open(job, exec.Environment{Limits: map[string]record.Limits{"out": limits}})
			if c.lacks == "" {
				require.NoError(t, err, c)
			} else {
				require.ErrorContains(t, err, "add "+c.lacks+" to the key", c)
			}
		}
	}
}

func TestRowsShareAKeyThatCannotChangeUnlessTheTopicIsCompacted(t *testing.T) {
	for name, nodes := range map[string]string{
		"filtered": sales + `
  sums: {from: in, aggregate: {by: [k, at], values: {v: sum(v)}}}
  rows: {from: sums, filter: v > 0}
  out: {from: rows, sink: {topic: out, key: [at]}}`,
		"derived": soldBy("tumble: 10s, emit: updates") + `
  rows: {from: sums, derive: {half: k % 2, region: half + 1}}
  out: {from: rows, sink: {topic: out, key: [region]}}`,
	} {
		for _, isCompacted := range []bool{false, true} {
			c := newSalesCluster(t, planOf(t, "dead_letter", nodes), 1)
			c.limits["out"] = record.Limits{NeedsKey: isCompacted}
			c.reload(c.members[0])
			c.arrive(0, sale(1, 5, 1), sale(3, 6, 1))
			c.takeEpoch(false)
			require.Equal(t, 2, c.countOutput("out")+c.countOutput(deadLetters), name)
			require.Equal(t, isCompacted, c.countOutput(deadLetters) == 1, name)
		}
	}
}

func TestTwoRowsWithOneKeyDoNotKeepOutTheInputThatMendsThem(t *testing.T) {
	for _, emit := range []string{"", ", emit: epochs"} {
		j := start(t, planOf(t, "fail", `
  in: {source: {topic: in, partitioned_by: [k], columns: {k: int64, id: int64, v: int64}}}
  sums: {from: in, aggregate: {by: [k, id], values: {v: sum(v)}}}
  out: {from: sums, sink: {topic: out, key: [k, v]`+emit+`}}`))
		j.send("in", `{"k":1,"id":1,"v":5}`).commit()
		require.True(t, j.sealFor(exec.Sealing{Epoch: 1, Inherited: true}).Aligned, "nothing is wrong yet")
		j.send("in", `{"k":1,"id":2,"v":5}`).commit()
		_, err := j.Seal(t.Context(), exec.Sealing{Epoch: 2})
		require.ErrorContains(t, err, "another row has the same key")

		j.crash()
		require.False(t, j.sealFor(exec.Sealing{Epoch: 2, Inherited: true}).Aligned)
		require.True(t, j.HasGivenUp(2))
		_, err = j.Seal(t.Context(), exec.Sealing{Epoch: 3})
		require.ErrorContains(t, err, "another row has the same key", "the next epoch judges them")

		j.crash()
		mended := j.send("in", `{"k":1,"id":2,"v":1}`).sealFor(exec.Sealing{Epoch: 3, Inherited: true})
		require.True(t, mended.Aligned)
		require.Equal(t, []string{`[1,6] {"k":1,"id":2,"v":6}`}, mended.lines("out"))
	}
}

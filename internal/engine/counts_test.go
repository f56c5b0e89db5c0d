package engine_test

import (
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/progress"
)

func numbered(texts ...string) []record.In {
	records := values(texts...)
	for i := range records {
		records[i].Offset = int64(i)
	}
	return records
}

func runToEnd(t *testing.T, seed uint64, nodes string, logs [][]record.In, repartitions, steps int) committed {
	c := newCluster(t, rand.New(rand.NewPCG(seed, 2)), planOf(t, "dead_letter", nodes), map[string][][]record.In{"in": logs}, repartitions, 1<<20)
	c.stumble(steps, 10)
	c.settle(5000)
	c.collect()
	return committed{Output: c.earlier.output}
}

func TestAKeysDistinctValuesCrossARepartitionHoweverMany(t *testing.T) {
	const count = 300_000
	texts := make([]string, count)
	for i := range texts {
		texts[i] = fmt.Sprintf(`{"k":"hot","text":"%.36s"}`, noise(i, 1))
	}
	c := runToEnd(t, 1, looseSource+`
  kinds: {from: in, aggregate: {by: k, values: {n: count_distinct(text)}}}
  out: {from: kinds, sink: {topic: out}}`, [][]record.In{numbered(texts[:200_000]...), numbered(texts[100_000:]...)}, 2, 0)
	require.Equal(t, []string{`{"k":"hot","n":300000}`}, resultsIn(t, c.records("out"), true))
	require.Empty(t, c.records(deadLetters))
}

func TestAnOverflowBehindACombinerCostsOnlyItsRow(t *testing.T) {
	for seed := range uint64(60) {
		random := rand.New(rand.NewPCG(seed, 3))
		logs, sent := make([][]record.In, 1+random.IntN(4)), map[string]int64{}
		for range 200 {
			n, partition := random.Int64N(3), random.IntN(len(logs))
			if random.IntN(60) == 0 {
				n = pickOne[int64](random, math.MaxInt64, math.MaxInt64-20, 1<<62, 1<<49)
			}
			offset := len(logs[partition])
			sent[fmt.Sprintf("sums in/%d/%d", partition, offset)] = n
			logs[partition] = append(logs[partition], record.In{Offset: int64(offset), Value: fmt.Appendf(nil, `{"k":"x","n":%d}`, n)})
		}
		c := runToEnd(t, seed, looseSource+`
  sums: {from: in, aggregate: {by: k, values: {rows: count(), total: sum(n)}}}
  out: {from: sums, sink: {topic: out}}`, logs, 1+random.IntN(len(logs)), 300)
		var got struct{ Rows, Total int64 }
		require.NoError(t, json.Unmarshal(c.records("out")[len(c.records("out"))-1].Value, &got))
		for _, letter := range letters(c.records(deadLetters)) {
			require.Contains(t, sent, letter, "seed %d", seed)
			require.Greater(t, sent[letter], math.MaxInt64-got.Total, "seed %d: %s would have fitted", seed, letter)
			delete(sent, letter)
		}
		var total int64
		for _, n := range sent {
			total += n
		}
		require.Equal(t, [2]int64{int64(len(sent)), total}, [2]int64{got.Rows, got.Total}, "seed %d", seed)
	}
}

func TestAKeyInTwoPartitionsIsNamed(t *testing.T) {
	for columns, row := range map[string]string{
		"k: string": `{"k":"k%d"}`, "k: int64": `{"k":%d}`, "k: decimal(9,2)": `{"k":%d}`, "k: [int64]": `{"k":[%d]}`,
	} {
		plan := planOf(t, "fail", "\n  in: {source: {topic: in, columns: {"+columns+"}, partitioned_by: k}}\n  counts: {from: in, aggregate: {by: k, values: {n: count()}}}")
		partitions := []*job{start(t, plan), start(t, plan), start(t, plan)}
		epoch := func(first int, place func(key int) int) error {
			var clocks []progress.Clock
			for key := first; key < first+5000; key++ {
				partitions[place(key)].send("in", fmt.Sprintf(row, key))
			}
			for _, j := range partitions {
				clocks = append(clocks, j.sealFor(exec.Sealing{Epoch: 1}).Clock)
				j.crash()
			}
			return plan.CheckHomes(clocks, plan.Secrecy(true))
		}
		require.NoError(t, epoch(0, func(key int) int { return key % 3 }))
		require.NoError(t, epoch(0, func(key int) int { return key % 3 }))
		require.Regexp(t, `node "counts" has had the key ".+" in partitions \d and \d of topic in`, epoch(0, func(key int) int { return key / 7 % 3 }), columns)
	}
}

func TestAnUpdateThatFailsTakesTheKeysValueBack(t *testing.T) {
	const totals = keyedSource + "\n  totals: {from: in, aggregate: {by: k, values: {total: sum(n)}}}"
	for name, after := range map[string]string{
		"in a derive":       "\n  more: {from: totals, derive: {x: 1 % total}}\n  out: {from: more, sink: {topic: out}}",
		"under its own key": "\n  more: {from: totals, derive: {id: k, x: 1 % total}}\n  out: {from: more, sink: {topic: out, key: id}}",
		"in the sink":       "\n  more: {from: totals, derive: {x: 'total == 0 ? \"" + strings.Repeat("x", 3000) + "\" : \"\"'}}\n  out: {from: more, sink: {topic: out}}",
	} {
		j := startTimed(t, planOf(t, "skip", totals+after))
		j.send("in", `{"k":"a","n":2}`)
		require.Len(t, j.settle().lines("out"), 1)
		j.send("in", `{"k":"a","n":-2}`)
		c := j.settle()
		require.Equal(t, []string{"a -"}, c.lines("out"), name)
		require.EqualValues(t, 1, c.Counts.Bad)
	}
}

func TestAKeylessAggregateHasOneKey(t *testing.T) {
	j := startTimed(t, planOf(t, "fail", looseSource+`
  all: {from: in, aggregate: {values: {total: sum(n)}}}
  positive: {from: all, filter: total > 0}
  out: {from: positive, sink: {topic: out}}`))
	j.send("in", `{"n":1}`)
	require.Equal(t, []string{`[] {"total":1}`}, j.settle().lines("out"))
	j.send("in", `{"n":-1}`)
	require.Equal(t, []string{"[] -"}, j.settle().lines("out"))
}

func TestWhatATopicRefusesCostsOnlyItself(t *testing.T) {
	j := startTimed(t, planOf(t, "dead_letter", timedSource("a", "", "")+"\n  out: {from: a, sink: {topic: out, key: k, timestamp: t}}"))
	j.env.Limits["out"] = record.Limits{NeedsKey: true, Before: time.Hour, After: time.Hour}
	j.env.Limits[deadLetters] = record.Limits{NeedsKey: true}
	j.crash()
	now := int(j.wall.Unix())
	c := j.at("a", "x", now-7200, now-3500, now+3600, now+7200).send("a", fmt.Sprintf(`{"t":%d}`, now)).commit()
	require.Len(t, c.records("out"), 2)
	require.Equal(t, []string{"out a/0/0", "out a/0/3", "out a/0/4"}, letters(c.records(deadLetters)))
	for _, letter := range c.records(deadLetters) {
		require.NotEmpty(t, letter.Key)
	}
}

func TestLargeRowWaitsForASenderThatStillCombines(t *testing.T) {
	plan := planOf(t, "dead_letter", `
  in: {source: {topics: [a], columns: {k: string, n: int64}}}
  sums: {from: in, aggregate: {by: k, values: {c: count(), s: sum(n)}}}
  out: {from: sums, sink: {topic: out}}`)
	logs := [][]record.In{
		values(`{"k":"other","n":4611686018427387904}`),
		values(`{"k":"x","n":9223372036854775807}`),
		values(`{"k":"x","n":0}`, `{"k":"x","n":0}`, `{"k":"x","n":0}`, `{"k":"x","n":1}`),
	}
	for _, log := range logs {
		for i := range log {
			log[i].Offset = int64(i)
		}
	}
	c := newCluster(t, rand.New(rand.NewPCG(1, 1)), plan, map[string][][]record.In{"a": logs}, 3, 1<<20)
	first, hearer, combining := c.members[0], c.members[1], c.members[2]
	c.feed(combining, "a", 10)
	c.feed(first, "a", 10)
	c.commit(first)
	c.feed(hearer, plan.Repartitions[0], 10)
	c.commit(hearer)
	c.feed(hearer, "a", 10)
	c.commit(hearer)
	c.commit(combining)
	c.settle(10)

	var last string
	for _, m := range c.members {
		for _, out := range m.committed.output {
			if out.Topic == "out" && string(out.Key) == "x" {
				last = string(out.Value)
			}
		}
	}
	require.JSONEq(t, `{"k":"x","c":4,"s":1}`, last)
}

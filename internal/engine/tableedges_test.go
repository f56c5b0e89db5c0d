package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
)

func logsOf(partitions int, texts ...string) [][]record.In {
	logs := make([][]record.In, partitions)
	for i, text := range texts {
		log := &logs[i%partitions]
		*log = append(*log, record.In{Value: []byte(text), Offset: int64(len(*log)), TimestampMs: 1_800_000_000_000})
	}
	return logs
}

func TestNoKeyExpiresBetweenAPartitionsMarkerAndItsEpoch(t *testing.T) {
	job := planOf(t, "fail", `
  in: {source: {topic: in, columns: {id: int64}, partitioned_by: [id]}}
  seen: {from: in, aggregate: {by: [id], values: {n: count()}, ttl: 1h}}
  all: {from: seen, aggregate: {by: [n], values: {ids: count()}}}
  out: {from: all, sink: {topic: out}}`)
	// With one partition in the repartition topic, the second member takes its epoch before the first has heard of it.
	for _, repartitions := range []int{2, 1} {
		c := newCluster(t, rand.New(rand.NewPCG(1, 1)), job, map[string][][]record.In{"in": logsOf(2, `{"id":1}`, `{"id":2}`)}, repartitions, 4000)
		c.settle(10)
		require.Equal(t, map[string]string{"1": `{"n":1,"ids":2}`}, c.lastByKey("out"))
		c.startEpoch(false)
		c.commit(c.members[1])
		if repartitions == 2 {
			c.commit(c.members[0])
		}
		c.wall = c.wall.Add(2 * time.Hour)
		c.commit(c.members[1])
		c.settle(10)
		require.Empty(t, c.lastByKey("out"))

		c.timeline, c.restored, c.open = c.timeline+1, c.lastEpoch, exchange.NoEpoch
		c.settle(10)
		require.Empty(t, c.lastByKey("out"), "%d repartitions", repartitions)
	}
}

// The rows that each node's own sink leaves must come out of the nodes that take tables.
func TestTablesMadeOfStreamsFeedLaterNodes(t *testing.T) {
	for name, node := range map[string]string{
		"tumble":  `aggregate: {by: [k], values: {v: sum(v)}, window: {tumble: 10s, emit: updates}}`,
		"hop":     `aggregate: {by: [k], values: {v: sum(v)}, window: {size: 10s, every: 5s, emit: updates}}`,
		"session": `aggregate: {by: [k], values: {v: sum(v)}, window: {session: 3s, emit: updates}}`,
		"top":     `top: {n: 2, of: v, by: [k]}`,
	} {
		job := planOf(t, "fail", `
  in: {source: {topic: in, columns: {k: int64, v: int64, at: timestamp(ms)}, event_time: {column: at, lateness: 20s, idle_after: never}}}
  table: {from: in, `+node+`}
  odd: {from: table, filter: v % 3 != 0}
  plain: {from: odd, sink: {topic: plain}}
  moved: {from: odd, repartition: {by: [v]}}
  again: {from: moved, sink: {topic: again}}
  all: {from: odd, aggregate: {values: {n: count()}}}
  count: {from: all, sink: {topic: count}}`)
		for seed := range uint64(4) {
			random := rand.New(rand.NewPCG(seed, 3))
			var rows []string
			for i := range 120 {
				rows = append(rows, fmt.Sprintf(`{"k":%d,"v":%d,"at":%d}`, random.IntN(3), random.IntN(100), 1_700_000_000_000+i*1000+random.IntN(10)*1000))
			}
			c := newCluster(t, random, job, map[string][][]record.In{"in": logsOf(3, rows...)}, pickOne(random, 2, 3), 4000)
			c.step = pickOne(random, 0, time.Nanosecond)
			c.stumble(200, 10)
			c.settle(10)
			want := c.lastByKey("plain")
			require.NotEmpty(t, want, "%s, seed %d", name, seed)
			require.Equal(t, want, c.lastByKey("again"), "%s, seed %d", name, seed)
			require.Equal(t, map[string]string{"[]": fmt.Sprintf(`{"n":%d}`, len(want))}, c.lastByKey("count"), "%s, seed %d", name, seed)
		}
	}
}

func TestRowsMoveBetweenKeysOfEveryType(t *testing.T) {
	// Each type has classes of spellings that are one key.
	for kind, classes := range map[string][][]string{
		"float64":             {{"0.0", "-0.0"}, {"1.5"}, {"1e300"}},
		`"decimal(10,2)"`:     {{"1.5", "1.50"}, {"0"}, {"-3"}},
		"string":              {{`""`}, {`"a"`}, {`"a\u0000"`}},
		"timestamp":           {{`"9999-12-31T00:00:00Z"`}, {`"9999-12-30T00:00:00Z"`}, {`"0001-01-01T00:00:00Z"`}, {`"2024-01-01T00:00:00Z"`}},
		"list<string>":        {{`[]`}, {`[null]`}, {`["a",""]`}, {`["","a"]`}},
		`"struct<a: string>"`: {{`{"a":null}`, `{}`}, {`{"a":""}`}},
	} {
		t.Run(kind, func(t *testing.T) {
			job := planOf(t, "fail", `
  in: {source: {topic: in, columns: {id: int64, k: `+kind+`}, changes: upsert, primary_key: [id]}}
  sizes: {from: in, aggregate: {by: [k], values: {n: count()}}}
  sized: {from: [in, sizes], join: {by: [k], type: left}}
  best: {from: sized, top: {n: 20, of: id, by: [k]}}
  once: {from: best, derive: {k: id}}
  twice: {from: once, derive: {k: k + 1, rank: "0"}}
  shown: {from: twice, select: [id, n]}
  out: {from: shown, sink: {topic: out, key: [id]}}`)
			random, classes := rand.New(rand.NewPCG(1, 4)), append(classes, []string{"null"})
			logs, classOf := make([][]record.In, 3), slices.Repeat([]int{-1}, 12)
			for range 150 {
				id := random.IntN(len(classOf))
				r := record.In{Key: fmt.Append(nil, id), Offset: int64(len(logs[id%3]))}
				if classOf[id] = random.IntN(len(classes)+1) - 1; classOf[id] >= 0 {
					r.Value = fmt.Appendf(nil, `{"id":%d,"k":%s}`, id, pickOne(random, classes[classOf[id]]...))
				}
				logs[id%3] = append(logs[id%3], r)
			}
			want, sizes := map[string]string{}, map[int]int{}
			for _, class := range classOf {
				sizes[class]++
			}
			for id, class := range classOf {
				if class == len(classes)-1 {
					want[fmt.Sprint(id)] = fmt.Sprintf(`{"id":%d,"n":null}`, id)
				} else if class >= 0 {
					want[fmt.Sprint(id)] = fmt.Sprintf(`{"id":%d,"n":%d}`, id, sizes[class])
				}
			}
			c := newCluster(t, random, job, map[string][][]record.In{"in": logs}, 2, 4000)
			c.stumble(400, 5)
			c.settle(5)
			require.Equal(t, want, c.lastByKey("out"))
		})
	}
}

func TestTablesJoinWhateverTheirTopicsPartitionCounts(t *testing.T) {
	job := planOf(t, "fail", `
  a: {source: {topic: a, columns: {id: int64, x: int64}, changes: upsert, primary_key: [id]}}
  b: {source: {topic: b, columns: {id: int64, y: int64}, changes: upsert, primary_key: [id]}}
  both: {from: [a, b], join: {by: [id], type: full}}
  total: {from: both, aggregate: {values: {x: sum(x), y: sum(y), n: count()}}}
  out: {from: total, sink: {topic: out, emit: epochs}}`)
	for seed := range uint64(6) {
		random, logs := rand.New(rand.NewPCG(seed, 6)), map[string][][]record.In{"a": make([][]record.In, 5), "b": make([][]record.In, 2)}
		for i := range 60 {
			for _, topic := range logs {
				log := &topic[i%20%len(topic)]
				*log = append(*log, record.In{Offset: int64(len(*log)), Key: fmt.Append(nil, i%20), Value: fmt.Appendf(nil, `{"id":%d,"x":%d,"y":%d}`, i%20, i/20, i/20*2)})
			}
		}
		c := newCluster(t, random, job, logs, pickOne(random, 1, 3, 7), 4000)
		c.step = pickOne(random, 0, time.Nanosecond)
		c.stumble(300, 5)
		c.settle(5)
		c.startEpoch(false)
		c.settle(5)
		require.Equal(t, map[string]string{"[]": `{"x":40,"y":80,"n":20}`}, c.lastByKey("out"), "seed %d", seed)
	}
}

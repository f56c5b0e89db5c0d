package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

// editedChain has a formula before each kind of mirror, and each is before any repartition since its holder.
func editedChain(t *testing.T, random *rand.Rand) *plan.Plan {
	return planOf(t, "skip", fmt.Sprintf(`
  a: {source: {topic: a, columns: {id: int64, g: int64, xs: list<int64>}, changes: upsert, primary_key: [id]}}
  b: {source: {topic: b, columns: {id: int64, g: int64}, changes: upsert, primary_key: [id]}}
  some: {from: a, filter: "id %% 5 != %d"}
  items: {from: some, unnest: {column: xs, as: x, index: i}}
  left: {from: items, derive: {k: "(g + x) %% %d"}}
  named: {from: b, derive: {k: "12 %% (g + %d)", other: id}}
  right: {from: named, select: [k, other]}
  pairs: {from: [left, right], join: {by: [k], type: left}}
  scored: {from: pairs, derive: {score: "(id * 1000 + i * 100 + (other ?? 99)) * %d"}}
  best: {from: scored, top: {n: 3, of: score, by: [k]}}
  out: {from: scored, sink: {topic: out, key: [score]}}
  ranks: {from: best, sink: {topic: ranks, emit: epochs}}`, random.IntN(5), 2+random.IntN(3), random.IntN(3), pickOne(random, -1, 1, 2)))
}

func randomUpserts(random *rand.Rand, partitions int) map[string][][]record.In {
	logs := map[string][][]record.In{"a": make([][]record.In, partitions), "b": make([][]record.In, partitions)}
	for range 200 {
		id := random.IntN(20)
		r := record.In{Key: fmt.Append(nil, id)}
		if random.IntN(5) > 0 {
			r.Value = fmt.Appendf(nil, `{"id":%d,"g":%d,"xs":%s}`, id, random.IntN(6), pickOne(random, "[]", "[1]", "[2,3]", "[5,5,4]"))
		}
		log := &logs[pickOne(random, "a", "b")][id%partitions]
		r.Offset = int64(len(*log))
		*log = append(*log, r)
	}
	return logs
}

func TestPartitionsThatGoBackAndForthBetweenVersionsEndAsTheLastWould(t *testing.T) {
	const partitions = 3
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	for seed := range uint64(9) {
		random := rand.New(rand.NewPCG(seed, 2))
		versions, inputs := []*plan.Plan{editedChain(t, random), editedChain(t, random)}, randomUpserts(random, partitions)
		c := newCluster(t, random, versions[0], inputs, partitions, 4000)
		c.step = pickOne(random, 0, time.Nanosecond)
		if seed%3 == 0 {
			c.budget = &spill.Budget{Limit: 1, Dir: dir, NewStore: disk.NewStore}
		}
		running := [partitions]int{}
		for range 400 {
			m := pickOne(random, c.members...)
			c.plan = versions[running[m.index]]
			switch step := random.IntN(20); {
			case step < 13:
				c.feed(m, pickOne(random, c.plan.Reads()...), 1+random.IntN(10))
			case step < 19:
				c.commit(m)
				m.committed.writer = c.plan
			default:
				running[m.index] = random.IntN(2)
				c.plan = versions[running[m.index]]
				c.reload(m)
			}
		}
		c.deploy(versions[1], partitions)
		fresh := newCluster(t, random, versions[1], inputs, partitions, 4000)
		for _, each := range []*cluster{c, fresh} {
			each.settle(50)
			each.startEpoch(false)
			each.settle(50)
		}
		for _, topic := range []string{"out", "ranks"} {
			require.NotEmpty(t, fresh.lastByKey(topic))
			require.Equal(t, fresh.lastByKey(topic), c.lastByKey(topic), "seed %d, topic %s", seed, topic)
		}
	}
}

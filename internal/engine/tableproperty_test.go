package engine_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

// tableRun is a random pipeline with three sinks: change events, an aggregate under its own key, and one of rows whose keys move.
type tableRun struct {
	*tablePipeline
	events, totals, moved relation
	// checked has the epochs that have been compared, and atEpochs says that the keyed sinks write only then.
	checked  map[int64]bool
	atEpochs bool
}

func newTableRun(random *rand.Rand) *tableRun {
	p := &tablePipeline{random: random, edits: map[string][][]edit{}, inputs: map[string][][]record.In{}}
	r := &tableRun{tablePipeline: p, events: p.table(1 + random.IntN(3)), checked: map[int64]bool{}, atEpochs: random.IntN(3) == 0}
	emit := map[bool]string{false: "commits", true: "epochs"}[r.atEpochs]
	r.totals = p.aggregate(r.events, false)
	// Each k has one key, which changes with its n, so that removals and insertions take different ways.
	r.moved = r.totals.then(p.add(r.totals.name, `derive: {k: '((k ?? 40) * 4 + (n ?? 0) % 4)'}`), func(row pair) []pair {
		return []pair{{map[bool]int64{true: 40, false: row.k}[row.k == none]*4 + max(row.n, 0)%4, row.n}}
	})
	p.add(r.events.name, "sink: {topic: events, changes: debezium}")
	p.add(r.totals.name, "sink: {topic: totals, emit: "+emit+"}")
	p.add(r.moved.name, "sink: {topic: moved, key: [k], emit: "+emit+"}")
	return r
}

func TestRandomTablesEqualABatchComputationAtEveryEpoch(t *testing.T) {
	dir := t.TempDir()
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	first, count := uint64(0), *seedCount/2
	if *onlySeed >= 0 {
		first, count = uint64(*onlySeed), 1
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 19))
			r := newTableRun(random)
			defer func() {
				if t.Failed() {
					t.Logf("replay with -seed %d:%s", seed, r.nodes)
				}
			}()
			c := newCluster(t, random, planOf(t, "skip", r.nodes), r.inputs, pickOne(random, 1, 3, 4), pickOne(random, 512, 1<<20))
			defer c.close()
			c.step = pickOne(random, 0, time.Nanosecond)
			if random.IntN(2) == 0 {
				c.budget = &spill.Budget{Limit: pickOne[int64](random, 1, 4000), Dir: dir, NewStore: disk.NewStore}
			}
			for _, m := range c.members {
				c.reload(m)
			}
			r.run(c)
		})
	}
}

func (r *tableRun) run(c *cluster) {
	largestBatch := pickOne(r.random, 1, 4, 50)
	for round := range 4 {
		c.stumble(pickOne(r.random, 30, 150), largestBatch)
		for _, m := range c.members {
			c.catchUp(m)
		}
		if round == 3 {
			c.settle(largestBatch)
		}
		c.startEpoch(false)
		c.stumbleThroughDrain()
		r.checkEpochs(c)
		if round < 3 && r.random.IntN(4) == 0 {
			c.rescale(pickOne(r.random, 2, 5))
		}
	}
	require.GreaterOrEqual(c.t, len(r.checked), 4)
}

func (r *tableRun) checkEpochs(c *cluster) {
	for _, epoch := range c.complete {
		if r.checked[epoch] {
			continue
		}
		r.checked[epoch] = true
		read, sent := readSoFar{}, committed{Output: slices.Clone(c.earlier.output)}
		for i, m := range c.members {
			sent.Output = append(sent.Output, m.epochs[epoch].output...)
			for topic, partitions := range r.edits {
				if i < len(partitions) {
					read[topic] = append(read[topic], partitions[i][:m.epochs[epoch].offsets[topic]]...)
				}
			}
		}
		require.Equal(c.t, spellPairs(r.events.rows(read)), applyEvents(c.t, sent.records("events")), "events at epoch %d", epoch)
		require.Equal(c.t, spellPairs(r.totals.rows(read)), lastByKey(c.t, sent.records("totals")), "totals at epoch %d", epoch)
		require.Equal(c.t, spellPairs(r.moved.rows(read)), lastByKey(c.t, sent.records("moved")), "moved at epoch %d", epoch)
	}
}

func spellPairs(rows []pair) map[string]int {
	counts := map[string]int{}
	for _, row := range rows {
		counts[row.String()]++
	}
	return counts
}

func applyEvents(t *testing.T, records []record.Out) map[string]int {
	counts := map[string]int{}
	for _, r := range records {
		var event struct{ Before, After json.RawMessage }
		require.NoError(t, json.Unmarshal(r.Value, &event))
		require.NotEqual(t, event.Before, event.After, "an event changes something")
		if before := string(event.Before); before != "null" {
			require.Positive(t, counts[before], "only what is there is removed")
			if counts[before]--; counts[before] == 0 {
				delete(counts, before)
			}
		}
		if after := string(event.After); after != "null" {
			counts[after]++
		}
	}
	return counts
}

func lastByKey(t *testing.T, records []record.Out) map[string]int {
	last, counts := map[string]string{}, map[string]int{}
	for _, r := range records {
		require.NotEqual(t, last[string(r.Key)], string(r.Value), "a record changes its key, %s", r.Key)
		last[string(r.Key)] = string(r.Value)
	}
	for _, value := range last {
		if value != "" {
			counts[value]++
		}
	}
	return counts
}

package engine_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/state/pebblespill"
	"github.com/varve-stream/varve/internal/state/spill"
)

var (
	seedCount = flag.Uint64("seeds", 80, "how many random pipelines to run")
	onlySeed  = flag.Int64("seed", -1, "replay the random pipeline with this seed, and no other")
)

func TestRandomPipelinesEqualTheModel(t *testing.T) {
	forEachScenario(t, func(t *testing.T, s *scenario, random *rand.Rand) { runScenario(t, s, random, nil) })
}

func TestRandomPipelinesEqualTheModelInTinyMemory(t *testing.T) { inTinyMemory(t) }

func inTinyMemory(t *testing.T, rescales ...int) {
	dir, stores := t.TempDir(), 0
	disk, err := pebblespill.Open(dir, 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	forEachScenario(t, func(t *testing.T, s *scenario, random *rand.Rand) {
		runScenario(t, s, random, &spill.Budget{Limit: pickOne[int64](random, 1, 2000, 8000), Dir: dir, NewStore: func() spill.Store {
			stores++
			return disk.NewStore()
		}}, rescales...)
	})
	require.Positive(t, stores)
}

func forEachScenario(t *testing.T, run func(*testing.T, *scenario, *rand.Rand)) {
	first, count := uint64(0), *seedCount
	if *onlySeed >= 0 {
		first, count = uint64(*onlySeed), 1
	}
	for seed := first; seed < first+count; seed++ {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			s := newScenario(random)
			defer func() {
				if t.Failed() {
					t.Logf("replay with -seed %d; %d rows through:%s", seed, s.rows, s.nodes)
				}
			}()
			run(t, s, random)
		})
	}
}

func runScenario(t *testing.T, s *scenario, random *rand.Rand, budget *spill.Budget, rescales ...int) {
	widest := max(len(s.inputs["a"]), len(s.inputs["b"]))
	// Repartition topics keep their count when an input grows, so they can be the narrower.
	repartitions := pickOne(random, widest, widest, 1+random.IntN(widest))
	if len(rescales) > 0 {
		repartitions = 4
	}
	limit := max(pickOne(random, 512, 4000, 1<<20), s.rows)
	c := newCluster(t, random, planOf(t, "dead_letter", s.nodes), s.inputs, repartitions, limit)
	c.budget, c.step = budget, pickOne(random, 0, time.Nanosecond)
	for _, m := range c.members {
		c.reload(m)
	}
	defer c.close()
	largestBatch := max(pickOne(random, 1, 4, 20, 5000), s.rows/60)
	if len(rescales) > 0 {
		largestBatch = max(1, s.rows/30) // so that input is left for after each
	}
	c.stumble(pickOne(random, 0, 100, 400), largestBatch)
	for _, count := range rescales {
		if random.IntN(2) == 0 {
			c.dropPromises(s)
		}
		c.rescale(count)
		c.stumble(pickOne(random, 0, 100, 200), largestBatch)
	}
	if c.settle(largestBatch); !s.closing {
		c.startEpoch(true)
		c.stumbleThroughDrain()
	}

	var want []string
	for _, f := range s.facts {
		want = append(want, canonical(t, f.columns))
	}
	c.collect()
	sent, counts := committed{Output: c.earlier.output}, c.earlier.counts
	got, late, bad := resultsIn(t, sent.records("out"), s.updates), letters(sent.records(lateRows)), letters(sent.records(deadLetters))
	requireSameLines(t, "output", want, got)
	requireSameLines(t, "late rows", s.late, late)
	requireSameLines(t, "dead letters", s.bad, bad)
	require.Equal(t, [2]int{len(late), len(bad)}, [2]int{int(counts.Late), int(counts.Bad)})
	requireStateIsFreed(t, s, c)
}

// stumbleThroughDrain finishes the open epoch, with crashes on the way.
func (c *cluster) stumbleThroughDrain() {
	for c.open != exchange.NoEpoch {
		m := pickOne(c.random, c.members...)
		for _, topic := range c.plan.Repartitions {
			c.feed(m, topic, 1+c.random.IntN(10))
		}
		pickOne(c.random, c.commit, c.commit, c.commit, c.reload)(m)
	}
}

// canonical spells a row with its columns in order and its nulls left out.
func canonical(t *testing.T, columns map[string]any) string {
	columns = maps.Clone(columns)
	maps.DeleteFunc(columns, func(_ string, value any) bool { return value == nil })
	text, err := json.Marshal(columns)
	require.NoError(t, err)
	return string(text)
}

// resultsIn returns the output. Of updates it keeps each key's last.
func resultsIn(t *testing.T, output []record.Out, updates bool) []string {
	results := map[string]string{}
	for i, r := range output {
		key := fmt.Sprint(i)
		if updates {
			key = string(r.Key)
		}
		if r.Value == nil {
			require.NotEmpty(t, results[key], "a tombstone follows a value of key %s", r.Key)
			delete(results, key)
			continue
		}
		var columns map[string]any
		require.NoError(t, json.Unmarshal(r.Value, &columns))
		results[key] = canonical(t, columns)
	}
	return slices.Collect(maps.Values(results))
}

func letters(records []record.Out) (lines []string) {
	for _, r := range records {
		h := headersOf(r)
		line := fmt.Sprintf("%s %s/%s/%s", h["varve-node"], h["varve-topic"], h["varve-partition"], h["varve-offset"])
		if reason, _, given := strings.Cut(h["varve-reason"], ":"); given {
			line += " " + reason
		}
		lines = append(lines, line)
	}
	return lines
}

func requireSameLines(t *testing.T, what string, want, got []string) {
	t.Helper()
	surplus := map[string]int{}
	for _, line := range got {
		surplus[line]++
	}
	for _, line := range want {
		surplus[line]--
	}
	var differences []string
	for _, line := range slices.Sorted(maps.Keys(surplus)) {
		if surplus[line] != 0 && len(differences) < 10 {
			differences = append(differences, fmt.Sprintf("%+d %s", surplus[line], line))
		}
	}
	if len(differences) > 0 {
		t.Fatalf("%s: %d lines, and the model has %d:\n%s", what, len(got), len(want), strings.Join(differences, "\n"))
	}
}

// requireStateIsFreed looks at what is stored, which also holds the tables that Dump does not show.
func requireStateIsFreed(t *testing.T, s *scenario, c *cluster) {
	versions := 0
	for _, m := range c.members {
		for _, node := range c.plan.Nodes() {
			switch {
			case node.Name == s.table:
				require.NoError(t, m.Dump(node.Name, func(b *columnar.Batch) error { versions += b.Rows; return nil }))
			case slices.Contains(s.lasting, node.Name), node.Kind == "filter":
			case node.Kind == "dedupe" && !s.closing: // after a drain, its keys still guard later time
			default:
				left, err := exec.MergeState(m.committed.state[node.Name], true)
				require.NoError(t, err)
				require.Zero(t, len(left), "bytes of state left in %s", node.Name)
			}
		}
	}
	if s.closing { // a drain leaves a table's time alone
		require.Equal(t, s.versions, versions, "a table keeps one version of each key that is not deleted")
	}
}

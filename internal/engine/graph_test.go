package engine_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/pipeline"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// graph is a pipeline, and then nodes with settings that only a query can ask for.
type graph struct {
	tablePipeline
	t     *testing.T
	steps []plan.NodeDef
}

func newGraph(t *testing.T, random *rand.Rand) *graph {
	return &graph{t: t, tablePipeline: tablePipeline{random: random, edits: map[string][][]edit{}, inputs: map[string][][]record.In{}}}
}

func (g *graph) step(step op.Step, from ...string) string {
	name := "s" + spellCell(int64(len(g.steps)))
	g.steps = append(g.steps, plan.NodeDef{Name: name, From: from, Step: step})
	return name
}

// project takes items as "name=column" for a copy, and "name:expression" for any other.
func (g *graph) project(from string, patient bool, items ...string) string {
	step := &stateless.Project{Patient: patient}
	for _, item := range items {
		at := strings.IndexAny(item, "=:")
		if item[at] == '=' {
			step.Items = append(step.Items, stateless.Item{Name: item[:at], From: item[at+1:]})
			continue
		}
		tree, err := expr.Parse(item[at+1:], nil)
		require.NoError(g.t, err)
		step.Items = append(step.Items, stateless.Item{Name: item[:at], Tree: tree})
	}
	return g.step(step, from)
}

// total is the one row of an aggregate with no key.
func (g *graph) total(from, k, n string) string {
	return g.step(&aggregate.Aggregate{Always: true, Values: []op.Assignment{{Name: "k", Expression: k}, {Name: "n", Expression: n}}}, from)
}

func (g *graph) events(from string) {
	g.step(&sink.Sink{Topic: "events", Changes: sink.Debezium}, from)
}

func (g *graph) compile(policy plan.Policy) *plan.Plan {
	g.t.Helper()
	compiled, err := pipeline.Compile("job.yaml", []byte("name: job\nnodes:"+g.nodes), func(job *plan.Definition) {
		job.OnError, job.Nodes = policy, append(job.Nodes, g.steps...)
	})
	require.NoError(g.t, err)
	return compiled
}

// requireEpochs stumbles through crashes, restores and rescales, and compares the change events at each epoch with a batch computation.
func (g *graph) requireEpochs(policy plan.Policy, rows func(readSoFar) []pair) *cluster {
	t, random, checked := g.t, g.random, map[int64]bool{}
	c := newCluster(t, random, g.compile(policy), g.inputs, pickOne(random, 1, 3, 4), 1<<20)
	t.Cleanup(c.close)
	if c.step = pickOne(random, 0, time.Nanosecond); random.IntN(3) == 0 {
		c.budget = tinyBudget(t)
	}
	for _, m := range c.members {
		c.reload(m)
	}
	for round := range 4 {
		c.stumble(pickOne(random, 0, 30, 150), 4)
		for _, m := range c.members {
			c.catchUp(m)
		}
		if round == 3 {
			c.settle(4)
		}
		c.startEpoch(random.IntN(3) == 0)
		c.stumbleThroughDrain()
		for _, epoch := range slices.DeleteFunc(slices.Clone(c.complete), func(epoch int64) bool { return checked[epoch] }) {
			read, sent := c.upTo(epoch, g.edits)
			require.Equal(t, spellPairs(rows(read)), applyEvents(t, sent.records("events")), "at epoch %d", epoch)
			checked[epoch] = true
		}
		if round < 3 && random.IntN(3) == 0 {
			c.rescale(pickOne(random, 2, 5))
		}
	}
	return c
}

// upTo returns the edits that an epoch includes, and all the output until then.
func (c *cluster) upTo(epoch int64, edits map[string][][]edit) (readSoFar, committed) {
	read, sent := readSoFar{}, committed{Output: slices.Clone(c.earlier.output)}
	for i, m := range c.members {
		sent.Output = append(sent.Output, m.epochs[epoch].output...)
		for _, topic := range slices.Sorted(maps.Keys(edits)) {
			if i < len(edits[topic]) {
				read[topic] = append(read[topic], edits[topic][i][:m.epochs[epoch].offsets[topic]]...)
			}
		}
	}
	return read, sent
}

func forEachGraph(t *testing.T, test func(*testing.T, *graph)) {
	for seed := range *seedCount / 8 {
		t.Run(spellCell(int64(seed)), func(t *testing.T) { test(t, newGraph(t, rand.New(rand.NewPCG(seed, 20)))) })
	}
}

func (g *graph) anySource() relation {
	return g.source(pickOne(g.random, "stream", "upsert", "aggregate"))
}

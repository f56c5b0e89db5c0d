package engine_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/ops/sink"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/plan"
)

func TestAnAggregateWithNoKeyAlwaysHasItsRow(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		in, function := g.anySource(), pickOne(g.random, "sum(n)", "min(n)", "max(n)", "count_distinct(n)")
		few := in.then(g.add(in.name, "filter: n > 8"), func(r pair) []pair { return []pair{r}[:bit(r.n > 8)] })
		g.events(g.total(few.name, "count()", function))
		g.requireEpochs(plan.Fail, func(read readSoFar) []pair {
			var values []int64
			for _, r := range few.rows(read) {
				values = append(values, r.n)
			}
			slices.Sort(values)
			return []pair{{int64(len(values)), summarizeSorted(function, len(values), values)}}
		})
	})
}

func TestTheRowOverNoInputIsSentOnce(t *testing.T) {
	g := newGraph(t, rand.New(rand.NewPCG(1, 20)))
	g.step(&sink.Sink{Topic: "out"}, g.total(g.step(&stateless.Empty{}, g.source("upsert").name), "count()", "avg(nothing)"))
	c := newCluster(t, g.random, g.compile(plan.Fail), g.inputs, 4, 1<<20)
	for _, m := range c.members {
		c.commit(m)
	}
	require.Equal(t, 1, len(slices.DeleteFunc(slices.Clone(c.members), func(m *member) bool { return len(m.committed.output) == 0 })), "a first commit has it")
	for _, count := range []int{2, 7, 3} {
		c.stumble(200, 4)
		c.rescale(count)
	}
	c.startEpoch(true)
	c.settle(4)
	c.collect()
	require.Equal(t, []string{`[] {"k":0,"n":null}`}, committed{Output: c.earlier.output}.lines("out"))
}

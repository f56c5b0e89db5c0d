package engine_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/topology"
)

func TestATopOfRowsWithNoOrderBreaksTiesByTheirValues(t *testing.T) {
	forEachGraph(t, func(t *testing.T, g *graph) {
		var lines []string
		for _, k := range g.random.Perm(30) {
			lines = append(lines, fmt.Sprintf(`{"k":%d,"n":%d}`, k, k%2))
		}
		g.inputs["in"] = oneLog(lines...)
		in := g.add(g.add("", "source: {topic: in, columns: {k: int64, n: int64}}"), "distinct: {}")
		g.add(g.add(in, "top: {n: 2, of: n}"), "sink: {topic: out}")
		c := newCluster(t, g.random, g.compile(plan.Fail), g.inputs, 3, 1<<20)
		c.stumble(50, 30)
		c.settle(30)
		c.collect()
		require.ElementsMatch(t, []string{`{"k":1,"n":1,"rank":1}`, `{"k":3,"n":1,"rank":2}`}, resultsIn(t, c.earlier.output, true))
	})
}

func TestTheLastOfRowsWithNoOrderIsRefused(t *testing.T) {
	_, err := topology.ParsePipeline("job.yaml", []byte(`name: job
nodes:
  in: {source: {topic: in, columns: {n: int64}}}
  each: {from: in, distinct: {}}
  latest: {from: each, aggregate: {values: {n: last(n)}}}`))
	require.ErrorContains(t, err, "last needs rows in an order")
}

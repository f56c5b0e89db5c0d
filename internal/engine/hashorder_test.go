package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/topology"
)

// copartitionedPairs joins two streams by x and y, as the node "pairs". Each is repartitioned, and then has its columns named by a query.
func copartitionedPairs(by, columns string) string {
	nodes := "\n  c: {source: {topic: c, columns: {x: int64, y: int64}}}"
	for _, side := range []string{"a", "b"} {
		nodes += fmt.Sprintf(`
  %[1]s: {source: {topic: %[1]s, columns: {x: int64, y: int64}}}
  %[1]s_moved: {from: %[1]s, repartition: {by: [%s]}}
  %[1]s_named: {sql: "SELECT %[3]s FROM %[1]s_moved"}`, side, by, columns)
	}
	return nodes + "\n  pairs: {from: [a_named, b_named], join: {by: [x, y], within: 1h, copartitioned: true}}"
}

func TestAJoinBehindACopartitionedOneFindsEveryMatch(t *testing.T) {
	const swapped = "x AS y, y AS x"
	for _, c := range []struct{ by, then string }{{"x, y", "x, y"}, {"x", "x"}, {"x", "y"}} {
		job := planOf(t, "fail", copartitionedPairs(c.by, swapped)+`
  keys: {from: c, select: [`+c.then+`]}
  all: {from: [pairs, keys], join: {by: [`+c.then+`]}}
  out: {from: all, sink: {topic: out}}`)
		var rows, turned []string
		for i := range 20 {
			rows, turned = append(rows, fmt.Sprintf(`{"x":%d,"y":%d}`, i, i+100)), append(turned, fmt.Sprintf(`{"y":%d,"x":%d}`, i, i+100))
		}
		inputs := map[string][][]record.In{"a": logsOf(3, rows...), "b": logsOf(3, rows...), "c": logsOf(3, turned...)}
		running := newCluster(t, rand.New(rand.NewPCG(1, 1)), job, inputs, 3, 4000)
		running.settle(10)
		require.Equal(t, len(rows), running.countOutput("out"), c)
	}
}

func TestInputsThatAreHashedByOtherColumnsAreNotCopartitioned(t *testing.T) {
	for _, pairs := range []string{copartitionedPairs("x", "x, y"), copartitionedPairs("x, y", "x AS y, y AS x")} {
		_, err := topology.ParsePipeline("job.yaml", []byte("name: job\nnodes:"+pairs+`
  moved: {from: c, repartition: {by: [x, y]}}
  all: {from: [pairs, moved], join: {by: [x, y], within: 1h, copartitioned: true}}
  out: {from: all, sink: {topic: out}}`))
		require.ErrorContains(t, err, "remove copartitioned")
	}
}

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/topology"
)

// randomRoute draws nodes that keep, move or lose the placement of the keys k and g, and an aggregate behind them.
func randomRoute(random *rand.Rand) string {
	var nodes strings.Builder
	last, count := "a", 0
	add := func(from, format string, args ...any) string {
		count++
		fmt.Fprintf(&nodes, "\n  n%d: {from: %s, %s}", count, from, fmt.Sprintf(format, args...))
		return fmt.Sprint("n", count)
	}
	key := func() string { return pickOne(random, "[k]", "[g]", "[k, g]", "[g, k]") }
	nodes.WriteString("\n  a: {source: {topic: a, columns: {k: int64, g: int64, items: [int64]}}}")
	for _, step := range random.Perm(7)[:1+random.IntN(5)] {
		switch step {
		case 0:
			last = add(last, "filter: k != 3")
		case 1:
			last = add(last, "derive: {%s: k + g}", pickOne(random, "k", "g", "other"))
		case 2:
			last = add(last, "repartition: {by: %s}", key())
		case 3:
			last = add(last, "unnest: {column: items, as: item}")
		case 4:
			last = add(last, "dedupe: {by: %s}", key())
		case 5:
			nodes.WriteString("\n  b: {source: {topic: b, columns: {k: int64}}}")
			last = add("["+last+", b]", "join: {by: [k], within: 1h, type: %s}", pickOne(random, "inner", "left", "full"))
		case 6:
			nodes.WriteString("\n  c: {source: {topic: c, columns: {k: int64, g: int64}}}")
			by := key()
			last = add(fmt.Sprintf("[%s, %s]", add(last, "repartition: {by: %s}", by), add("c", "repartition: {by: %s}", by)),
				"join: {by: [k, g], within: 1h, copartitioned: true}")
		}
	}
	return nodes.String() + fmt.Sprintf("\n  totals: {from: %s, aggregate: {by: %s, values: {n: count()}}}\n  out: {from: totals, sink: {topic: out}}", last, key())
}

func TestEachKeyIsWhereTheCatalogSays(t *testing.T) {
	const partitions = 3
	for seed := range uint64(80) {
		random := rand.New(rand.NewPCG(seed, 16))
		route := randomRoute(random)
		plan, logs := planOf(t, "fail", route), map[string][][]record.In{}
		for _, topic := range plan.Inputs {
			for range partitions {
				var lines []string
				for range 15 {
					lines = append(lines, fmt.Sprintf(`{"k":%d,"g":%d,"items":[1,2]}`, random.IntN(6), random.IntN(3)))
				}
				logs[topic] = append(logs[topic], oneLog(lines...)...)
			}
		}
		c := newCluster(t, random, plan, logs, partitions, 1<<20)
		c.settle(10)
		c.startEpoch(true)
		c.settle(10)
		catalog, err := plan.Catalog("totals")
		require.NoError(t, err)
		require.True(t, catalog.Hashed, route)
		keys := 0
		for _, m := range c.members {
			require.NoError(t, m.Dump("totals", func(rows *columnar.Batch) error {
				for row := range rows.Rows {
					require.EqualValues(t, m.index, catalog.Guess(rows.Columns, row, partitions), route)
				}
				keys += rows.Rows
				return nil
			}))
		}
		require.Positive(t, keys, route)
	}
}

func TestATypedFilterLeavesKeysWhereARepartitionPutThem(t *testing.T) {
	type row struct{ K int64 }
	b := topology.NewBuilder("job")
	moved := topology.Read[row](b, "in", topology.Source{Topics: []string{"in"}}).Repartition("moved", "K")
	kept := topology.Where(topology.Rows[row](moved), "kept", func(row) (bool, error) { return true, nil })
	kept.Aggregate("totals", topology.Aggregate{By: []string{"K"}, Values: []topology.Column{topology.As("n", "count()")}})
	built, err := b.Build()
	require.NoError(t, err)
	totals, err := dataflow.PlanOf(built).Catalog("totals")
	require.NoError(t, err)
	require.True(t, totals.Hashed)
}

package topologytest_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type purchase struct{ ID, Shop, Amount int }

type shopTown struct {
	Shop int
	Town string
}

func tableOf(b *topology.Builder, name, columns, key string) topology.Stream {
	return b.Source(name, topology.Source{Topics: []string{name}, Columns: columns, Changes: topology.Upsert, PrimaryKey: []string{key}})
}

func TestARedeployKeepsEachTableEqualToTheBatchAnswer(t *testing.T) {
	type result struct {
		Town  string
		Shown int
	}
	version := func(condition, shown string, values ...topology.Column) *topology.Builder {
		b := topology.NewBuilder("job")
		purchases, shops := tableOf(b, "purchases", "ID: int64, Shop: int64, Amount: int64", "ID"), tableOf(b, "shops", "Shop: int64, Town: string", "Shop")
		if condition != "" {
			b.DropState("purchases-out", "shops-out")
			purchases.Filter("some", condition).Join("placed", shops, topology.Join{By: []string{"Shop"}, Tables: true}).
				Aggregate("towns", topology.Aggregate{By: []string{"Town"}, Values: values}).
				Derive("shown", topology.As("Shown", shown)).Select("few", "Town", "Shown").Sink("out", topology.Sink{Topic: "out"})
		} else {
			purchases.Sink("purchases-out", topology.Sink{Topic: "purchases-out"})
			shops.Sink("shops-out", topology.Sink{Topic: "shops-out"})
		}
		return b
	}
	d := topologytest.New(t, version("", ""))
	d.Send("purchases", purchase{1, 1, 10}, purchase{2, 1, 20}, purchase{3, 2, 60}, purchase{4, 3, 7})
	d.Send("shops", shopTown{1, "a"}, shopTown{2, "a"}, shopTown{3, "b"})
	expect := func(next *topology.Builder, want ...result) {
		t.Helper()
		d.Redeploy(next)
		require.ElementsMatch(t, want, topologytest.Table[result](d, "out"))
	}
	total, doubled := topology.As("total", "sum(Amount)"), topology.As("total", "sum(Amount * 2)")
	expect(version("Amount > 0", "total", total), result{"a", 90}, result{"b", 7})
	expect(version("Amount > 10", "total", total), result{"a", 80})
	expect(version("Amount > 0", "total", doubled), result{"a", 180}, result{"b", 14})
	expect(version("Amount > 0", "total + 1", doubled), result{"a", 181}, result{"b", 15})
	n, large := topology.As("n", "count()"), topology.As("large", "count() where Amount > 50")
	expect(version("Amount > 0", "total % n + n", doubled, n), result{"a", 3}, result{"b", 1})
	// No row of b has anything for the new value.
	expect(version("Amount > 0", "large + 10", doubled, n, large), result{"a", 11}, result{"b", 10})
	d.Send("purchases", purchase{3, 3, 70})
	require.ElementsMatch(t, []result{{"a", 10}, {"b", 11}}, topologytest.Table[result](d, "out"))
}

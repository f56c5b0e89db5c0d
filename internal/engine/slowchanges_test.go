package engine_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/topology"
)

func TestACommitDoesNotWaitForAFunctionToTakeAllOfATablesChanges(t *testing.T) {
	type row struct{ ID int }
	b := topology.NewBuilder("job")
	table := topology.Read[row](b, "in", topology.Source{Topics: []string{"in"}, Changes: topology.Upsert, PrimaryKey: []string{"ID"}})
	topology.Map(topology.ChangesOf(table, "changes"), "f", func(c topology.Change[row]) (row, error) { return *c.After, nil }).
		Sink("out", topology.Sink{Topic: "out"})
	built, err := b.Build()
	require.NoError(t, err)
	j := start(t, dataflow.PlanOf(built))
	j.env.Step = time.Nanosecond
	j.crash()

	var want []string
	for id := range 200 {
		j.send("in", fmt.Sprintf(`{"ID":%d}`, id))
		want = append(want, fmt.Sprintf(`- {"ID":%d}`, id))
	}
	got := j.commit().lines("out")
	require.Less(t, len(got), len(want))
	j.crash()
	got = append(got, j.commit().lines("out")...)
	for j.IsBehind() {
		require.NoError(t, j.CatchUp(t.Context()))
		got = append(got, j.commit().lines("out")...)
	}
	require.ElementsMatch(t, want, got)
}

package snapshot_test

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/topology"
)

func TestTablesAreNamedForTheirNodesAndStatesAndNoneIsPrivate(t *testing.T) {
	type row struct{ ID string }
	b := topology.NewBuilder("job")
	rows := topology.Read[row](b, "rows", topology.Source{Topics: []string{"rows"}})
	keep := func(name string, states ...state.Descriptor) topology.Stream {
		return topology.PerKey(rows, name, topology.Keyed[string, row, row]{
			By: []string{"ID"}, State: states, OnRow: func(*topology.Key[string, row], row) error { return nil },
		}).Stream
	}
	keep("one", state.Value[int64]("seen"))
	keep("two", state.Value[int64]("seen"), state.List[string]("names"))
	keep("half", state.Value[int64]("seen"), state.Value[string]("secret", state.Private()))
	keep("hidden", state.Value[int64]("seen")).Private()
	rows.Aggregate("counts", topology.Aggregate{Values: []topology.Column{topology.As("n", "count()")}}).Sink("out", topology.Sink{Topic: "out", AtEpochs: true})
	job, err := b.Build()
	require.NoError(t, err)
	tables, err := snapshot.Tables(dataflow.PlanOf(job))
	require.NoError(t, err)
	require.Equal(t, []string{"counts", "half", "half.seen", "one", "one.seen", "two.names", "two.seen"}, slices.Sorted(maps.Keys(tables)))
}

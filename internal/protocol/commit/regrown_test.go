package commit

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Another may have had the last marker of the partitions that there were, and sent later rows,
// which this one would read while it waited for the markers of the new ones.
func TestAPartitionThatWasAligningWhenAnInputGrewMissesTheEpoch(t *testing.T) {
	missed := []control.Record{control.Encode("job", control.Report{Epoch: 1, Missed: true})}
	for partitionsBefore, want := range map[int32][]control.Record{1: missed, 2: nil} {
		ctl, marked, next := control.New("job"), &part{}, &part{}
		ctl.Open = &control.OpenEpoch{Start: control.Start{Epoch: 1}}
		require.NoError(t, ownerOfSums(t, ctl, 0, "n").sealState(t.Context(), marked, ctl))
		last := marked.Header.Clone()
		last.Partitions = partitionsBefore

		fresh := ownerOfSums(t, ctl, 0, "n")
		require.NoError(t, fresh.flow.Load(t.Context(), marked.Header.Nodes, marked.Clock, marked.State))
		o := fresh.job.NewOwner(0)
		o.takeOver(loaded{flow: fresh.flow, header: marked.Header, from: &backend.Stored{Header: last}}, fresh.writer, ctl)
		require.NoError(t, o.sealState(t.Context(), next, ctl))
		require.Equal(t, want, next.control)
	}
}

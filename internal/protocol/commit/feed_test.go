package commit

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func TestChangedKeysBoundACommitThoughTheyAreNotOutputYet(t *testing.T) {
	withoutCopies, _, _ := strings.Cut(simulatedJob, "  copies:")
	pipeline, err := topology.ParsePipeline("job", []byte(withoutCopies))
	require.NoError(t, err)
	j := &Job{
		Plan: dataflow.PlanOf(pipeline), Store: backend.Of(statestore.None(), nil), Log: fixedLog{control.New("job")}, Logger: zap.NewNop(), Now: time.Now,
		Topics: map[string]protocol.Topic{"a": {Partitions: 1}, "b": {Partitions: 1}},
	}
	const share = memberChangedRows / mostShares
	for keys, wantTaken := range map[int]int{share / 2: 2 * share, 2 * share: share} {
		o := j.NewOwner(0)
		o.committedWith.Store(mostShares)
		o.phase = running
		o.header = j.NewHeader(0)
		o.flow, err = j.openFlow(t.Context(), 0, nil, loadOptions{})
		require.NoError(t, err)
		taken, records := 0, make([]record.In, 1024)
		for held := false; !held && taken < 2*share; {
			for i := range records {
				records[i] = record.In{Offset: int64(taken + i), Value: fmt.Appendf(nil, `{"id":%d}`, (taken+i)%keys)}
			}
			fed, err := o.Feed(t.Context(), "a", records, int64(taken+len(records)), -1)
			require.NoError(t, err)
			require.True(t, fed.Urgent || !fed.Held, "one that is held asks for a commit")
			taken, held = taken+fed.Taken, fed.Held
		}
		require.Equal(t, wantTaken, taken, "%d keys", keys)
	}
}

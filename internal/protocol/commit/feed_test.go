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

// takenUntilHeld feeds one of so many partitions up to most records.
func takenUntilHeld(t *testing.T, job string, partitions int32, most int, value func(i int) []byte) (taken int) {
	pipeline, err := topology.ParsePipeline("job", []byte(job))
	require.NoError(t, err)
	j := &Job{
		Plan: dataflow.PlanOf(pipeline), Store: backend.Of(statestore.None(), nil), Log: fixedLog{control.New("job")}, Logger: zap.NewNop(), Now: time.Now,
		Topics: map[string]protocol.Topic{"a": {Partitions: 1}, "b": {Partitions: 1}},
	}
	o := j.NewOwner(0)
	o.committedWith.Store(partitions)
	o.phase = running
	o.header = j.NewHeader(0)
	o.flow, err = j.openFlow(t.Context(), 0, nil, loadOptions{})
	require.NoError(t, err)
	records := make([]record.In, 1024)
	for held := false; !held && taken < most; {
		for i := range records {
			records[i] = record.In{Offset: int64(taken + i), Value: value(taken + i)}
		}
		fed, err := o.Feed(t.Context(), "a", records, int64(taken+len(records)), -1)
		require.NoError(t, err)
		require.True(t, fed.Urgent || !fed.Held, "one that is held asks for a commit")
		taken, held = taken+fed.Taken, fed.Held
	}
	return taken
}

const leastShare = memberChangedRows / mostShares

func TestChangedKeysBoundACommitThoughTheyAreNotOutputYet(t *testing.T) {
	withoutCopies, _, _ := strings.Cut(simulatedJob, "  copies:")
	for keys, wantTaken := range map[int]int{leastShare / 2: 2 * leastShare, 2 * leastShare: leastShare} {
		taken := takenUntilHeld(t, withoutCopies, mostShares, 2*leastShare, func(i int) []byte { return fmt.Appendf(nil, `{"id":%d}`, i%keys) })
		require.Equal(t, wantTaken, taken, "%d keys", keys)
	}
}

func TestWideRowsBoundACommitSooner(t *testing.T) {
	const job = `
name: job
nodes:
  in: {source: {topic: a, columns: {id: int64, text: string}, partitioned_by: id}}
  texts: {from: in, aggregate: {by: id, values: {text: max(text)}}}
  out: {from: texts, sink: {topic: out}}`
	for width, want := range map[int][2]int{1: {2 * leastShare, 2*leastShare + 1024}, 130: {leastShare + 1024, leastShare * 7 / 4}, 500: {leastShare, leastShare + 1024}} {
		taken := takenUntilHeld(t, job, 8, 2*leastShare, func(i int) []byte { return fmt.Appendf(nil, `{"id":%d,"text":"%0*d"}`, i, width, 0) })
		require.True(t, want[0] <= taken && taken <= want[1], "%d rows of %d bytes", taken, width)
	}
}

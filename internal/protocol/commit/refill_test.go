package commit

import (
	"slices"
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

const sumsStage = "job-sums-repartition"

// ownerOfSums has two partitions of input, and one of the repartition.
func ownerOfSums(t *testing.T, ctl *control.State, partition int32, amount string) *Owner {
	pipeline, err := topology.ParsePipeline("job", []byte(`
name: job
nodes:
  in: {source: {topic: a, columns: {id: int64, n: int64}, changes: upsert, primary_key: [id]}}
  sums: {from: in, aggregate: {values: {n: sum(`+amount+`)}}}
  out: {from: sums, sink: {topic: out}}`))
	require.NoError(t, err)
	job := &Job{
		Plan: dataflow.PlanOf(pipeline), Store: backend.Of(statestore.None(), nil), Log: fixedLog{ctl}, Logger: zap.NewNop(), Now: time.Now,
		Topics: map[string]protocol.Topic{"a": {Partitions: 2}, sumsStage: {Partitions: 1}},
	}
	o := job.NewOwner(partition)
	o.phase, o.writer, o.header = running, job.Store.NewWriter(partition, nil, nil, time.Now), job.NewHeader(partition)
	o.flow, err = job.openFlow(t.Context(), partition, nil, loadOptions{})
	require.NoError(t, err)
	return o
}

// deployAfterMarker returns a new version's owner of a partition that has sent its marker for the open epoch.
func deployAfterMarker(t *testing.T, ctl *control.State, partition int32) *Owner {
	old, marked := ownerOfSums(t, ctl, partition, "n"), &part{}
	_, err := old.Feed(t.Context(), "a", []record.In{{Key: []byte("1"), Value: []byte(`{"id":1,"n":5}`)}}, 1, -1)
	require.NoError(t, err)
	ctl.Open = &control.OpenEpoch{Start: control.Start{Epoch: 1}}
	require.NoError(t, old.sealState(t.Context(), marked, ctl))

	o := ownerOfSums(t, ctl, partition, "n * 2")
	o.header = marked.Header
	require.NoError(t, o.flow.Load(t.Context(), old.job.Plan.Shapes(), marked.Clock, marked.State))
	return o
}

func TestAPartitionThatRefillsAfterItsMarkerMissesTheEpoch(t *testing.T) {
	ctl, p := control.New("job"), &part{}
	o := deployAfterMarker(t, ctl, 0)
	_, err := o.CatchUp(t.Context())
	require.NoError(t, err)
	require.NoError(t, o.sealState(t.Context(), p, ctl))
	require.NotEmpty(t, slices.Collect(p.Output.All()), "rows follow the marker")
	require.Equal(t, []control.Record{control.Encode("job", control.Report{Epoch: 1, Missed: true})}, p.control)
}

func TestAPartitionThatHearsNoMarkersRefillsAfterTheVerdict(t *testing.T) {
	ctl := control.New("job")
	o := deployAfterMarker(t, ctl, 1)
	require.EqualValues(t, 1, o.header.Epoch, "it has taken the epoch, and others may not have")
	_, err := o.CatchUp(t.Context())
	require.NoError(t, err)
	require.True(t, o.flow.IsBehind())
	ctl.Open = nil
	_, err = o.CatchUp(t.Context())
	require.NoError(t, err)
	require.False(t, o.flow.IsBehind())
}

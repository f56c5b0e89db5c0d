package commit

import (
	"context"
	"fmt"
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

type fixedLog struct{ ctl *control.State }

func (fixedLog) Sync(context.Context) error { return nil }
func (f fixedLog) State() *control.State    { return f.ctl }

func TestWorkDoneWhileNoRecordIsTakenIsCommitted(t *testing.T) {
	pipeline, err := topology.ParsePipeline("job", []byte(`
name: job
nodes:
  in: {source: {topics: [a], columns: {id: int64}}}
  count: {from: in, aggregate: {by: [id], window: {size: 1h}, values: {n: count()}}}
  totals: {from: count, sink: {topic: totals}}
`))
	require.NoError(t, err)
	plan, ctl, ctx := dataflow.PlanOf(pipeline), control.New("job"), t.Context()
	stage := plan.Repartitions[0]
	job := &Job{Plan: plan, Store: backend.Of(statestore.None(), nil), Log: fixedLog{ctl}, Logger: zap.NewNop(), Now: time.Now, Step: 2 * time.Millisecond,
		Topics: map[string]protocol.Topic{"a": {Partitions: 1}, stage: {Partitions: 1}}}
	for _, keys := range []int{10_000, 20_000, 40_000} {
		ctl.Open = nil
		o := job.NewOwner(0)
		o.phase = running
		o.writer = job.Store.NewWriter(0, nil, nil, time.Now)
		o.header = job.NewHeader(0)
		o.flow, err = job.openFlow(ctx, 0, nil, loadOptions{})
		require.NoError(t, err)
		var sent []record.In
		seal := func() {
			p := &part{}
			require.NoError(t, o.sealState(ctx, p, ctl))
			for out := range p.Output.All() {
				if out.Topic == stage {
					sent = append(sent, record.In{Value: slices.Clone(out.Value), Offset: int64(len(sent))})
				}
			}
		}
		feed := func(topic string, records []record.In) (more bool) {
			fed, err := o.Feed(ctx, topic, records, int64(len(records)), -1)
			require.NoError(t, err)
			return fed.More
		}
		input := make([]record.In, keys)
		for i := range input {
			input[i] = record.In{Offset: int64(i), TimestampMs: 1e12, Value: fmt.Appendf(nil, `{"id":%d}`, i)}
		}
		for more := true; more; {
			more = feed("a", input)
		}
		ctl.Open = &control.OpenEpoch{Start: control.Start{Epoch: 1, Drain: true}}
		seal()
		for more := true; more; {
			more = feed(stage, sent)
		}
		// A record after the marker is held, so each feed only goes on with the drain.
		sent = append(sent, record.In{Value: sent[len(sent)-1].Value, Offset: int64(len(sent))})
		for seal(); o.flow.IsBehind(); seal() {
			feed(stage, sent)
			require.True(t, o.isDirty())
		}
	}
}

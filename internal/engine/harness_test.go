package engine_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/topology"
)

// job drives one partition as the runner does, with a map for its store.
type job struct {
	*exec.Partition
	t       *testing.T
	plan    *plan.Plan
	env     exec.Environment
	offsets map[string]int64
	stored  map[string][]byte
	clock   progress.Clock
}

// planOf compiles a pipeline named "job" from the entries of its nodes.
func planOf(t *testing.T, policy, nodes string, topSettings ...string) *plan.Plan {
	t.Helper()
	compiled, err := tryPlan(policy, nodes, topSettings...)
	require.NoError(t, err)
	return compiled
}

func tryPlan(policy, nodes string, topSettings ...string) (*plan.Plan, error) {
	text := "name: job\non_error: " + policy + "\nnodes:" + nodes
	for _, setting := range topSettings {
		text += "\n" + setting
	}
	built, err := topology.ParsePipeline("job.yaml", []byte(text))
	if err != nil {
		return nil, err
	}
	return dataflow.PlanOf(built), nil
}

// start opens partition 3, whose topics take records of up to 2,000 bytes.
func start(t *testing.T, plan *plan.Plan) *job {
	t.Helper()
	j := &job{t: t, plan: plan, offsets: map[string]int64{}, stored: map[string][]byte{}}
	j.env = exec.Environment{Partition: 3, Limits: map[string]record.Limits{}}
	for _, topic := range plan.Outputs {
		j.env.Limits[topic] = record.Limits{MaxBytes: 2000}
	}
	require.NoError(t, j.redeploy(plan))
	return j
}

// redeploy drops what is not committed, and loads the rest under a plan.
func (j *job) redeploy(plan *plan.Plan) (err error) {
	shapes := j.plan.Shapes()
	if j.Partition, err = exec.Open(plan, j.env); err != nil {
		return err
	}
	j.plan = plan
	return j.Load(j.t.Context(), shapes, j.clock, j.stored)
}

func (j *job) crash() { require.NoError(j.t, j.redeploy(j.plan)) }

func values(texts ...string) []record.In {
	records := make([]record.In, len(texts))
	for i, text := range texts {
		records[i].Value = []byte(text)
	}
	return records
}

// process numbers the records, and wipes their values afterwards as a fetch buffer would.
func (j *job) process(topic string, records ...record.In) error {
	records = slices.Clone(records)
	for i := range records {
		records[i].Offset, records[i].Value = j.offsets[topic], slices.Clone(records[i].Value)
		if j.env.Now != nil && records[i].TimestampMs == 0 {
			records[i].TimestampMs = j.env.Now().UnixMilli()
		}
		j.offsets[topic]++
	}
	err := j.Process(j.t.Context(), slices.Index(j.plan.Inputs, topic), records)
	for _, r := range records {
		clear(r.Value)
	}
	return err
}

func (j *job) send(topic string, texts ...string) *job {
	j.t.Helper()
	require.NoError(j.t, j.process(topic, values(texts...)...))
	return j
}

type committed struct {
	exec.Sealed
	Output []record.Out
}

func (j *job) commit() committed { j.t.Helper(); return j.seal(false) }

func (j *job) seal(wholeState bool) committed {
	j.t.Helper()
	return j.sealFor(exec.Sealing{WholeState: wholeState, Epoch: exchange.NoEpoch})
}

func (j *job) sealFor(sealing exec.Sealing) committed {
	j.t.Helper()
	sealed, err := j.Seal(j.t.Context(), sealing)
	require.NoError(j.t, err)
	if j.clock = sealed.Clock; sealing.WholeState {
		clear(j.stored)
	}
	for node, data := range sealed.State {
		j.stored[node] = append(j.stored[node], data...)
	}
	return committed{sealed, slices.Collect(sealed.Output.All())}
}

func (j *job) mergeState() {
	for node, data := range j.stored {
		merged, err := exec.MergeState(data, true)
		require.NoError(j.t, err)
		j.stored[node] = merged
	}
}

// dump returns a node's state as sorted JSON rows.
func (j *job) dump(node string) (rows []string) {
	require.NoError(j.t, j.Dump(node, func(b *columnar.Batch) error {
		encoder := jsoncodec.NewEncoder(b.Schema)
		for row := range b.Rows {
			rows = append(rows, string(encoder.AppendRow(nil, b.Columns, row)))
		}
		return nil
	}))
	slices.Sort(rows)
	return rows
}

func (c committed) records(topic string) []record.Out {
	return slices.DeleteFunc(slices.Clone(c.Output), func(r record.Out) bool { return r.Topic != topic })
}

// lines spells a topic's records as "key value", with - for null.
func (c committed) lines(topic string) (lines []string) {
	spell := func(data []byte) string {
		if data == nil {
			return "-"
		}
		return string(data)
	}
	for _, r := range c.records(topic) {
		lines = append(lines, spell(r.Key)+" "+spell(r.Value))
	}
	return lines
}

const deadLetters, lateRows = "job-dead-letters", "job-late"

func headersOf(r record.Out) map[string]string {
	headers := map[string]string{}
	for _, h := range r.Headers {
		headers[h.Key] = string(h.Value)
	}
	return headers
}

package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/protocol"
)

const largestByPair = `
  in: {source: {topic: in, partitioned_by: [k], columns: {k: int64, id: int64, x: int64}}}
  largest: {from: in, aggregate: {by: [k, id], values: {x: max(x)}}}`

// sinkBehind gives that table a chain of nodes, and a sink with some more settings.
func sinkBehind(t *testing.T, settings string, steps ...string) *plan.Plan {
	nodes, from := largestByPair, "largest"
	for i, step := range steps {
		nodes += fmt.Sprintf("\n  step%d: {from: %s, %s}", i, from, step)
		from = fmt.Sprint("step", i)
	}
	return planOf(t, "fail", nodes+fmt.Sprintf("\n  out: {from: %s, sink: {topic: out, %s}}", from, settings))
}

func TestASinkThatComesToKeepItsRowsRemovesThoseThatNoLongerPass(t *testing.T) {
	const rows, partitions, some = 60, 3, "filter: x >= 5"
	inputs := map[string][][]record.In{"in": make([][]record.In, partitions)}
	for id := range rows {
		log := &inputs["in"][id%partitions]
		*log = append(*log, record.In{Value: fmt.Appendf(nil, `{"k":%d,"id":%d,"x":%d}`, id%partitions, id, id%10), Offset: int64(len(*log))})
	}
	for name, v := range map[string]struct{ before, after *plan.Plan }{
		"its own key":       {sinkBehind(t, "key: [id]"), sinkBehind(t, "key: [id]", some)},
		"at epochs":         {sinkBehind(t, ""), sinkBehind(t, "emit: epochs", some)},
		"already at epochs": {sinkBehind(t, "emit: epochs"), sinkBehind(t, "emit: epochs", some)},
		"an edited filter":  {sinkBehind(t, "", "filter: x >= 2"), sinkBehind(t, "emit: epochs", some)},
		"a second filter":   {sinkBehind(t, "", "filter: x >= 2"), sinkBehind(t, "emit: epochs", "filter: x >= 2", some)},
		"without its key":   {sinkBehind(t, "key: [id]"), sinkBehind(t, "key: [id]", "select: [id, x]", some)},
		"repartitioned":     {sinkBehind(t, "key: [id]"), sinkBehind(t, "key: [id]", "repartition: {by: [x]}", some)},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(4) {
				random := rand.New(rand.NewPCG(seed, 3))
				c, fresh := newCluster(t, random, v.before, inputs, partitions, 0), newCluster(t, random, v.after, inputs, partitions, 0)
				for _, each := range []*cluster{c, fresh} {
					each.settle(rows)
					each.startEpoch(false)
					each.settle(rows)
				}
				topic := c.lastByKey("out")
				for _, m := range c.members {
					m.committed.output = nil
				}
				c.complete, c.step = nil, pickOne(random, 0, time.Nanosecond)
				c.deploy(v.after, partitions)
				c.stumble(60, rows)
				c.settle(rows)
				c.startEpoch(false)
				c.settle(rows)
				require.Len(t, fresh.lastByKey("out"), rows/2)
				require.Equal(t, fresh.lastByKey("out"), c.writeOver(topic, "out"), "seed %d", seed)
			}
		})
	}
}

// epoch catches up, and returns what the topic is sent up to an epoch. It is for a job with no repartition.
func (j *job) epoch(number int64) []string {
	require.NoError(j.t, j.CatchUp(j.t.Context()))
	sealed := j.sealFor(exec.Sealing{Epoch: number})
	require.True(j.t, sealed.Aligned)
	return sealed.lines("out")
}

func TestATopicThatIsTakenOverLearnsNoOtherKey(t *testing.T) {
	j := start(t, sinkBehind(t, "", "filter: x >= 2"))
	j.send("in", `{"k":1,"id":1,"x":1}`, `{"k":1,"id":2,"x":2}`).commit()
	require.NoError(t, j.redeploy(sinkBehind(t, "emit: epochs", "filter: x >= 5")))
	j.commit()
	j.crash()
	require.Equal(t, []string{"[1,2] -"}, j.epoch(1))

	j = start(t, planOf(t, "fail", largestByPair))
	j.send("in", `{"k":1,"id":1,"x":1}`).commit()
	require.NoError(t, j.redeploy(sinkBehind(t, "emit: epochs", "filter: x >= 5")))
	require.Empty(t, j.epoch(1), "the topic is new")
}

func TestATakeoverSparesASharedKeyAndEndsAtAnEpoch(t *testing.T) {
	j := start(t, sinkBehind(t, "key: [k]"))
	j.send("in", `{"k":1,"id":1,"x":9}`, `{"k":1,"id":2,"x":0}`, `{"k":2,"id":3,"x":0}`).commit()
	require.NoError(t, j.redeploy(sinkBehind(t, "key: [k]", "select: [k, x]", "filter: x >= 5")))
	require.ElementsMatch(t, []string{`1 {"k":1,"x":9}`, "2 -"}, j.epoch(1))
	j.crash()
	require.Empty(t, j.send("in", `{"k":3,"id":4,"x":0}`).commit().Output)
}

// upgrade loads what was committed under a header as the first release wrote it, whose sinks had no state.
func (j *job) upgrade(next *plan.Plan) {
	old := protocol.Header{Outputs: j.plan.Outputs, Nodes: map[string]plan.Shape{}}
	for name, shape := range j.plan.Shapes() {
		old.Nodes[name] = plan.Shape{Kind: shape.Kind, Parts: shape.Parts, Topics: shape.Topics, PlacedBy: shape.PlacedBy}
	}
	stored, err := old.Encode()
	require.NoError(j.t, err)
	old, err = protocol.DecodeHeader(stored)
	require.NoError(j.t, err)
	j.plan = next
	j.Partition, err = exec.Open(next, j.env)
	require.NoError(j.t, err)
	require.NoError(j.t, j.Load(j.t.Context(), old.Nodes, progress.Clock{}, j.stored))
}

func TestAFilterThatComesWithTheUpgradeRemovesKeys(t *testing.T) {
	const some, failing = "filter: x >= 5", `{"k":1,"id":1,"x":1}`
	for name, c := range map[string]struct {
		before, after        *plan.Plan
		atOnce, atNextUpdate []string
	}{
		"plain":       {sinkBehind(t, ""), sinkBehind(t, "", some), nil, []string{"[1,1] -"}},
		"its own key": {sinkBehind(t, "key: [k]"), sinkBehind(t, "key: [k]", some), []string{"1 -"}, nil},
		"not new":     {sinkBehind(t, "", some), sinkBehind(t, "", some), nil, nil},
		"a key outside the table's": {
			sinkBehind(t, "", "derive: {y: id + 100}"), sinkBehind(t, "key: [k, y]", "derive: {y: id + 100}", some), []string{"[1,101] -"}, nil,
		},
	} {
		j := start(t, c.before)
		j.send("in", failing).commit()
		j.upgrade(c.after)
		require.Equal(t, c.atOnce, j.epoch(1), name)
		require.Equal(t, c.atNextUpdate, j.send("in", failing).commit().lines("out"), name)
	}
}

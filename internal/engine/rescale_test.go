package engine_test

import (
	"context"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/rescale"
)

func TestRandomPipelinesEqualTheModelAcrossRescales(t *testing.T) {
	forEachScenario(t, func(t *testing.T, s *scenario, random *rand.Rand) { runScenario(t, s, random, nil, 7, 2) })
}

func TestRandomPipelinesEqualTheModelAcrossRescalesInTinyMemory(t *testing.T) { inTinyMemory(t, 7, 2) }

// dropPromises takes the job to a version whose keys are all placed by repartitions. It must be exact, or refused.
func (c *cluster) dropPromises(s *scenario) {
	plan := planOf(c.t, "dead_letter", strings.NewReplacer(", partitioned_by: [k]", "", "copartitioned: true", "copartitioned: false").Replace(s.nodes))
	if err := c.tryRescale(plan, 4); err != nil {
		require.ErrorContains(c.t, err, "had closed different hopping windows")
	}
}

func (c *cluster) rescale(count int) { require.NoError(c.t, c.tryRescale(c.plan, count)) }

// tryRescale takes an epoch, and starts the job again from it on new repartition topics.
func (c *cluster) tryRescale(compiled *plan.Plan, count int) error {
	for _, m := range c.members {
		c.catchUp(m)
	}
	c.startEpoch(false)
	c.stumbleThroughDrain()
	how := rescale.Request{Was: map[string]int32{}, Now: map[string]int32{}, Partitioner: -1, Dir: os.TempDir()}
	for topic, log := range c.logs {
		how.Was[topic] = int32(len(log))
	}
	logs := map[string][][]record.In{}
	for _, topic := range compiled.Inputs {
		logs[topic], how.Now[topic] = c.logs[topic], how.Was[topic]
	}
	for _, topic := range compiled.Repartitions {
		how.Now[topic] = int32(count)
	}
	for _, m := range c.members {
		epoch := m.epochs[c.lastEpoch]
		from := plan.Stored{Shapes: c.plan.Shapes(), Stream: func(_ context.Context, node string, each func([]byte) error) error { return each(epoch.state[node]) }}
		require.NoError(c.t, json.Unmarshal(epoch.clock, &from.Clock))
		how.From = append(how.From, from)
	}
	moved, err := rescale.Rescale(c.t.Context(), compiled, how)
	if err != nil {
		return err
	}
	defer moved.Close()
	for _, move := range moved.Moves {
		require.Zero(c.t, move.LateBefore, "no row of %s becomes late", move.Node)
	}
	next := newCluster(c.t, c.random, compiled, logs, count, 4000)
	for i, m := range next.members {
		if m.committed.clock, err = json.Marshal(moved.Clocks[i]); i < len(c.members) {
			maps.Copy(m.committed.offsets, c.members[i].epochs[c.lastEpoch].offsets)
			maps.DeleteFunc(m.committed.offsets, func(topic string, _ int) bool { return logs[topic] == nil })
		}
		require.NoError(c.t, err)
		for node, spool := range moved.State[i] {
			m.committed.state[node], err = spool.Bytes()
			require.NoError(c.t, err)
		}
		next.budget = c.budget
		next.reload(m)
	}
	for _, m := range c.members {
		m.committed = m.epochs[c.lastEpoch]
	}
	c.collect()
	c.close()
	next.earlier, next.lastEpoch = c.earlier, c.lastEpoch
	*c = *next
	return nil
}

// collect adds every member's output to what came before.
func (c *cluster) collect() {
	for _, m := range c.members {
		c.earlier.output = append(c.earlier.output, m.committed.output...)
		c.earlier.counts.Add(m.committed.counts)
	}
}

func (c *cluster) close() {
	for _, m := range c.members {
		m.Close()
	}
}

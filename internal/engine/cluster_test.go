package engine_test

import (
	"cmp"
	"encoding/json"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/state/spill"
)

// cluster drives every partition of a job as package commit does, over logs in memory.
type cluster struct {
	t       *testing.T
	random  *rand.Rand
	plan    *plan.Plan
	logs    map[string][][]record.In // by topic and partition
	members []*member
	limits  map[string]record.Limits
	// budget is nil to keep all state in memory.
	budget  *spill.Budget
	queried bool
	// step is zero, or so short that a call does the least that it can.
	step time.Duration
	// fanIn is zero until the job is given a tree, and hasStumbled says that it has had its chance of one.
	fanIn       int32
	hasStumbled bool
	// wall is after every event time.
	wall time.Time

	open, lastEpoch int64
	drain           bool
	complete        []int64
	// timeline started from the epoch restored.
	timeline, restored int64
	// earlier is the output from before the last rescale.
	earlier checkpoint
}

type member struct {
	*exec.Partition
	view      *catalog.View
	index     int
	offsets   map[string]int
	committed checkpoint
	epochs    map[int64]checkpoint
}

// checkpoint is a commit. It holds the output so far, so that a restore takes back what will be sent again.
type checkpoint struct {
	offsets                  map[string]int
	state                    map[string][]byte
	clock                    []byte
	output                   []record.Out
	counts                   exec.Counts
	timeline, marking, epoch int64
	// writer is nil unless another version of the job wrote it.
	writer *plan.Plan
}

func newCluster(t *testing.T, random *rand.Rand, plan *plan.Plan, inputs map[string][][]record.In, repartitions int, limit int) *cluster {
	c := &cluster{t: t, random: random, plan: plan, logs: maps.Clone(inputs), limits: map[string]record.Limits{}, open: exchange.NoEpoch, wall: time.Unix(2_000_000_000, 0)}
	for _, topic := range plan.Repartitions {
		c.logs[topic], c.limits[topic] = make([][]record.In, repartitions), record.Limits{MaxBytes: limit}
	}
	for _, topic := range plan.Reads() {
		for len(c.members) < len(c.logs[topic]) {
			c.members = append(c.members, &member{index: len(c.members), epochs: map[int64]checkpoint{}, committed: checkpoint{
				offsets: map[string]int{}, state: map[string][]byte{}, clock: []byte("{}"), marking: exchange.NoEpoch, epoch: exchange.NoEpoch,
			}})
		}
	}
	for _, m := range c.members {
		c.reload(m)
	}
	return c
}

// reload drops what a member has not committed.
func (c *cluster) reload(m *member) {
	env := exec.Environment{
		Partition: int32(m.index), Partitions: int32(len(c.members)), Counts: map[string]int32{},
		Timeline: m.committed.timeline, FanIn: c.fanIn, Limits: c.limits, Budget: c.budget, Step: c.step, KeepsClock: true, Now: func() time.Time { return c.wall },
	}
	for topic, log := range c.logs {
		env.Counts[topic] = int32(len(log))
	}
	var clock progress.Clock
	require.NoError(c.t, json.Unmarshal(m.committed.clock, &clock))
	m.Close()
	flow, err := exec.Open(c.plan, env)
	require.NoError(c.t, err)
	require.NoError(c.t, flow.Load(c.t.Context(), cmp.Or(m.committed.writer, c.plan).Shapes(), clock, m.committed.state))
	if c.queried {
		m.view, err = flow.Share(catalog.Position{})
		require.NoError(c.t, err)
	}
	m.Partition, m.offsets = flow, maps.Clone(m.committed.offsets)
}

func (c *cluster) mergeState(m *member) {
	m.committed.state = maps.Clone(m.committed.state)
	for node, data := range m.committed.state {
		merged, err := exec.MergeState(data, c.random.IntN(2) == 0)
		require.NoError(c.t, err)
		m.committed.state[node] = merged
	}
}

func (c *cluster) aligning(m *member) int64 {
	if m.committed.marking == c.open && m.committed.epoch < c.open {
		return c.open
	}
	return exchange.NoEpoch
}

func (c *cluster) isPaused(m *member) bool {
	if own := c.plan.Repartitions; len(own) > 0 && m.index >= len(c.logs[own[0]]) {
		return c.open != exchange.NoEpoch && m.committed.marking == c.open
	}
	return c.aligning(m) != exchange.NoEpoch
}

// feed gives a member up to count of a topic's records.
func (c *cluster) feed(m *member, topic string, count int) {
	if m.index >= len(c.logs[topic]) {
		return
	}
	records := c.logs[topic][m.index][m.offsets[topic]:]
	records = records[:min(count, len(records))]
	if input := slices.Index(c.plan.Inputs, topic); input < 0 {
		taken, err := m.Receive(c.t.Context(), topic, records[:m.Admits(topic, records, c.aligning(m))], c.aligning(m))
		require.NoError(c.t, err)
		m.offsets[topic] += taken
	} else if len(records) > 0 && !c.isPaused(m) && !m.AwaitsTable(input) {
		taken, err := m.ProcessSome(c.t.Context(), input, records)
		require.NoError(c.t, err)
		m.offsets[topic] += taken
	}
}

// observe lets time pass, and reports whether the member then has something to commit.
func (c *cluster) observe(m *member, passing time.Duration) bool {
	c.wall = c.wall.Add(passing)
	changed := m.IsBehind()
	if changed {
		require.NoError(c.t, m.CatchUp(c.t.Context()))
		return true
	}
	changed = c.overhear(m)
	if c.isPaused(m) {
		return changed
	}
	backlogs := map[string]eventtime.Backlog{}
	for _, topic := range c.plan.Inputs {
		unread := m.index < len(c.logs[topic]) && m.offsets[topic] < len(c.logs[topic][m.index])
		backlogs[topic] = eventtime.Backlog{Unread: unread, Readable: unread, Loading: unread}
	}
	observed, err := m.Observe(c.t.Context(), c.wall, backlogs)
	require.NoError(c.t, err)
	return changed || observed
}

func (c *cluster) overhear(m *member) bool {
	var clock progress.Clock
	if first := c.members[0].committed; first.timeline == m.committed.timeline {
		require.NoError(c.t, json.Unmarshal(first.clock, &clock))
	}
	changed, err := m.Overhear(c.t.Context(), clock)
	require.NoError(c.t, err)
	return changed
}

func (c *cluster) commit(m *member) {
	next, sealing := m.committed, exec.Sealing{Epoch: exchange.NoEpoch, WholeState: c.random.IntN(8) == 0, Paused: c.isPaused(m)}
	sealing.WholeState, next.writer = sealing.WholeState || next.writer != nil, nil
	if next.timeline == c.timeline && next.epoch < c.open {
		sealing.Epoch, sealing.Drain, next.marking = c.open, c.drain, c.open
	}
	sealed, err := m.Seal(c.t.Context(), sealing)
	require.NoError(c.t, err)
	next.clock, err = json.Marshal(sealed.Clock)
	require.NoError(c.t, err)
	if next.offsets, next.state = maps.Clone(m.offsets), maps.Clone(next.state); sealing.WholeState {
		clear(next.state)
	}
	for node, data := range sealed.State {
		next.state[node] = slices.Concat(next.state[node], data)
	}
	for node, spool := range sealed.Cold {
		data, err := spool.Bytes()
		require.NoError(c.t, err)
		next.state[node] = slices.Concat(next.state[node], data)
		spool.Close()
	}
	if m.view != nil {
		m.view.Confirm(catalog.Position{}, sealed.Clock.Fired)
	}
	if m.IsFull() {
		require.NoError(c.t, m.Evict())
	}
	next.counts.Add(sealed.Counts)
	next.output = slices.Clip(next.output)
	for r := range sealed.Output.All() {
		if log := c.logs[r.Topic]; log != nil {
			log[r.Partition] = append(log[r.Partition], record.In{Value: r.Value, Offset: int64(len(log[r.Partition]))})
		} else {
			next.output = append(next.output, r)
		}
	}
	if sealed.Aligned {
		next.epoch = c.open
		m.epochs[c.open] = next
	}
	m.committed = next
	if sealed.Aligned && !slices.ContainsFunc(c.members, func(m *member) bool { return m.committed.epoch < c.open }) {
		c.complete, c.open = append(c.complete, c.open), exchange.NoEpoch
	}
}

func (c *cluster) startEpoch(drain bool) {
	c.lastEpoch++
	c.open, c.drain = c.lastEpoch, drain
}

// catchUp applies a restore, which never moves the position in a repartition topic.
func (c *cluster) catchUp(m *member) {
	if m.committed.timeline == c.timeline {
		return
	}
	next := m.epochs[c.restored]
	next.timeline, next.offsets = c.timeline, maps.Clone(next.offsets)
	for _, topic := range c.plan.Repartitions {
		next.offsets[topic] = m.committed.offsets[topic]
	}
	m.committed = next
	c.reload(m)
}

// restartWith stops every member, whatever is in flight, and starts them with another fan-in.
func (c *cluster) restartWith(fanIn int32) {
	c.fanIn = fanIn
	for _, m := range c.members {
		c.reload(m)
	}
}

// stumble takes random steps. A member goes on with its old timeline until it learns of a restore.
// Every other job is given a tree at some point, as a large one is when it leaves the first release.
func (c *cluster) stumble(steps, largestBatch int) {
	topics, treeAt := c.plan.Reads(), -1
	if !c.hasStumbled {
		c.hasStumbled, treeAt = true, c.random.IntN(2*steps+1)
	}
	for i := range steps {
		if i == treeAt {
			c.restartWith(pickOne[int32](c.random, 1, 2))
		}
		m := pickOne(c.random, c.members...)
		switch step := c.random.IntN(100); {
		case step < 8:
			c.observe(m, pickOne(c.random, 0, time.Second, 6*time.Second, time.Minute))
		case step < 58:
			c.feed(m, pickOne(c.random, topics...), 1+c.random.IntN(largestBatch))
		case step < 83:
			c.commit(m)
		case step < 87:
			c.reload(m)
		case step < 89:
			c.mergeState(m)
			c.reload(m)
		case step < 95:
			c.catchUp(m)
		case step < 99:
			// An open epoch is mostly left to finish, and now and then times out.
			if c.open == exchange.NoEpoch || c.random.IntN(10) == 0 {
				c.startEpoch(false)
			}
		case len(c.complete) > 0:
			c.timeline, c.restored, c.open = c.timeline+1, pickOne(c.random, c.complete...), exchange.NoEpoch
		}
	}
}

// settle runs until all input is read and every stage has heard the last from the one before.
func (c *cluster) settle(largestBatch int) {
	for calm := 0; calm < 3; calm++ {
		for _, m := range c.members {
			c.catchUp(m)
			for _, topic := range c.plan.Reads() {
				for before := -1; m.offsets[topic] > before || m.IsBehind() || m.Clock().Stages[topic].Taken > 0; {
					if before = m.offsets[topic]; m.IsBehind() {
						require.NoError(c.t, m.CatchUp(c.t.Context()))
						before--
					}
					if c.random.IntN(50) == 0 {
						c.commit(m)
					}
					c.feed(m, topic, 1+c.random.IntN(largestBatch))
				}
			}
			if c.observe(m, time.Minute) || c.open != exchange.NoEpoch || !maps.Equal(m.offsets, m.committed.offsets) {
				calm = -1
			}
			c.commit(m)
		}
	}
}

func pickOne[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

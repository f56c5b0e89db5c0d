package rescale

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// A node's old partitions may have reached different times. It goes on from the
// lowest, so that nothing open is lost, and takes no row below the highest, so
// that nothing closed is opened again.

// clockAfter keeps an input partition's time, which does not move. It forgets the
// senders, since each speaks when it starts, and no row is in flight across an epoch.
func clockAfter(p *plan.Plan, r Request, partition int32) progress.Clock {
	clock := progress.Clock{Version: r.From[0].Clock.Version, Fired: map[string]int64{}, Closed: map[string]int64{}, Stages: map[string]exchange.Stage{}}
	if int(partition) < len(r.From) {
		clock.Inputs = maps.Clone(r.From[partition].Clock.Inputs)
	}
	for _, n := range p.Graph {
		if n.Repartition != nil {
			stage := exchange.Stage{Node: n.Name, Layout: n.Repartition.Spell(n.Layout.Carried)}.Unused()
			for _, old := range r.From {
				if was, ok := old.Clock.Stages[n.Topic]; ok {
					stage.Reach, stage.Singly = max(stage.Reach, was.Reach), stage.Singly || was.Singly
				}
			}
			clock.Stages[n.Topic] = stage
		}
	}
	return clock
}

// joinTimes sets the time that the node goes on from, and returns that below which it takes no row.
func (m *mover) joinTimes() (closed int64) {
	n, filtersSuffice := m.node, true
	m.fired, closed = eventtime.Forever, eventtime.Never
	highest := eventtime.Never
	for partition, old := range m.old {
		fired := old.Clock.TimeOf(m.stored)
		m.fired, highest, closed = min(m.fired, fired), max(highest, fired), max(closed, old.Clock.ClosedOf(m.stored))
		filtersSuffice = filtersSuffice && fired <= m.filteredBelow(n, int32(partition))
	}
	// Rows that still come through the input partition that moved their key's time are judged there. The wall clock is past both times.
	if filtersSuffice && !slices.Contains(m.old[0].Shapes[m.stored].Topics, op.Repartitioned) || n.Clocks.Event == nil {
		return closed
	}
	if highest > closed && n.State.Window.EndsBetween(m.fired, highest) {
		m.LateBefore = time.Unix(0, highest).UTC()
	}
	return max(closed, highest)
}

// filteredBelow returns a time below which no row from one input partition can reach the node.
func (m *mover) filteredBelow(n *plan.Node, partition int32) int64 {
	below := eventtime.Forever
	switch {
	case n.Clocks.OwnTimes:
		return eventtime.Never
	case n.Reads != nil:
		for _, topic := range n.Reads.Topics {
			clock, known := m.old[partition].Clock.Inputs[n.Reads.EventTime.ClockName(n.Name, topic)]
			if !known || m.job.Was[topic] != m.job.Now[topic] {
				return eventtime.Never
			}
			below = min(below, clock.Watermark(n.Reads.EventTime.LatenessInForce()))
		}
	}
	for i, input := range n.Inputs {
		if !n.Requires(i).Broadcast {
			below = min(below, m.filteredBelow(input, partition))
		}
	}
	return below
}

const chooseLevelEpoch = "pass --epoch with another epoch, at which the partitions were level, or close everything first with `run --drain`"

// checkPanes refuses rows that have been emitted in a hopping window which a slower partition has yet to close.
func (m *mover) checkPanes(rows *columnar.Batch, fired int64) error {
	w, firsts := m.node.State.Window, rows.Column(op.SpanSchema[0].Name)
	if w == nil || !w.Hops() || firsts == nil || !w.EndsBetween(m.fired, fired) || !slices.ContainsFunc(firsts.Ints, func(first int64) bool { return first <= fired }) {
		return nil
	}
	return errors.New("its partitions had closed different hopping windows, so some would be emitted twice: " + chooseLevelEpoch)
}

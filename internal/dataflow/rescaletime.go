package dataflow

import (
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// A node's old partitions may have reached different times. It goes on from the
// lowest, so that nothing open is lost, and takes no row below the highest, so
// that nothing closed is opened again.

// passed is the time below which a node takes no row.
func (s *site) passed() int64 { return max(s.fired, s.closed) }

func (c Clock) timeOf(node string) int64 {
	if fired, ok := c.Fired[node]; ok {
		return fired
	}
	return never
}

func (c Clock) closedOf(node string) int64 {
	if closed, ok := c.Closed[node]; ok {
		return closed
	}
	return never
}

func (c Clock) setTimes(node string, fired, closed int64) {
	if fired != never {
		c.Fired[node] = fired
	}
	if closed > fired {
		c.Closed[node] = closed
	}
}

// clockAfter keeps an input partition's time, which does not move. It forgets the
// senders, since each speaks when it starts, and no row is in flight across an epoch.
func (p *Plan) clockAfter(r Rescaling, partition int32) Clock {
	clock := Clock{Version: r.From[0].Clock.Version, Fired: map[string]int64{}, Closed: map[string]int64{}, Stages: map[string]Stage{}}
	if int(partition) < len(r.From) {
		clock.Inputs = maps.Clone(r.From[partition].Clock.Inputs)
	}
	for _, n := range p.nodes {
		if step, ok := n.Step.(*Repartition); ok {
			stage := Stage{Node: n.Name, Layout: step.layout(n)}.Unused()
			for _, old := range r.From {
				if was, ok := old.Clock.Stages[step.topic]; ok {
					stage.Reach, stage.Singly = max(stage.Reach, was.Reach), stage.Singly || was.Singly
				}
			}
			clock.Stages[step.topic] = stage
		}
	}
	return clock
}

// joinTimes sets the time that the node goes on from, and returns that below which it takes no row.
func (m *mover) joinTimes() (closed int64) {
	n, gatesSuffice := m.catalog.node, true
	m.fired, closed = forever, never
	highest := never
	for partition, old := range m.old {
		fired := old.Clock.timeOf(m.stored)
		m.fired, highest, closed = min(m.fired, fired), max(highest, fired), max(closed, old.Clock.closedOf(m.stored))
		gatesSuffice = gatesSuffice && fired <= m.gatedBelow(n, int32(partition))
	}
	// Rows that still come through the input partition that moved their key's time are judged there. The wall clock is past both times.
	if gatesSuffice && !slices.Contains(m.old[0].Shapes[m.stored].Topics, repartitioned) || !n.byEventTime {
		return closed
	}
	if highest > closed && n.window().endsBetween(m.fired, highest) {
		m.LateBefore = time.Unix(0, highest).UTC()
	}
	return max(closed, highest)
}

// gatedBelow returns a time below which no row from one input partition can reach the node.
func (m *mover) gatedBelow(n *node, partition int32) int64 {
	below := forever
	switch step := n.Step.(type) {
	case *Custom:
		return never
	case *Source:
		for _, topic := range step.Topics {
			clock, known := m.old[partition].Clock.Inputs[n.Name+"/"+topic+"/"+step.EventTime.Column]
			if !known || m.job.Was[topic] != m.job.Now[topic] {
				return never
			}
			below = min(below, clock.watermark(step.EventTime.lateness()))
		}
	}
	for i, input := range n.inputs {
		if n.broadcastSide(i) == nil {
			below = min(below, m.gatedBelow(input, partition))
		}
	}
	return below
}

func (n *node) window() *Window {
	switch step := n.Step.(type) {
	case *Aggregate:
		return step.Window
	case *Top:
		return step.Window
	case *Function:
		return step.Window
	}
	return nil
}

// endsBetween reports whether anything can close after one time, up to another. It takes nil.
func (w *Window) endsBetween(after, upTo int64) bool {
	return after < upTo && (w == nil || w.Session > 0 || after == never || w.endAfter(after) <= upTo)
}

const chooseLevelEpoch = "pass --epoch with another epoch, at which the partitions were level, or close everything first with `run --drain`"

// checkPanes refuses rows that have been emitted in a hopping window which a slower partition has yet to close.
func (m *mover) checkPanes(rows *columnar.Batch, fired int64) error {
	w, firsts := m.catalog.node.window(), rows.Column(spanSchema[0].Name)
	if w == nil || !w.hops() || firsts == nil || !w.endsBetween(m.fired, fired) || !slices.ContainsFunc(firsts.Ints, func(first int64) bool { return first <= fired }) {
		return nil
	}
	return errors.New("its partitions had closed different hopping windows, so some would be emitted twice: " + chooseLevelEpoch)
}

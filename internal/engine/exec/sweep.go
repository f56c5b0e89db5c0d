package exec

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// A table of windows has no watermark, since its updates wait for the commit. Instead each commit carries down
// the graph, behind those updates, how far its windows have closed. A repartition sends that as its mark.

func (s *instance) WindowsClosed() int64 { return s.windowsClosed }

// noteClosedWindows comes before the node settles, and after those before it have.
func (s *instance) noteClosedWindows() error {
	switch {
	case s.Out.WindowEnd == "" && (s.State == nil || !s.State.Sweeps):
	case s.exchange != nil && !s.exchange.Receives, s.timed != nil && !s.isHomeOfKeys():
		s.windowsClosed = eventtime.Forever
	case s.exchange != nil:
		s.windowsClosed = s.exchange.Incoming().Time
	case s.timed != nil:
		s.windowsClosed = s.State.Window.ClosedAt(s.fired)
	case !s.remainder.isLeft():
		s.windowsClosed = s.previous[0].windowsClosed
	}
	// One that acts only at epochs would not sweep what is fetched.
	if s.State == nil || !s.State.Sweeps || s.settler != nil && !s.Clocks.AtCommits && !s.aligned {
		return nil
	}
	most := 8 * op.BatchRows
	for _, table := range s.Tables {
		most += len(table.Changed())
	}
	return s.pager.FetchFirstDue(op.SweepClock, s.windowsClosed, most)
}

// isHomeOfKeys reports that rows can reach the node in this partition.
func (s *instance) isHomeOfKeys() bool {
	return slices.ContainsFunc(s.Out.Topics, func(topic string) bool {
		if topic == op.Repartitioned {
			topic = s.partition.plan.Repartitions[0]
		}
		return s.partition.env.has(topic)
	})
}

package dataflow

import "math"

// The ends of time, in nanoseconds since 1970.
const (
	never   int64 = math.MinInt64
	forever int64 = math.MaxInt64
)

// plus adds a duration to a time, and stays at either end of time.
func plus(t, d int64) int64 {
	switch sum := t + d; {
	case t == never || d < 0 && sum > t:
		return never
	case d > 0 && sum < t:
		return forever
	default:
		return sum
	}
}

// mark says how far event time has come on an edge.
type mark struct {
	// Time is the watermark: rows still to come are at or after it, or late.
	Time int64 `json:"time"`
	// Idle says that the edge holds nobody back.
	Idle bool `json:"idle,omitempty"`
	// Topic and Partition are the input whose watermark this is. Outrun says that another is ahead of it.
	Topic     string `json:"topic,omitempty"`
	Partition int32  `json:"partition,omitempty"`
	Outrun    bool   `json:"outrun,omitempty"`

	// slowest is the lowest watermark of the inputs that have a backlog, which the others must not run far ahead of.
	slowest int64
}

// noInput is the mark of an edge that has no input in this partition.
var noInput = mark{Time: never, Idle: true, slowest: forever}

// with combines two marks: the lower of the active ones, or the higher when both are idle.
func (m mark) with(other mark) mark {
	slowest := min(m.slowest, other.slowest)
	if !m.Idle && !other.Idle {
		outrun := m.Outrun || other.Outrun || m.Time != other.Time
		if other.Time < m.Time {
			m = other
		}
		m.Outrun = outrun
	} else if m.Idle && (!other.Idle || other.Time > m.Time) {
		m = other
	}
	m.slowest = slowest
	return m
}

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

	// High is the highest watermark of the inputs, and Active the lowest of those that are not quiet.
	// A quiet partition follows the lower of the two. Tables count for neither.
	High   int64 `json:"high"`
	Active int64 `json:"active"`

	// slowest is the lowest watermark of the inputs that have a backlog, which the others must not run far ahead of.
	slowest int64
}

// noInput is the mark of an edge that has no input in this partition.
var noInput = mark{Time: never, Idle: true, High: never, Active: forever, slowest: forever}

// with combines two marks: the lower of the active ones, or the higher when both are idle.
func (m mark) with(other mark) mark {
	high, active, slowest := max(m.High, other.High), min(m.Active, other.Active), min(m.slowest, other.slowest)
	if !m.Idle && !other.Idle {
		outrun := m.Outrun || other.Outrun || m.Time != other.Time
		if other.Time < m.Time {
			m = other
		}
		m.Outrun = outrun
	} else if m.Idle && (!other.Idle || other.Time > m.Time) {
		m = other
	}
	m.High, m.Active, m.slowest = high, active, slowest
	return m
}

// withoutLead is the mark of a table. Time that passes there says nothing of a stream whose producer is away.
func (m mark) withoutLead() mark {
	m.High, m.Active = never, forever
	return m
}

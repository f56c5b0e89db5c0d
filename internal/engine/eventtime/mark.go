// Package eventtime works out how far event time has come in a source's partitions.
package eventtime

import (
	"math"

	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// The ends of time, in nanoseconds since 1970.
const (
	Never   int64 = math.MinInt64
	Forever int64 = math.MaxInt64
)

// Plus adds a duration to a time, and stays at either end of time.
func Plus(t, d int64) int64 {
	switch sum := t + d; {
	case t == Never || d < 0 && sum > t:
		return Never
	case d > 0 && sum < t:
		return Forever
	default:
		return sum
	}
}

// Mark says how far event time has come on an edge.
type Mark struct {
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

	// Slowest is the lowest watermark of the inputs that have a backlog, which the others must not run far ahead of.
	Slowest int64 `json:"-"`
}

// NoInput is the mark of an edge that has no input in this partition.
var NoInput = Mark{Time: Never, Idle: true, High: Never, Active: Forever, Slowest: Forever}

// With combines two marks: the lower of the active ones, or the higher when both are idle.
func (m Mark) With(other Mark) Mark {
	high, active, slowest := max(m.High, other.High), min(m.Active, other.Active), min(m.Slowest, other.Slowest)
	if !m.Idle && !other.Idle {
		outrun := m.Outrun || other.Outrun || m.Time != other.Time
		if other.Time < m.Time {
			m = other
		}
		m.Outrun = outrun
	} else if m.Idle && (!other.Idle || other.Time > m.Time) {
		m = other
	}
	m.High, m.Active, m.Slowest = high, active, slowest
	return m
}

// WithoutLead is the mark of a table. Time that passes there says nothing of a stream whose producer is away.
func (m Mark) WithoutLead() Mark {
	m.High, m.Active = Never, Forever
	return m
}

// SpellTime is for messages.
func SpellTime(t int64) string { return string(scalar.AppendTimestamp(nil, t)) }

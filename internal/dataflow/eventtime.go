package dataflow

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"math"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// EventTime says where a source's rows get their time, and how long to wait for them.
type EventTime struct {
	// Column is empty for the record's timestamp.
	Column string
	// Each is zero unless the job has stated it.
	Lateness, IdleAfter, MaxAhead time.Duration
}

const (
	// ZeroLateness states a Lateness of zero.
	ZeroLateness time.Duration = math.MinInt64
	// NeverIdle states that a silent partition holds time back for ever.
	NeverIdle time.Duration = math.MaxInt64

	// DefaultLateness is also the least silence that makes a partition quiet, and the least step that is a leap.
	DefaultLateness = 10 * time.Second
	defaultMaxAhead = time.Hour
)

// allowsLate reports that the job has said that rows may be left out for being late.
func (e EventTime) allowsLate() bool { return e.Lateness != 0 }

func (e EventTime) lateness() int64 { return int64(max(0, cmp.Or(e.Lateness, DefaultLateness))) }

func (e EventTime) patience() int64 { return max(e.lateness(), int64(DefaultLateness)) }

// runsOn reports that an idle partition's time runs on with the wall clock.
func (e EventTime) runsOn() bool { return e.IdleAfter > 0 && e.IdleAfter != NeverIdle }

func (e EventTime) check(columns edge, report reporter) {
	if e.Lateness < 0 && e.Lateness != ZeroLateness || e.IdleAfter < 0 || e.MaxAhead < 0 {
		report.errorf("lateness, idle_after and max_ahead cannot be negative")
	}
	if e.Column != "" {
		columns.requireTimestamp(e.Column, report.at("column"))
	}
}

func (e edge) requireTimestamp(column string, report reporter) {
	for _, f := range e.fields([]string{column}, report) {
		if f.Type.Kind != columnar.Timestamp && !isUntyped(f) {
			report.errorf("event time needs a timestamp, but %q is %s: declare it as timestamp, or as timestamp(ms) for a number", f.Name, f.Type)
		}
	}
}

// InputClock is what a source remembers about one input partition.
type InputClock struct {
	// Newest is the largest event time that is believed, and SeenAt the wall time of the last record.
	Newest int64 `json:"newest"`
	SeenAt int64 `json:"seen_at"`
	// Leap is the time of the last row, if that was far ahead of Newest. The next row confirms it or not.
	Leap int64 `json:"leap"`
	// Recorded is the largest record timestamp.
	Recorded int64 `json:"recorded"`
	// Floor is how far the partition has followed other inputs while it was quiet.
	Floor  int64  `json:"floor"`
	Others others `json:"others"`
	// Loaded says that the partition has been read to its end once.
	Loaded bool        `json:"loaded,omitempty"`
	Keys   keySpelling `json:"keys,omitempty"`
}

func newInputClock(now int64) InputClock {
	return InputClock{Newest: never, SeenAt: now, Leap: never, Recorded: never, Floor: never, Others: others{High: never, MovedAt: never}}
}

// UnmarshalJSON leaves the times that a stored clock lacks at never.
func (c *InputClock) UnmarshalJSON(data []byte) error {
	type plain InputClock
	*c = newInputClock(0)
	return json.Unmarshal(data, (*plain)(c))
}

func (c InputClock) watermark(lateness int64) int64 { return max(c.Floor, plus(c.Newest, -lateness)) }

type inputClock struct {
	InputClock
	// idleFor is how long a partition under idle_after is known to have had nothing to read, in whole steps.
	idleFor int64
	// quiet says that it follows the other inputs, and followedAt when it last did.
	quiet      bool
	followedAt int64
	caughtUp   bool
	lead       lead
}

func (s *sourceOperator) watermark(clock *inputClock) int64 {
	if s.disorder != nil {
		return never
	}
	return clock.watermark(s.eventTime.lateness())
}

func (s *sourceOperator) currentMark() mark {
	combined := noInput
	for _, topic := range s.out.topics {
		clock := s.clocks[topic]
		if clock == nil {
			continue
		}
		watermark := s.watermark(clock)
		m := mark{Time: plus(watermark, clock.idleFor), Idle: clock.idleFor > 0, Topic: topic, Partition: s.partition.env.Partition, slowest: watermark}
		m.High, m.Active = m.Time, m.Time
		if m.Time == clock.Floor { // or partitions would follow each other's echoes
			m.High = plus(clock.Newest, -s.eventTime.lateness())
		}
		if clock.quiet || m.Idle || m.Time == never {
			m.Active = forever
		}
		if clock.caughtUp {
			m.slowest = forever
		}
		combined = combined.with(m)
	}
	return combined
}

// stamp gives each row its event time and the watermark that stood before it,
// which is null for a row too far ahead to be believed.
func (s *sourceOperator) stamp(out *rows, times, watermarks *columnar.Column) {
	p, clock, byColumn := s.partition, s.clocks[s.partition.topic], s.eventTime.Column != ""
	patience, maxAhead := s.eventTime.patience(), int64(cmp.Or(s.eventTime.MaxAhead, defaultMaxAhead))
	s.recorded.Truncate(0)
	p.fillMetadata(timestampColumn, s.recorded, out.origin)
	declared := s.recorded
	if byColumn && !out.tombstones {
		declared = out.Column(s.eventTime.Column)
	}
	times.AppendRange(declared, 0, out.Rows)
	s.orderTimes = append(s.orderTimes[:0], declared.Ints...)
	if !byColumn {
		clock.Recorded = max(clock.Recorded, clock.Newest)
	}
	movesTime, watermark, behind := !byColumn || !out.tombstones, s.watermark(clock), int64(0)
	newestBefore := max(clock.Newest, clock.Leap)
	for row, t := range declared.Ints {
		recorded, recordedBefore := s.recorded.Ints[row], clock.Recorded
		if s.recorded.IsNull(row) {
			recorded = never
		}
		clock.Recorded = max(recordedBefore, recorded)
		if !byColumn {
			s.orderTimes[row] = clock.Recorded // producers' clocks can run backwards, and a partition's order cannot
		}
		if declared.IsNull(row) || recorded != never && t > plus(recorded, maxAhead) {
			watermarks.AppendNull()
			continue
		}
		if movesTime && clock.Leap != never {
			if t >= plus(clock.Leap, -patience) {
				clock.Newest = max(clock.Newest, clock.Leap)
				watermark = s.watermark(clock)
			}
			clock.Leap = never
		}
		watermarks.Ints = append(watermarks.Ints, watermark)
		switch {
		case !movesTime:
		case t <= clock.Newest:
			behind = max(behind, plus(clock.Newest, -max(t, -forever)))
		case t > plus(clock.Newest, patience) && s.doubtsLeap(t, recorded, recordedBefore):
			clock.Leap = t
		default:
			clock.Newest = t
			watermark = s.watermark(clock)
		}
	}
	// A purge or a backfill of a table does not move its time, so it must not keep it from following the stream.
	if s.feedsStream || s.eventTime.IdleAfter != 0 || max(clock.Newest, clock.Leap) > newestBefore {
		clock.SeenAt, clock.idleFor, clock.quiet = p.now(), 0, false
	}
	clock.lead.note(watermark, out.Rows)
	s.disorder.note(behind)
}

// doubtsLeap reports whether a row far ahead of its partition needs a second. A job that has stated
// how disordered its column is has said what a leap in it means, unless the record's clock is in doubt too.
func (s *sourceOperator) doubtsLeap(t, recorded, recordedBefore int64) bool {
	if s.disorder != nil {
		return false
	}
	if s.eventTime.Column == "" || !s.eventTime.allowsLate() {
		return true
	}
	patience := s.eventTime.patience()
	return recorded != never && t > plus(recorded, patience) || recordedBefore != never && recorded > plus(recordedBefore, patience)
}

// fillOrder spells each row's time, topic, partition, offset and place in its record so that bytes compare as they do.
func (s *sourceOperator) fillOrder(column *columnar.Column, origin []int32) {
	p := s.partition
	for row, i := range origin {
		column.Data = append(append(appendOrdered(column.Data, s.orderTimes[row]), p.topic...), 0)
		column.Data = appendOrdered(binary.BigEndian.AppendUint32(column.Data, uint32(p.env.Partition)), p.records[i].Offset)
		if s.manyRows {
			column.Data = binary.BigEndian.AppendUint32(column.Data, uint32(row))
		}
		column.AppendBytes(nil)
	}
}

// orderedBytes is the size of what appendOrdered appends.
const orderedBytes = 8

func appendOrdered(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n^never))
}

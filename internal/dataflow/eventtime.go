package dataflow

import (
	"cmp"
	"encoding/binary"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// EventTime says where a source's rows get their time, and how long to wait for them.
type EventTime struct {
	// Column is empty for the record's timestamp.
	Column                        string
	Lateness, IdleAfter, MaxAhead time.Duration
}

func (e EventTime) check(columns edge, report reporter) {
	if e.Lateness < 0 || e.IdleAfter < 0 || e.MaxAhead < 0 {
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

// InputClock is what a source remembers about time in one input partition.
type InputClock struct {
	// Newest is the largest event time seen, and SeenAt the wall time of the last record.
	Newest int64 `json:"newest"`
	SeenAt int64 `json:"seen_at"`
}

type inputClock struct {
	InputClock
	// quiet is how long the partition is known to have had nothing to read, in whole steps.
	quiet    int64
	caughtUp bool
	lead     lead
}

func (s *sourceOperator) observe(at int64, backlogs map[string]Backlog) {
	idleAfter := int64(s.eventTime.IdleAfter)
	// Each step of an idle partition's time costs a commit.
	step := min(max(idleAfter/4, int64(100*time.Millisecond)), int64(time.Minute))
	for topic, clock := range s.clocks {
		backlog := backlogs[topic]
		if clock.caughtUp, clock.quiet = !backlog.Readable, 0; idleAfter > 0 && !backlog.Unread && at-clock.SeenAt >= idleAfter {
			clock.quiet = idleAfter + (at-clock.SeenAt-idleAfter)/step*step
		}
	}
}

// currentMark lets an idle partition's time run on with the wall clock, so that
// the last windows close when every input is silent.
func (s *sourceOperator) currentMark() mark {
	combined := noInput
	for _, topic := range s.out.topics {
		clock := s.clocks[topic]
		if clock == nil {
			continue
		}
		watermark := plus(clock.Newest, -int64(s.eventTime.Lateness))
		m := mark{Time: plus(watermark, clock.quiet), Idle: clock.quiet > 0, Topic: topic, Partition: s.partition.env.Partition, slowest: watermark}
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
	p, clock := s.partition, s.clocks[s.partition.topic]
	lateness, maxAhead := int64(s.eventTime.Lateness), int64(cmp.Or(s.eventTime.MaxAhead, time.Hour))
	s.recorded.Truncate(0)
	p.fillMetadata(timestampColumn, s.recorded, out.origin)
	declared := s.recorded
	if s.eventTime.Column != "" && !out.tombstones {
		declared = out.Column(s.eventTime.Column)
	}
	times.AppendRange(declared, 0, out.Rows)
	s.orderTimes = append(s.orderTimes[:0], declared.Ints...)
	newest, watermark := clock.Newest, plus(clock.Newest, -lateness)
	for row, t := range declared.Ints {
		if declared.IsNull(row) || t > plus(s.recorded.Ints[row], maxAhead) && !s.recorded.IsNull(row) {
			watermarks.AppendNull()
		} else if watermarks.Ints = append(watermarks.Ints, watermark); t > newest && (!out.tombstones || s.eventTime.Column == "") {
			newest, watermark = t, plus(t, -lateness)
		}
		if s.eventTime.Column == "" {
			s.orderTimes[row] = newest // producers' clocks can run backwards, and a partition's order cannot
		}
	}
	clock.Newest, clock.SeenAt, clock.quiet = newest, p.now(), 0
	clock.lead.note(watermark, out.Rows)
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

func appendOrdered(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n^never))
}

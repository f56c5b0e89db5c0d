package eventtime

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Stamp takes the event times of a topic's next rows, and their records' timestamps. It appends the watermark that
// stood before each, which is null for a row too far ahead to be believed, and returns the times that order them.
func (s *Tracker) Stamp(topic string, now int64, declared, timestamps *columnar.Column, tombstones bool, watermarks *columnar.Column) []int64 {
	clock, byColumn := s.clocks[topic], s.Settings.Column != ""
	patience, maxAhead := s.Settings.patience(), int64(cmp.Or(s.Settings.MaxAhead, defaultMaxAhead))
	s.orderTimes = append(s.orderTimes[:0], declared.Ints...)
	if !byColumn {
		clock.Recorded = max(clock.Recorded, clock.Newest)
	}
	movesTime, newestBefore, usual := !byColumn || !tombstones, max(clock.Newest, clock.Leap), 0
	if movesTime && len(declared.Nulls)+len(timestamps.Nulls) == 0 {
		usual = s.stampUsual(clock, declared.Ints, timestamps.Ints, maxAhead, watermarks)
	}
	watermark, behind := s.watermark(clock), int64(0)
	for row := usual; row < len(declared.Ints); row++ {
		t := declared.Ints[row]
		recorded, recordedBefore := timestamps.Ints[row], clock.Recorded
		if timestamps.IsNull(row) {
			recorded = Never
		}
		clock.Recorded = max(recordedBefore, recorded)
		if !byColumn {
			s.orderTimes[row] = clock.Recorded // producers' clocks can run backwards, and a partition's order cannot
		}
		if declared.IsNull(row) || recorded != Never && t > Plus(recorded, maxAhead) {
			watermarks.AppendNull()
			continue
		}
		if movesTime && clock.Leap != Never {
			if t >= Plus(clock.Leap, -patience) {
				clock.Newest = max(clock.Newest, clock.Leap)
				watermark = s.watermark(clock)
			}
			clock.Leap = Never
		}
		watermarks.Ints = append(watermarks.Ints, watermark)
		switch {
		case !movesTime:
		case t <= clock.Newest:
			behind = max(behind, Plus(clock.Newest, -max(t, -Forever)))
		case t > Plus(clock.Newest, patience) && s.doubtsLeap(t, recorded, recordedBefore):
			clock.Leap = t
		default:
			clock.Newest = t
			watermark = s.watermark(clock)
		}
	}
	// A purge or a backfill of a table does not move its time, so it must not keep it from following the stream.
	if s.FeedsStream || s.Settings.IdleAfter != 0 || max(clock.Newest, clock.Leap) > newestBefore {
		clock.SeenAt, clock.idleFor, clock.quiet = now, 0, false
	}
	clock.lead.note(watermark, len(declared.Ints))
	s.Disorder.note(behind)
	return s.orderTimes
}

// stampUsual does Stamp's work for the rows before any that leaps or is too far ahead, and returns their number.
func (s *Tracker) stampUsual(clock *inputClock, times, timestamps []int64, maxAhead int64, watermarks *columnar.Column) (rows int) {
	patience, lateness := s.Settings.patience(), s.Settings.LatenessInForce()
	newest, recorded, floor, byColumn := clock.Newest, clock.Recorded, clock.Floor, s.Settings.Column != ""
	if s.Disorder != nil || clock.Leap != Never || newest <= Never+lateness {
		return 0
	}
	watermarks.Ints = slices.Grow(watermarks.Ints, len(times))
	room, order := watermarks.Ints[len(watermarks.Ints):][:len(times)], s.orderTimes[:len(times)]
	// A sum that wraps only ends the loop early.
	for timestamps = timestamps[:len(times)]; rows < len(times) && times[rows] <= min(timestamps[rows]+maxAhead, newest+patience); rows++ {
		room[rows] = max(floor, newest-lateness)
		newest, recorded = max(newest, times[rows]), max(recorded, timestamps[rows])
		if !byColumn {
			order[rows] = recorded
		}
	}
	clock.Newest, clock.Recorded, watermarks.Ints = newest, recorded, watermarks.Ints[:len(watermarks.Ints)+rows]
	return rows
}

// StampAgain is Stamp for rows that are retried. They move no clock, and are ordered by their own times.
func (s *Tracker) StampAgain(topic string, declared, timestamps, watermarks *columnar.Column) []int64 {
	maxAhead := int64(cmp.Or(s.Settings.MaxAhead, defaultMaxAhead))
	for row, t := range declared.Ints {
		if declared.IsNull(row) || !timestamps.IsNull(row) && t > Plus(timestamps.Ints[row], maxAhead) {
			watermarks.AppendNull()
		} else {
			watermarks.Ints = append(watermarks.Ints, s.watermark(s.clocks[topic]))
		}
	}
	s.orderTimes = append(s.orderTimes[:0], declared.Ints...)
	return s.orderTimes
}

// doubtsLeap reports whether a row far ahead of its partition needs a second. A job that has stated
// how disordered its column is has said what a leap in it means, unless the record's clock is in doubt too.
func (s *Tracker) doubtsLeap(t, recorded, recordedBefore int64) bool {
	if s.Disorder != nil {
		return false
	}
	if s.Settings.Column == "" || !s.Settings.AllowsLate() {
		return true
	}
	patience := s.Settings.patience()
	return recorded != Never && t > Plus(recorded, patience) || recordedBefore != Never && recorded > Plus(recordedBefore, patience)
}

package eventtime

import (
	"cmp"
	"slices"
	"time"
)

// A quiet partition is not left out of the watermark: it raises its own to that of the other inputs.
// So its next row is judged where its record is at hand, before any combiner, and a partition
// that nobody owns still holds time back.

// others is what a partition has seen of the inputs that share a node with it.
type others struct {
	// High is their highest watermark, and MovedAt the wall time at which that last rose.
	High    int64 `json:"high"`
	MovedAt int64 `json:"moved_at"`
	// Graces are the times that input has resumed after a pause, oldest first.
	Graces []grace `json:"graces,omitempty"`
}

// grace keeps a quiet partition at or below a watermark until a wall time, in case its share of a burst is still to come.
type grace struct {
	High  int64 `json:"high"`
	Until int64 `json:"until"`
}

// note takes half of patience for a pause, since a partition may have gone quiet before the pause began.
func (o *others) note(high, now, patience int64) {
	if high <= o.High {
		return
	}
	if now >= Plus(o.MovedAt, patience/2) {
		// Stored clocks share the list.
		o.Graces = append(slices.Clip(o.unexpired(now)), grace{o.High, Plus(now, patience)})
	}
	o.High, o.MovedAt = high, now
}

func (o *others) unexpired(now int64) []grace {
	for len(o.Graces) > 0 && o.Graces[0].Until <= now {
		o.Graces = o.Graces[1:]
	}
	return o.Graces
}

// limit is how far a quiet partition may follow.
func (o *others) limit(now int64) int64 {
	if graces := o.unexpired(now); len(graces) > 0 {
		return graces[0].High
	}
	return Forever
}

// NoteOthers takes the highest watermark beside the source.
func (s *Tracker) NoteOthers(high, now int64) {
	if s.Settings.IdleAfter != 0 {
		return
	}
	for _, clock := range s.clocks {
		clock.Others.note(high, now, s.Settings.patience())
	}
}

// Backlog says how an input partition stood at some moment.
type Backlog struct {
	// Unread says that it had records beyond the job's position, and Readable that the job may read them.
	Unread, Readable bool
	// Loading says that it has yet to reach where it ended when the job first looked.
	Loading bool
	// Final says that this run will read no more of it.
	Final bool
}

// Observe learns which partitions have had nothing to read, and for how long.
// IsAwaited says whether a time that only the wall clock has brought is worth a commit.
func (s *Tracker) Observe(at int64, backlogs map[string]Backlog, isAwaited func(int64) bool) {
	for topic, clock := range s.clocks {
		backlog, silence := backlogs[topic], at-clock.SeenAt
		if backlog.Unread {
			silence = 0
		}
		clock.caughtUp = !backlog.Readable
		clock.Loaded = clock.Loaded || s.LoadsFirst && !backlog.Loading
		if (backlog.Final || silence >= s.leapPatience()) && Plus(clock.Leap, -s.Settings.patience()) <= at {
			clock.BelieveLeap()
		}
		clock.quiet = s.Settings.IdleAfter == 0 && silence >= s.Settings.patience()
		if s.Settings.RunsOn() {
			s.runOn(clock, silence, isAwaited)
		}
	}
}

// leapPatience is how long a leap waits for a row that would tell against it.
// It is short where believing too soon sets rows aside as the job has allowed.
func (s *Tracker) leapPatience() int64 {
	patience := DefaultLateness
	if s.Settings.AllowsLate() {
		patience = time.Second
	}
	return int64(min(patience, cmp.Or(s.Settings.IdleAfter, patience)))
}

// BelieveLeap takes it that no row will tell against the last.
func (c *InputClock) BelieveLeap() { c.Newest, c.Leap = max(c.Newest, c.Leap), Never }

// runOn lets an idle partition's time follow the wall clock, so that the last windows close when every input is silent.
func (s *Tracker) runOn(clock *inputClock, silence int64, isAwaited func(int64) bool) {
	idleAfter := int64(s.Settings.IdleAfter)
	if silence < idleAfter {
		clock.idleFor = 0
		return
	}
	// Each step costs a commit.
	step := min(max(idleAfter/4, int64(100*time.Millisecond)), int64(time.Minute))
	idleFor := idleAfter + (silence-idleAfter)/step*step
	if clock.idleFor == 0 || isAwaited(Plus(s.watermark(clock), idleFor)) {
		clock.idleFor = idleFor
	}
}

// Follow raises the watermarks of the quiet partitions towards a target.
func (s *Tracker) Follow(at, target int64) {
	for _, clock := range s.clocks {
		if floor := min(target, clock.Others.limit(at)); clock.quiet && floor > s.watermark(clock) {
			clock.Floor = floor
		}
	}
}

// AssumeQuiet stands in for Observe in a replay. It goes by the timestamps of the records up to a time.
func (s *Tracker) AssumeQuiet(at int64) {
	for _, clock := range s.clocks {
		clock.quiet = s.Settings.IdleAfter == 0 && Plus(clock.Recorded, s.Settings.patience()) <= at
		if clock.quiet && Plus(clock.Leap, -s.Settings.patience()) <= at {
			clock.BelieveLeap()
		}
	}
}

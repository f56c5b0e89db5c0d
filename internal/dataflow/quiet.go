package dataflow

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
	if now >= plus(o.MovedAt, patience/2) {
		// Stored clocks share the list.
		o.Graces = append(slices.Clip(o.unexpired(now)), grace{o.High, plus(now, patience)})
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
	return forever
}

// othersMarks returns the highest watermark beside the source, and the one that its quiet partitions follow.
func (s *sourceOperator) othersMarks() (high, target int64) {
	high, target = never, never
	for _, waiter := range s.waiters {
		in := waiter.inputMark()
		high, target = max(high, in.High), max(target, min(in.High, in.Active))
	}
	return high, target
}

func (s *sourceOperator) noteOthers() {
	if s.eventTime.IdleAfter != 0 || len(s.waiters) == 0 {
		return
	}
	high, _ := s.othersMarks()
	for _, clock := range s.clocks {
		clock.Others.note(high, s.partition.now(), s.eventTime.patience())
	}
}

// observe learns which partitions have had nothing to read, and for how long.
func (s *sourceOperator) observe(at int64, backlogs map[string]Backlog) {
	for topic, clock := range s.clocks {
		backlog, silence := backlogs[topic], at-clock.SeenAt
		if backlog.Unread {
			silence = 0
		}
		clock.caughtUp = !backlog.Readable
		clock.Loaded = clock.Loaded || s.loadsFirst && !backlog.Loading
		if (backlog.Final || silence >= s.leapPatience()) && plus(clock.Leap, -s.eventTime.patience()) <= at {
			clock.believeLeap()
		}
		clock.quiet = s.eventTime.IdleAfter == 0 && silence >= s.eventTime.patience()
		if s.eventTime.runsOn() {
			s.runOn(clock, silence)
		}
	}
}

// leapPatience is how long a leap waits for a row that would tell against it.
// It is short where believing too soon sets rows aside as the job has allowed.
func (s *sourceOperator) leapPatience() int64 {
	patience := DefaultLateness
	if s.eventTime.allowsLate() {
		patience = time.Second
	}
	return int64(min(patience, cmp.Or(s.eventTime.IdleAfter, patience)))
}

func (c *InputClock) believeLeap() { c.Newest, c.Leap = max(c.Newest, c.Leap), never }

// runOn lets an idle partition's time follow the wall clock, so that the last windows close when every input is silent.
func (s *sourceOperator) runOn(clock *inputClock, silence int64) {
	idleAfter := int64(s.eventTime.IdleAfter)
	if silence < idleAfter {
		clock.idleFor = 0
		return
	}
	// Each step costs a commit.
	step := min(max(idleAfter/4, int64(100*time.Millisecond)), int64(time.Minute))
	idleFor := idleAfter + (silence-idleAfter)/step*step
	if clock.idleFor == 0 || s.partition.isAwaited(plus(s.watermark(clock), idleFor)) {
		clock.idleFor = idleFor
	}
}

// follow raises the watermarks of the quiet partitions.
func (s *sourceOperator) follow(at int64) {
	// Behind a repartition, a step of all partitions costs a record for each pair of them.
	const perRecord = 100 * time.Microsecond
	var rest int64
	if partitions := int64(s.partition.env.Partitions); len(s.partition.exchanges) > 0 {
		rest = partitions * partitions * int64(perRecord)
	}
	_, target := s.othersMarks()
	for _, clock := range s.clocks {
		if floor := min(target, clock.Others.limit(at)); clock.quiet && floor > s.watermark(clock) && at-clock.followedAt >= rest {
			clock.Floor, clock.followedAt = floor, at
		}
	}
}

// isAwaited reports whether time that only the wall clock moves is worth sending through the
// repartitions: some node of some partition has work that is due by then.
func (p *Partition) isAwaited(t int64) bool {
	if p.newsOfDues == nil || t >= p.nextDue() {
		return true
	}
	return slices.ContainsFunc(p.newsOfDues.heard(), func(s Sender) bool { return t >= s.Due })
}

// nextDue is the first event time at which a node of this partition may have work.
func (p *Partition) nextDue() int64 {
	due := forever
	for _, s := range p.sites {
		if t, ok := s.operator.(timed); ok && s.byEventTime {
			due = min(due, t.nextDue(), s.pager.NextDue(fireClock))
		}
	}
	return due
}

// findNewsOfDues picks the repartition through which partitions tell each other their nextDue, if the job needs that.
func (p *Partition) findNewsOfDues() {
	runsOn := slices.ContainsFunc(p.sites, func(s *site) bool {
		source, ok := s.operator.(*sourceOperator)
		return s.feedsTime && (s.byWallClock || ok && source.eventTime.runsOn())
	})
	for _, topic := range p.plan.Repartitions {
		if x := p.exchanges[topic]; runsOn && x.feedsTime && p.newsOfDues == nil {
			p.newsOfDues = x
		}
	}
}

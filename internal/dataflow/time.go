package dataflow

import (
	"context"
	"slices"
	"time"
)

// timed is an operator that acts as time passes. Its site's fired is the time it has reached.
type timed interface {
	// fire does what is due at or before a time. Unless that is done, it is called again with the same time.
	fire(upTo int64) (done bool, err error)
	// lastDue is the time at which it would have nothing left open, or never.
	lastDue() int64
	// nextDue is no later than its first work, or forever.
	nextDue() int64
}

// lagging is a timed operator whose output can be older than its watermark, by this much.
type lagging interface{ lag() int64 }

// ticking is an operator that acts by the wall clock, whatever event time does.
type ticking interface {
	tick(now int64) (done bool, err error)
}

// expiring is an operator whose state times out by the wall clock, at a commit.
type expiring interface{ hasExpired(now int64) bool }

func (s *site) inputMark() mark {
	in := noInput
	for i, from := range s.previous {
		switch {
		case !s.waitsFor(i):
		case s.readsTable(i):
			in = in.with(from.mark.withoutLead())
		default:
			in = in.with(from.mark)
		}
	}
	return in
}

// advance carries watermarks down the graph. A node fires after all before it
// have, so their output is never late.
func (p *Partition) advance() error {
	if p.IsBehind() {
		return nil // catching up ends with this
	}
	err := p.carryMarks((*site).fireUpTo)
	for _, source := range p.sources {
		source.noteOthers()
	}
	return err
}

// recallMarks puts the watermarks where the last commit left them, and fires nothing.
func (p *Partition) recallMarks() error {
	return p.carryMarks(func(s *site, upTo int64) error {
		s.goal = max(s.goal, upTo)
		return nil
	})
}

func (p *Partition) carryMarks(reach func(at *site, upTo int64) error) error {
	if !p.plan.usesTime {
		return nil
	}
	for _, s := range p.sites {
		switch op := s.operator.(type) {
		case *sourceOperator:
			s.mark = op.currentMark()
		case *exchange:
			s.mark = op.incoming()
		case timed:
			in := s.inputMark()
			if s.byWallClock {
				in = mark{Time: p.ticked, High: p.ticked, Active: p.ticked, slowest: forever}
			}
			if err := reach(s, in.Time); err != nil {
				return err
			}
			if s.byWallClock && s.mark.Time != never && !p.isAwaited(s.fired) {
				continue
			}
			// Idle output would let a later node overtake what this one has yet to fire.
			s.mark, s.mark.Time, s.mark.Idle = in, s.fired, in.Idle && s.fired == never
			if l, ok := op.(lagging); ok {
				s.mark.Time = plus(s.fired, -l.lag())
			}
		default:
			if !s.remainder.isLeft() {
				s.mark = s.inputMark()
			}
		}
	}
	return nil
}

func (s *site) fireUpTo(upTo int64) error {
	if s.goal = max(s.goal, upTo); s.goal <= s.fired {
		return nil
	}
	s.partition.env.Stopwatch.charge(&s.cost.Working)
	op := s.operator.(timed)
	for s.pager.IsDue(fireClock, s.goal) {
		if s.firesInSlices() {
			// The keys in memory go first, as far as no key on disk is due before them.
			if done, err := op.fire(s.pager.NextDue(fireClock)); !done || s.partition.mustYield() {
				return err
			}
		}
		if err := s.fetchDue(s.goal); err != nil {
			return err
		}
	}
	done, err := op.fire(s.goal)
	if done {
		s.fired = s.goal
	}
	return err
}

func (s *site) tick() error {
	done, err := s.operator.(ticking).tick(s.partition.ticked)
	s.ticking = !done
	return err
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

// Observe moves the wall clock on to a moment at which the inputs' backlogs,
// by topic, were known. It reports whether there is now something to commit.
func (p *Partition) Observe(ctx context.Context, at time.Time, backlogs map[string]Backlog) (changed bool, err error) {
	defer recoverInto(&err)
	p.begin(ctx)
	for _, source := range p.sources {
		source.observe(at.UnixNano(), backlogs)
	}
	if level, err := p.catchUp(); !level {
		return true, err
	}
	p.ticked = max(p.ticked, at.UnixNano())
	for _, s := range p.sites {
		if _, ok := s.operator.(ticking); ok {
			if err := s.tick(); err != nil {
				return false, err
			}
		}
	}
	if err := p.advance(); err != nil {
		return false, err
	}
	for _, source := range p.sources {
		source.follow(at.UnixNano())
	}
	if err := p.advance(); err != nil {
		return false, err
	}
	return p.hasWorkToCommit(), nil
}

func (p *Partition) hasWorkToCommit() bool {
	return p.output.counts != Counts{} || slices.ContainsFunc(p.sites, func(s *site) bool {
		if x, ok := s.operator.(*exchange); ok && x.hasNews() {
			return true
		}
		e, ok := s.operator.(expiring)
		return ok && e.hasExpired(p.ticked) || slices.ContainsFunc(s.tables, hasChanges)
	})
}

// MustWait reports that an input is far enough ahead of one with a backlog that
// reading on would only pile up state.
func (p *Partition) MustWait(input int) (wait bool) {
	for _, source := range p.readers[input] {
		if !source.isLoaded() && source.loadsFirst {
			return false // the other inputs are waiting for it
		}
		if slices.ContainsFunc(p.plan.Repartitions, func(topic string) bool { return p.exchanges[topic].isBackedUp() }) {
			return true
		}
		if len(source.waiters) == 0 {
			continue
		}
		pace := forever
		for _, waiter := range source.waiters {
			pace = min(pace, waiter.inputMark().slowest)
		}
		// If any reader of the topic is the slow one, waiting would never end.
		if wait = source.clocks[p.plan.Inputs[input]].lead.isTooLong(pace); !wait {
			return false
		}
	}
	return wait
}

// NodeTime is how far event time has come at one node.
type NodeTime struct {
	Node string
	// Watermark is zero until every input that is not idle has had a row.
	Watermark time.Time
	// Topic and Partition are the input that the node waits for. Outrun says that another is ahead of it.
	Topic     string
	Partition int32
	Outrun    bool
}

// Times describes the nodes that wait for event time.
func (p *Partition) Times() (times []NodeTime) {
	for _, s := range p.sites {
		if in := s.inputMark(); s.byEventTime && in.Topic != "" {
			t := NodeTime{Node: s.Name, Topic: in.Topic, Partition: in.Partition, Outrun: in.Outrun}
			if s.fired != never {
				t.Watermark = time.Unix(0, s.fired).UTC()
			}
			times = append(times, t)
		}
	}
	return times
}

// AdvanceEventTime moves every input's watermark up to a time, as rows would. It is for tests.
func (p *Partition) AdvanceEventTime(ctx context.Context, to int64) (err error) {
	return p.changeClocks(ctx, func(source *sourceOperator, clock *inputClock) {
		clock.Newest = max(clock.Newest, plus(to, source.eventTime.lateness()))
	})
}

// BelieveLeaps takes it that no row will follow to tell against one. It is for tests.
func (p *Partition) BelieveLeaps(ctx context.Context) error {
	return p.changeClocks(ctx, func(_ *sourceOperator, clock *inputClock) { clock.believeLeap() })
}

func (p *Partition) changeClocks(ctx context.Context, change func(*sourceOperator, *inputClock)) (err error) {
	defer recoverInto(&err)
	p.begin(ctx)
	for _, source := range p.sources {
		for _, clock := range source.clocks {
			change(source, clock)
		}
	}
	return p.advance()
}

package exec

import (
	"context"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

func (s *instance) Fired() int64 { return s.fired }

func (s *instance) Passed() int64 { return max(s.fired, s.closed) }

func (s *instance) Watermark() int64 { return s.inputMark().Time }

func (s *instance) Shown() *int { return &s.shown }

func (s *instance) Reach(to int64) {
	if !s.pager.IsDue(op.FireClock, to) {
		s.fired = to
	}
}

func (s *instance) inputMark() eventtime.Mark {
	in := eventtime.NoInput
	for i, from := range s.previous {
		switch need := s.Requires(i); {
		case need.Untimed:
		case need.Table:
			in = in.With(from.mark.WithoutLead())
		default:
			in = in.With(from.mark)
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
	err := p.carryMarks((*instance).fireUpTo)
	for _, source := range p.sources {
		if len(source.waiters) > 0 {
			high, _ := source.othersMarks()
			source.tracker.NoteOthers(high, p.now())
		}
	}
	return err
}

// recallMarks puts the watermarks where the last commit left them, and fires nothing.
func (p *Partition) recallMarks() error {
	return p.carryMarks(func(s *instance, upTo int64) error {
		s.goal = max(s.goal, upTo)
		return nil
	})
}

func (p *Partition) carryMarks(reach func(at *instance, upTo int64) error) error {
	if !p.plan.UsesTime() {
		return nil
	}
	for _, s := range p.instances {
		switch {
		case s.tracker != nil:
			s.mark = s.tracker.Mark()
		case s.exchange != nil:
			s.mark = s.exchange.Incoming()
		case s.timed != nil:
			in := s.inputMark()
			if s.Clocks.Processing {
				in = eventtime.Mark{Time: p.ticked, High: p.ticked, Active: p.ticked, Slowest: eventtime.Forever}
			}
			if err := reach(s, in.Time); err != nil {
				return err
			}
			if s.Clocks.Processing && s.mark.Time != eventtime.Never && !p.isAwaited(s.fired) {
				continue
			}
			s.mark = in
			// Idle output would let a later node overtake what this one has yet to fire.
			s.mark.Time, s.mark.Idle = eventtime.Plus(s.fired, -s.Clocks.Lag), in.Idle && s.fired == eventtime.Never
		case !s.remainder.isLeft():
			s.mark = s.inputMark()
		}
	}
	return nil
}

func (s *instance) fireUpTo(upTo int64) error {
	s.goal = max(s.goal, upTo)
	if s.goal <= s.fired {
		return nil
	}
	s.partition.env.Stopwatch.charge(&s.cost.Working)
	for s.pager.IsDue(op.FireClock, s.goal) {
		if s.firesInSlices() {
			// The keys in memory go first, as far as no key on disk is due before them.
			if done, err := s.timed.Fire(s.pager.NextDue(op.FireClock)); !done || s.partition.mustYield() {
				return err
			}
		}
		if err := s.fetchDue(s.goal); err != nil {
			return err
		}
	}
	done, err := s.timed.Fire(s.goal)
	if done {
		s.fired = s.goal
	}
	return err
}

func (s *instance) tick() error {
	if err := s.pager.FetchDue(op.WallClock, s.partition.ticked); err != nil {
		return err
	}
	done, err := s.ticker.Tick(s.partition.ticked)
	s.ticking = !done
	return err
}

// Observe moves the wall clock on to a moment at which the inputs' backlogs,
// by topic, were known. It reports whether there is now something to commit.
func (p *Partition) Observe(ctx context.Context, at time.Time, backlogs map[string]eventtime.Backlog) (changed bool, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	for _, source := range p.sources {
		source.tracker.Observe(at.UnixNano(), backlogs, p.isAwaited)
	}
	if level, err := p.catchUp(); !level {
		return true, err
	}
	p.ticked = max(p.ticked, at.UnixNano())
	for _, s := range p.instances {
		if s.ticker != nil {
			if err := s.tick(); err != nil {
				return false, err
			}
		}
	}
	if err := p.advance(); err != nil {
		return false, err
	}
	p.follow(at.UnixNano())
	if err := p.advance(); err != nil {
		return false, err
	}
	return p.hasWorkToCommit(), nil
}

// AssumeQuiet lets the inputs that had been silent at a time follow the others. It is for the end of a replay that is only read.
func (p *Partition) AssumeQuiet(ctx context.Context, at time.Time) (changed bool, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	for _, source := range p.sources {
		source.tracker.AssumeQuiet(at.UnixNano())
	}
	if err = p.advance(); err == nil {
		p.follow(eventtime.Forever) // no burst is to come, so no grace holds
		err = p.advance()
	}
	return p.hasWorkToCommit(), err
}

func (p *Partition) hasWorkToCommit() bool {
	return p.output.counts != Counts{} || p.HasChanges() || slices.ContainsFunc(p.instances, func(s *instance) bool {
		return s.exchange != nil && s.exchange.HasNews() || s.expirer != nil && (s.expirer.HasExpired(p.ticked) || s.pager.IsDue(op.WallClock, p.ticked))
	})
}

// NodeTime is how far event time has come at one node.
type NodeTime struct {
	Node string
	// Watermark is zero until every input that is not idle has had a row.
	Watermark time.Time
	// Topic and Partition are the input that the node waits for. Outrun says that another is ahead of it.
	// Topic is empty if it waits for a partition that has yet to speak through a repartition.
	Topic     string
	Partition int32
	Outrun    bool
}

// Times describes the nodes that wait for event time.
func (p *Partition) Times() (times []NodeTime) {
	for _, s := range p.instances {
		if in := s.inputMark(); s.Clocks.Event != nil && (in.Topic != "" || !in.Idle && in.Time == eventtime.Never) {
			t := NodeTime{Node: s.ownerName(), Topic: in.Topic, Partition: in.Partition, Outrun: in.Outrun}
			if s.fired != eventtime.Never {
				t.Watermark = time.Unix(0, s.fired).UTC()
			}
			// Of a node's inner ones, the one that is furthest behind speaks for all.
			if at := slices.IndexFunc(times, func(other NodeTime) bool { return other.Node == t.Node }); at < 0 {
				times = append(times, t)
			} else if t.Watermark.Before(times[at].Watermark) {
				times[at] = t
			}
		}
	}
	return times
}

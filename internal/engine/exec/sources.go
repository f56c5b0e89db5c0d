package exec

import (
	"context"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

func (s *instance) newTracker() *eventtime.Tracker {
	env := s.partition.env
	config := eventtime.TrackerConfig{Settings: s.Reads.EventTime, Disorder: s.Disorder, Partition: env.Partition, FeedsStream: s.FeedsStream, LoadsFirst: s.LoadsFirst}
	if s.Layout.Stamped || s.Layout.FeedsTable || s.LoadsFirst {
		config.Topics = slices.DeleteFunc(slices.Clone(s.Out.Topics), func(topic string) bool { return !env.has(topic) })
	}
	return eventtime.NewTracker(config, s.Now())
}

// findWaiters tells each source which nodes wait for its event time.
func (p *Partition) findWaiters() {
	for _, waiter := range p.instances {
		var visit func(*instance)
		visit = func(s *instance) {
			if s.tracker != nil && !slices.Contains(s.waiters, waiter) {
				s.waiters = append(s.waiters, waiter)
			}
			for i, from := range s.previous {
				if !s.Requires(i).Untimed && from.FeedsTime && !from.Clocks.Processing {
					visit(from)
				}
			}
		}
		if waiter.Clocks.Event != nil {
			visit(waiter)
		}
	}
}

// othersMarks returns the highest watermark beside the source, and the one that its quiet partitions follow.
func (s *instance) othersMarks() (high, target int64) {
	high, target = eventtime.Never, eventtime.Never
	for _, waiter := range s.waiters {
		in := waiter.inputMark()
		high, target = max(high, in.High), max(target, min(in.High, in.Active))
	}
	return high, target
}

// follow raises the watermarks of the quiet inputs.
func (p *Partition) follow(at int64) {
	for _, source := range p.sources {
		_, target := source.othersMarks()
		source.tracker.Follow(at, target)
	}
}

// MustWait reports that an input is far enough ahead of one with a backlog that
// reading on would only pile up state.
func (p *Partition) MustWait(input int) (wait bool) {
	for _, source := range p.readers[input] {
		if !source.isLoaded() && source.LoadsFirst {
			return false // the other inputs are waiting for it
		}
		if slices.ContainsFunc(p.plan.Repartitions, func(topic string) bool { return p.exchanges[topic].exchange.IsBackedUp() }) {
			return true
		}
		if len(source.waiters) == 0 {
			continue
		}
		pace := eventtime.Forever
		for _, waiter := range source.waiters {
			pace = min(pace, waiter.inputMark().Slowest)
		}
		// If any reader of the topic is the slow one, waiting would never end.
		wait = source.tracker.IsTooFarAhead(p.plan.Inputs[input], pace)
		if !wait {
			return false
		}
	}
	return wait
}

// AdvanceEventTime moves every input's watermark up to a time, as rows would. It is for tests.
func (p *Partition) AdvanceEventTime(ctx context.Context, to int64) (err error) {
	return p.changeClocks(ctx, func(source *instance, clock *eventtime.InputClock) {
		clock.Newest = max(clock.Newest, eventtime.Plus(to, source.Reads.EventTime.LatenessInForce()))
	})
}

// BelieveLeaps takes it that no row will follow to tell against one. It is for tests.
func (p *Partition) BelieveLeaps(ctx context.Context) error {
	return p.changeClocks(ctx, func(_ *instance, clock *eventtime.InputClock) { clock.BelieveLeap() })
}

func (p *Partition) changeClocks(ctx context.Context, change func(*instance, *eventtime.InputClock)) (err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	for _, source := range p.sources {
		for _, topic := range source.tracker.Topics {
			change(source, source.tracker.Clock(topic))
		}
	}
	return p.advance()
}

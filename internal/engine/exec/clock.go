package exec

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// Clock returns where the partition stands.
func (p *Partition) Clock() progress.Clock {
	clock := progress.Clock{
		Version: progress.Version, Inputs: map[string]eventtime.InputClock{}, Fired: map[string]int64{}, Closed: map[string]int64{},
		Firing: map[string]progress.Firing{}, Remainders: map[string]progress.Remainder{}, Keys: map[string]progress.KeySample{}, Stages: map[string]exchange.Stage{},
		Refills: p.refilled,
	}
	for _, s := range p.instances {
		if s.remainder.isLeft() {
			clock.Remainders[s.Name] = s.remainder.Remainder
		}
		if s.takesOver {
			clock.Takeovers = append(clock.Takeovers, s.Name)
		}
		if s.sampler != nil {
			clock.Keys[s.Name] = s.sampler.KeySample
		}
		switch {
		case s.tracker != nil:
			for _, topic := range s.tracker.Topics {
				clock.Inputs[s.Reads.EventTime.ClockName(s.Name, topic)] = *s.tracker.Clock(topic)
			}
		case s.exchange != nil:
			clock.Stages[s.Topic] = s.exchange.Save()
		case s.timed != nil:
			clock.Fired[s.Name] = s.fired
			clock.SetTimes(s.Name, s.fired, s.closed)
			if s.goal > s.fired {
				clock.Firing[s.Name] = progress.Firing{Goal: s.goal, Shown: s.shown}
			}
		}
	}
	for _, series := range p.series {
		clock.Letters = append(clock.Letters, series.Clone())
	}
	return clock
}

// setClock leaves the topics that are read again as they are at a first start.
func (p *Partition) setClock(clock progress.Clock, claims map[string]string, rereads []string) {
	p.series, p.open = nil, nil
	for _, series := range clock.Letters {
		p.series = append(p.series, new(series.Clone()))
	}
	for stored, owner := range claims {
		s := p.named(owner)
		s.fired, s.closed = clock.TimeOf(stored), clock.ClosedOf(stored)
		if s.sampler != nil {
			s.sampler.KeySample = clock.Keys[stored]
		}
		if firing, ok := clock.Firing[stored]; ok && s.Fires() {
			s.goal, s.shown = firing.Goal, firing.Shown
		}
		if rule := s.Clocks.Event; clock.Version == 0 && rule != nil && rule.Slack > 0 && rule.Slack != eventtime.Forever {
			s.closed = eventtime.Plus(s.Passed(), rule.Slack) // it can judge no row from before now
		}
	}
	for _, s := range p.instances {
		s.loadRemainder(clock.Remainders[s.Name])
		if stored, ok := clock.Stages[s.Topic]; ok && s.exchange != nil {
			s.exchange.Restore(stored)
		}
	}
	for _, s := range p.sources {
		for _, topic := range s.tracker.Topics {
			if stored, ok := clock.Inputs[s.Reads.EventTime.ClockName(s.Name, topic)]; ok && !slices.Contains(rereads, topic) {
				*s.tracker.Clock(topic) = stored
			} else {
				s.tracker.Clock(topic).SeenAt = p.now() // a warm copy may have been opened long ago
			}
		}
	}
}

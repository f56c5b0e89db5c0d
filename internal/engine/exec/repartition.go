package exec

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

func (s *instance) newExchange() *exchange.Exchange {
	p := s.partition
	return exchange.New(s.Repartition, s.context(), exchange.Config{
		Topic: s.Topic, Targets: p.env.Counts[s.Topic], Partitions: p.env.Partitions, Receives: p.env.has(s.Topic), FanIn: cmp.Or(p.env.FanIn, exchange.FanIn),
		Timeline: p.env.Timeline, MaxBytes: p.env.Limits[s.Topic].Bytes(), Speaks: s.FeedsTime || s.LoadsFirst || s.Out.WindowEnd != "", Send: p.output.add,
		News: func(news *exchange.Sender) {
			if s.FeedsTime {
				news.Mark = s.inputMark()
			} else if s.Out.WindowEnd != "" {
				news.Time = s.previous[0].windowsClosed
			}
			if s.exchange == p.newsOfDues {
				news.Due = p.nextDue()
			}
			news.Loaded = s.LoadsFirst && s.previous[0].isLoaded()
		},
		Ended: func() int64 {
			if !s.previous[0].aligned {
				return exchange.NoEpoch
			}
			return p.sealing.Epoch
		},
	})
}

// Receive runs records of a repartition topic through the graph, and returns how many it took. It stops when
// its time is up, at a record from a newer timeline and, while an epoch is being aligned, after the last sender's marker for it.
func (p *Partition) Receive(ctx context.Context, topic string, records []record.In, aligning int64) (taken int, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	if level, err := p.catchUp(); !level {
		return 0, err
	}
	s := p.exchanges[topic]
	for ; taken < len(records) && !s.exchange.IsAligned(aligning) && !p.mustYield(); taken++ {
		p.env.Stopwatch.charge(&s.cost.Working)
		done, err := s.exchange.Receive(records[taken].Value, p.advance)
		if err != nil {
			return taken, fmt.Errorf("at topic %q, partition %d, offset %d: %w", topic, p.env.Partition, records[taken].Offset, err)
		}
		if !done {
			break
		}
	}
	return taken, nil
}

// IsAligned reports whether a repartition input has had every sender's marker for an epoch.
func (p *Partition) IsAligned(topic string, epoch int64) bool {
	return p.exchanges[topic].exchange.IsAligned(epoch)
}

// ToRelay reports that other partitions' news from a repartition waits here for a commit, and whether an epoch waits with it.
func (p *Partition) ToRelay(topic string) (news, marker bool) {
	return p.exchanges[topic].exchange.ToRelay()
}

// Overhear is for a partition that the repartitions do not reach, and gives it the clock of one that they do.
// It reports whether there is now something to commit.
func (p *Partition) Overhear(ctx context.Context, other progress.Clock) (changed bool, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	for topic, s := range p.exchanges {
		s.exchange.Overhear(other.Stages[topic])
	}
	err = p.advance()
	return p.hasWorkToCommit(), err
}

// isAwaited reports whether time that only the wall clock moves is worth sending through the
// repartitions: some node of some partition has work that is due by then.
func (p *Partition) isAwaited(t int64) bool {
	if p.newsOfDues == nil || t >= p.nextDue() {
		return true
	}
	return slices.ContainsFunc(p.newsOfDues.Heard(), func(s exchange.Sender) bool { return t >= s.Due })
}

// nextDue is the first event time at which a node of this partition may have work.
func (p *Partition) nextDue() int64 {
	due := eventtime.Forever
	for _, s := range p.instances {
		if s.Clocks.Event != nil {
			due = min(due, s.timed.NextDue(), s.pager.NextDue(op.FireClock))
		}
	}
	return due
}

// findNewsOfDues picks the repartition through which partitions tell each other their nextDue, if the job needs that.
func (p *Partition) findNewsOfDues() {
	runsOn := slices.ContainsFunc(p.instances, func(s *instance) bool { return s.RunsOn() || s.FeedsTime && s.Clocks.Processing })
	for _, topic := range p.plan.Repartitions {
		if s := p.exchanges[topic]; runsOn && s.FeedsTime && p.newsOfDues == nil {
			p.newsOfDues = s.exchange
		}
	}
}

package exec

import (
	"context"
	"fmt"
	"reflect"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// instance is a node at work in one partition. It is its operator's Host, Time and Pace.
type instance struct {
	*plan.Node
	op.Held
	partition *Partition
	// serves says that it is hidden or inner, so that its rows are no input of the next.
	serves   bool
	previous []*instance
	next     []link

	// Each is the operator, if the node's declaration asks that of it.
	timed    op.Timed
	ticker   op.Ticker
	expirer  op.Expirer
	expander op.Expander
	stateful op.Stateful
	settler  op.Settler
	spreader op.Spreader
	// tracker is nil but for a source, and exchange but for a repartition.
	tracker  *eventtime.Tracker
	exchange *exchange.Exchange
	// waiters are the nodes after a source that wait for its event time.
	waiters []*instance
	// pager is nil without a budget or keyed state. Owner is its scratch space.
	pager *keyed.Pager
	owner []*columnar.Column
	// sampler is nil unless it has a PromisedKey.
	sampler *progress.Sampler

	mark eventtime.Mark // of its output
	// fired is the time that it has reached, and goal the one that it is on its way to.
	fired, goal int64
	shown       int
	// closed is a later time that some of its keys had reached, in the partition that a rescale took them from.
	closed int64
	// windowsClosed is the end up to which it has given, or at this commit gives, the last update of every window.
	windowsClosed int64
	// ticking says that it has yet to do all that is due by the wall clock.
	ticking bool
	// settling says that it has yet to do all that a commit asked of it, and settlesEpoch that this was an epoch's.
	settling, settlesEpoch bool
	// spreading says that it has yet to do what a Flush left.
	spreading bool
	// asked is the last epoch that has asked. MayGiveUp says that it was inherited, and that a bad row stops the job.
	asked     int64
	mayGiveUp bool
	// refill is nil unless it has rows to send again.
	refill *refill
	// takesOver lasts until every partition's refill has reached it.
	takesOver bool
	// remainder holds the rows that it has been given and has not finished with.
	remainder remainder
	pace      pacer
	drain     drainProgress
	// aligned says, during Seal, that it will emit nothing more of the epoch being taken.
	aligned bool
	counted NodeFigures
	cost    Cost
}

type link struct {
	to    *instance
	input int
	op.Requirement
}

// ownerName is the name that users know it by.
func (s *instance) ownerName() string { return plan.OwnerOf(s.Name) }

// context is what its operator sees.
func (s *instance) context() *op.Context {
	isPaged := s.partition.env.Budget != nil && s.State != nil && len(s.State.Key) > 0
	return &op.Context{Layout: s.Layout, Origins: s.partition.origins, Host: s, Time: s, Pace: s, Tracker: s.tracker, IsPaged: isPaged}
}

func (s *instance) open() (err error) {
	at := s.context()
	switch {
	case s.Writes != nil:
		at.Writer = sinkWriter{s}
	case s.exchange != nil:
		at.Shuffle = s.exchange
	case s.Combines:
		at.Shuffle = s.next[0].to.exchange
	case s.Combined:
		at.Shuffle = s.previous[0].exchange
	case s.Guards != nil:
		at.Time = s.partition.instanceOf[s.Guards]
	}
	if s.Operator, err = s.Node.Step.Open(at); err != nil {
		return err
	}
	s.timed = operatorAs[op.Timed](s, s.Fires(), &err)
	s.ticker = operatorAs[op.Ticker](s, s.Clocks.Ticks, &err)
	s.expirer = operatorAs[op.Expirer](s, s.Clocks.Expires, &err)
	s.expander = operatorAs[op.Expander](s, s.Expands != "", &err)
	s.stateful = operatorAs[op.Stateful](s, s.State != nil, &err)
	s.settler = operatorAs[op.Settler](s, s.Clocks.AtEpochs, &err)
	s.spreader = operatorAs[op.Spreader](s, s.Spreads, &err)
	operatorAs[op.Shower](s, s.State != nil && s.State.Identity != nil, &err)
	if m := operatorAs[op.Multiplier](s, s.FansOut, &err); m != nil {
		s.partition.multipliers = append(s.partition.multipliers, m)
	}
	return err
}

// operatorAs holds an operator to what its step has declared.
func operatorAs[T any](s *instance, declared bool, err *error) (as T) {
	if !declared {
		return as
	}
	as, ok := s.Operator.(T)
	if !ok {
		*err = fmt.Errorf("its step declares what only an %v does, and its operator is none", reflect.TypeFor[T]())
	}
	return as
}

func (s *instance) Now() int64 { return s.partition.now() }

func (s *instance) Ctx() context.Context { return s.partition.ctx }

func (s *instance) LimitsOf(topic string) record.Limits { return s.partition.env.Limits[topic] }

func (s *instance) Emit(out *op.Batch) error { return s.EmitOn(0, out) }

func (s *instance) EmitOn(output int, out *op.Batch) error {
	if out.Rows == 0 {
		return nil
	}
	if output == 0 {
		s.counted.Out += int64(out.Rows)
	}
	for _, l := range s.next {
		if l.Output != output || out.Tombstones && !l.to.Layout.FeedsTable && !l.Tombstones || out.Recalled && l.to.Writes != nil {
			continue
		}
		if s.partition.resends && !l.to.takesResentRows() {
			continue
		}
		if s.partition.refillLinks != nil && s.isOffRefillWay(l.to) {
			continue
		}
		if a := s.partition.attempt; a != nil && a.skips(s, l.to) {
			continue
		}
		if !s.serves {
			l.to.counted.In += int64(out.Rows)
		}
		if l.to.pager.HasSpilled() && !l.Broadcast {
			if err := l.to.fetch(out); err != nil {
				return err
			}
		}
		caller := s.partition.env.Stopwatch.charge(&l.to.cost.Working)
		if l.to.sampler != nil && !l.Broadcast {
			l.to.sampler.Observe(out)
		}
		if err := l.to.Operator.Push(l.input, out); err != nil {
			return err
		}
		s.partition.env.Stopwatch.charge(caller)
	}
	return nil
}

func (s *instance) Retry(cause error, passes func(error) bool, again func() error) (last, stopped error) {
	ctx := s.partition.ctx
	backoff := retry.Backoff{First: 10 * time.Millisecond}
	for passes(cause) {
		delay := backoff.Next()
		if retrying := s.partition.env.Retrying; retrying != nil {
			retrying(s.ownerName(), delay, cause)
		}
		if retry.Sleep(ctx, delay) != nil {
			return cause, ctx.Err()
		}
		cause = again()
	}
	if cause != nil {
		return cause, ctx.Err()
	}
	return nil, nil
}

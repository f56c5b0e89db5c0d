package exec

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Sealed is everything that a partition did between two commits.
type Sealed struct {
	Output record.Buffer
	// State holds each node's changes, or its whole state when that was asked for.
	State map[string][]byte
	// Cold holds the rest of a whole state, for each node that has some on local disk.
	Cold map[string]*spill.Spool
	// Rows counts those in memory of each large table.
	Rows map[string]int
	// ChangedRows counts the rows of state that it stores, and ReplacedRows those of them that were stored before.
	ChangedRows, ReplacedRows int
	// Writes are for external tables. They are applied once the commit is confirmed, and before the next Seal.
	Writes []scope.Writes
	Counts Counts
	// FirstBad is nil if no record was bad. LatestBad are oldest first.
	FirstBad     *Bad
	LatestBad    []Bad
	Nodes, Steps map[string]NodeFigures
	Clock        progress.Clock
	Times        []NodeTime
	// Aligned says that the state is that of the epoch being taken: every marker for it has come.
	Aligned bool
}

var spareState = sync.Pool{New: func() any { return new([]byte) }}

// RecycleState lets a later commit overwrite State, which nobody may still hold.
func (s *Sealed) RecycleState() {
	for _, data := range s.State {
		spareState.Put(new(data[:0]))
	}
	for _, spool := range s.Cold {
		spool.Close()
	}
	s.State, s.Cold = nil, nil
}

// Sealing says what a commit is for.
type Sealing struct {
	WholeState bool
	// Epoch is NoEpoch, or an epoch whose source input has all been processed.
	Epoch int64
	// Drain closes whatever waits for time, as the epoch reaches it.
	Drain bool
	// Inherited says that the epoch was open when the partition was loaded, so that it may be what stopped the last owner.
	Inherited bool
	// Frozen is for a partition that has only been loaded. It gives no output, so that nothing expires.
	Frozen bool
	// Paused is for a partition that may have sent its markers, and so reads no input. A row that it sent of its own
	// accord would be in the epoch at only one end of a repartition.
	Paused bool
}

func hasChanges(table *keyed.Table) bool { return len(table.Changed()) > 0 }

// settle has a node give out all that it holds back, after those before it have.
func (s *instance) settle(sealing Sealing) error {
	if sealing.Frozen {
		return nil
	}
	p := s.partition
	s.aligned = sealing.Epoch != exchange.NoEpoch && !slices.ContainsFunc(s.previous, func(from *instance) bool { return !from.aligned })
	if s.timed != nil && s.aligned && sealing.Drain {
		if err := s.drainFor(sealing.Epoch); err != nil {
			return err
		}
	}
	if err := s.noteClosedWindows(); err != nil {
		return err
	}
	switch {
	case s.settler == nil:
	// Once is enough, and a second pass might need more than one commit again.
	case s.aligned && !p.IsBehind() && s.asked != sealing.Epoch:
		s.asked, s.settlesEpoch, s.mayGiveUp = sealing.Epoch, true, sealing.Inherited && p.plan.OnError == plan.Fail
		if err := s.settleInSteps(); err != nil {
			return err
		}
	case !s.aligned && s.Clocks.AtCommits && s.IsPaced() && !p.IsBehind():
		s.settlesEpoch = false
		if err := s.settleInSteps(); err != nil {
			return err
		}
	}
	s.aligned = s.aligned && !p.IsBehind() && !p.HasGivenUp(sealing.Epoch)
	if s.aligned && !sealing.Inherited { // the markers of an inherited epoch may be from before the deploy
		s.takesOver = false
	}
	switch {
	case s.spreader != nil:
		return s.beginSpreading()
	case s.exchange != nil:
		s.aligned = s.aligned && s.exchange.IsAligned(sealing.Epoch) && !s.exchange.IsParking()
	case s.tracker != nil:
		s.tracker.AtCommit()
	case s.expirer != nil && s.Out.IsTable() && (p.refilled != nil || sealing.Paused) && !slices.ContainsFunc(s.Tables, hasChanges):
		return nil // a refill would bring back what expired, and its removal must not follow a marker
	case s.expirer != nil:
		// After a long stop every key may be due. The rest then expire in the next commits.
		if err := s.pager.FetchFirstDue(op.WallClock, p.now(), 8*op.BatchRows); err != nil {
			return err
		}
	}
	err := s.Operator.Flush()
	if scoped, ok := s.Operator.(op.Scoped); ok {
		p.output.writes = append(p.output.writes, scoped.UserState().Seal()...)
	}
	return err
}

func (s *instance) GiveUpEpoch() bool {
	if s.mayGiveUp {
		s.partition.givenUp = s.asked
	}
	return s.mayGiveUp
}

// HasGivenUp reports that the partition will not take an epoch that it inherited.
func (p *Partition) HasGivenUp(epoch int64) bool { return p.givenUp == epoch }

func (s *instance) settleInSteps() error {
	done, err := s.context().InSteps(func(most int) (int, bool, error) {
		rows, done, err := s.settler.Settle(most, s.settlesEpoch)
		isGivenUp := s.settlesEpoch && s.partition.HasGivenUp(s.asked)
		if done && err == nil && !isGivenUp && s.pager.IsDue(op.FireClock, 0) {
			return rows, false, s.fetchDue(0)
		}
		return rows, done, err
	})
	s.settling = !done
	return err
}

// lastDue includes the last window that any partition has combined rows for. A drain closes that far
// in every partition, so that each one's late filter knows which rows are late before they are merged or dropped.
func (s *instance) lastDue() int64 {
	last := s.timed.LastDue()
	if x := s.previous[0].exchange; x != nil {
		for _, sender := range x.Senders {
			last = max(last, sender.Reach)
		}
	}
	return last
}

// drainProgress counts the passes that a node has begun for an epoch's drain.
type drainProgress struct {
	epoch  int64
	passes int
}

func (s *instance) drainFor(epoch int64) error {
	if s.drain.epoch != epoch {
		s.drain = drainProgress{epoch: epoch}
	}
	// Twice, since the rows that a function has waiting may set timers.
	hasMore := func() bool {
		return s.drain.passes < 2 || s.firesInSlices() && (s.lastDue() > s.fired || s.pager.IsDue(op.FireClock, eventtime.Forever))
	}
	for ; hasMore() && !s.partition.IsBehind(); s.drain.passes++ {
		if err := s.fetchDue(eventtime.Forever); err != nil {
			return err
		}
		if err := s.fireUpTo(s.lastDue()); err != nil {
			return err
		}
	}
	return nil
}

// Seal ends a commit's worth of work and hands it over.
func (p *Partition) Seal(ctx context.Context, sealing Sealing) (_ Sealed, err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	p.sealing = sealing
	if sealing.Epoch != exchange.NoEpoch {
		if _, err := p.catchUp(); err != nil {
			return Sealed{}, err
		}
	}
	state, cold, aligned := map[string][]byte{}, map[string]*spill.Spool{}, true
	const largeTableRows = 1 << 16
	rows, changed, replaced := map[string]int{}, 0, 0
	for _, s := range p.instances {
		p.env.Stopwatch.charge(&s.cost.Working)
		if err := s.settle(sealing); err != nil {
			return Sealed{}, err
		}
		aligned = aligned && s.aligned
		var data []byte
		if len(s.Tables) > 0 {
			p.env.Stopwatch.charge(&s.cost.Saving)
			data = *spareState.Get().(*[]byte)
		}
		for _, table := range s.Tables {
			changed, replaced = changed+len(table.Changed()), replaced+table.Replaced()
			if sealing.WholeState {
				data, err = table.AppendAll(data)
			} else {
				data, err = table.AppendChanges(data)
			}
			if err != nil {
				return Sealed{}, fmt.Errorf("saving node %q: %w", s.Name, err)
			}
			table.Settle()
			if table.Len() >= largeTableRows {
				rows[tablePath(s.Name, table)] = table.Len()
			}
		}
		if sealing.WholeState && s.pager.ColdRows() > 0 {
			cold[s.Name] = spill.NewSpool(p.env.Budget.Dir)
			if err := s.pager.WriteCold(cold[s.Name]); err != nil {
				return Sealed{}, fmt.Errorf("saving node %q: %w", s.Name, err)
			}
		}
		if len(data) > 0 {
			state[s.Name] = data
		} else if cap(data) > 0 {
			spareState.Put(&data)
		}
	}
	p.tallyCosts()
	sealed := p.output.take(state)
	sealed.Cold, sealed.Rows, sealed.ChangedRows, sealed.ReplacedRows = cold, rows, changed, replaced
	sealed.Clock, sealed.Times, sealed.Aligned = p.Clock(), p.Times(), aligned
	sealed.Nodes, sealed.Steps = p.TakeFigures()
	for i := 0; aligned && i < len(p.instances); i++ {
		p.instances[i].sampler.EndEpoch()
	}
	return sealed, nil
}

// MergeState compacts the bytes that successive calls of Seal gave for one node.
func MergeState(data []byte, fromBase bool) (_ []byte, err error) {
	defer fatal.Recover(&err)
	return keyed.Merge(data, fromBase)
}

package exec

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/op"
)

// A partition works in steps, and hands control back once Environment.Step has passed, so
// that commits and handovers never wait long. A node that is stopped while it fires, or with a remainder, is behind.
//
// Invariant: no node is given rows while any is behind. Each call first catches up, last node first.

// pacer finds how many rows a step can take and still be brief. The zero value takes whole batches.
type pacer struct {
	rows, most int
	// unit is how long one row takes alone. Part of that may be a cost that many rows would share.
	unit time.Duration
}

func newPacer(most int, env Environment) pacer {
	if env.Step == 0 {
		return pacer{}
	}
	return pacer{rows: min(1, most), most: most}
}

func (p *pacer) isLimited() bool { return p.most > 0 }

func (p *pacer) quota() int { return cmp.Or(p.rows, op.BatchRows) }

func (p *pacer) took(rows int, spent, step time.Duration) {
	if !p.isLimited() || rows == 0 {
		return
	}
	if p.rows == 1 {
		p.unit = max(spent, p.unit-p.unit/8)
	}
	const mostShared = 500 * time.Millisecond
	switch brief := max(step, p.unit+min(p.unit, mostShared)); {
	case spent > 2*brief:
		p.rows = max(1, int(time.Duration(rows)*brief/spent))
	case spent <= brief && rows == p.rows:
		p.rows = min(2*p.rows, p.most)
	}
}

// begin starts a call that may run nodes.
func (p *Partition) begin(ctx context.Context) {
	p.ctx, p.hasWorked, p.yielded, p.expanded = ctx, false, false, 0
	if p.env.Step > 0 {
		p.deadline = time.Now().Add(p.env.Step)
	}
}

// mustYield reports that the call has used its time. Every call gets some work done.
func (p *Partition) mustYield() bool {
	p.yielded = p.yielded || p.hasWorked && p.env.Step > 0 && !time.Now().Before(p.deadline)
	return p.yielded
}

// Yielded reports that the last call stopped for want of time.
func (p *Partition) Yielded() bool { return p.yielded }

// maxStepOutput bounds the rows that a multiplier gives in a step, unless they are all for one row.
const maxStepOutput = 1 << 17

// step lets do take some rows, and learns from how long that was.
func (p *Partition) step(pace *pacer, do func(most int) (rows int, err error)) error {
	var started time.Time
	if pace.isLimited() {
		started = time.Now()
	}
	most := pace.quota()
	for _, m := range p.multipliers {
		most = min(most, max(1, maxStepOutput/m.FanOut()))
	}
	rows, err := do(most)
	p.hasWorked = true
	if pace.isLimited() {
		pace.took(rows, time.Since(started), p.env.Step)
	}
	return err
}

func (s *instance) Step(do func(most int) (rows int, err error)) error {
	return s.partition.step(&s.pace, do)
}

func (s *instance) MustYield() bool { return s.partition.mustYield() }

func (s *instance) IsPaced() bool { return s.pace.isLimited() }

// IsBehind reports that some node has yet to do all that is due.
func (p *Partition) IsBehind() bool {
	return p.refilled != nil || slices.ContainsFunc(p.instances, (*instance).isBehind)
}

func (s *instance) isBehind() bool {
	return s.goal > s.fired || s.ticking || s.settling || s.spreading || s.remainder.isLeft()
}

// CatchUp goes on with that.
func (p *Partition) CatchUp(ctx context.Context) (err error) {
	defer fatal.Recover(&err)
	p.begin(ctx)
	_, err = p.catchUp()
	return err
}

// catchUp reports whether nodes may be given rows.
func (p *Partition) catchUp() (level bool, err error) {
	if !p.IsBehind() {
		return true, nil
	}
	for _, s := range slices.Backward(p.instances) {
		if s.refill != nil {
			if err := s.sendRefill(); err != nil || s.refill != nil {
				return false, err
			}
		}
		if err := s.fireUpTo(s.goal); err != nil || s.goal > s.fired {
			return false, err
		}
		if s.remainder.isLeft() {
			if err := s.resume(); err != nil || s.remainder.isLeft() {
				return false, err
			}
		}
		if s.settling {
			if err := s.settleInSteps(); err != nil || s.settling {
				return false, err
			}
		}
		if s.spreading {
			if err := s.spread(); err != nil || s.spreading {
				return false, err
			}
		}
		if s.ticking {
			if err := s.tick(); err != nil || s.ticking {
				return false, err
			}
		}
	}
	err = p.advance()
	return err == nil && !p.IsBehind(), err
}

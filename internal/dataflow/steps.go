package dataflow

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/scope"
)

// A partition works in steps, and hands control back once Environment.Step has passed, so
// that commits and handovers never wait long. A node that is stopped while it fires, or with a remainder, is behind.
//
// Invariant: no node is given rows while any is behind. Each call first catches up, last node first.

// The most rows that one step may give to a user's code. A function that turns slow costs that many calls before it is noticed.
const (
	functionStepRows = 64
	// lookupStepRows is for a function with an external table, which is read once in each step.
	lookupStepRows = 512
)

// traceUsersCode limits the steps of the nodes whose rows reach a user's code without crossing a repartition.
func traceUsersCode(plan *Plan) {
	for _, n := range slices.Backward(plan.nodes) {
		switch step := n.Step.(type) {
		case *Custom:
			n.stepRows = cmp.Or(n.stepRows, batchRows)
		case *Function:
			n.limitSteps(step.stepRows())
		case *Predicate:
			n.limitSteps(step.stepRows())
		case *Repartition:
			continue
		}
		for _, input := range n.inputs {
			input.limitSteps(n.stepRows)
		}
	}
}

func (f *Function) stepRows() int {
	rows := functionStepRows
	if f.hasExternalState() {
		rows = lookupStepRows
	}
	return min(batchRows, max(rows, 4*f.Concurrency))
}

func (f *Function) hasExternalState() bool {
	return slices.ContainsFunc(f.States, func(d *scope.Declaration) bool { return d.External != nil })
}

// limitSteps keeps the larger of two limits on functions, since that one's node needs it.
func (n *node) limitSteps(rows int) {
	if n.stepRows == batchRows && rows > 0 && rows < batchRows || n.stepRows == 0 || rows > n.stepRows && rows < batchRows {
		n.stepRows = rows
	}
}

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

func (p *pacer) quota() int { return cmp.Or(p.rows, batchRows) }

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
	p.ctx, p.hasWorked, p.yielded = ctx, false, false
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

// multiplier is an operator that may give up to fanOut rows for the next that it takes, and cannot stop among them.
type multiplier interface{ fanOut() int }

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
		most = min(most, max(1, maxStepOutput/m.fanOut()))
	}
	rows, err := do(most)
	if p.hasWorked = true; pace.isLimited() {
		pace.took(rows, time.Since(started), p.env.Step)
	}
	return err
}

// inSteps calls do until it is done, or the partition must yield.
func (s *site) inSteps(do func(most int) (rows int, done bool, err error)) (done bool, err error) {
	for !done && err == nil && !s.partition.mustYield() {
		err = s.partition.step(&s.pace, func(most int) (rows int, err error) {
			rows, done, err = do(most)
			return rows, err
		})
	}
	return done && err == nil, err
}

// workThrough takes ids from the front of a queue, and reports whether it has emptied it.
func (s *site) workThrough(queue *[]int32, do func(ids []int32) error) (done bool, err error) {
	whole := *queue
	if len(whole) == 0 {
		return true, nil
	}
	done, err = s.inSteps(func(most int) (int, bool, error) {
		ids := (*queue)[:min(most, len(*queue))]
		*queue = (*queue)[len(ids):]
		return len(ids), len(*queue) == 0, do(ids)
	})
	if done {
		*queue = whole[:0]
	}
	return done, err
}

// IsBehind reports that some node has yet to do all that is due.
func (p *Partition) IsBehind() bool { return slices.ContainsFunc(p.sites, (*site).isBehind) }

func (s *site) isBehind() bool { return s.goal > s.fired || s.ticking || s.remainder.isLeft() }

// CatchUp goes on with that.
func (p *Partition) CatchUp(ctx context.Context) (err error) {
	defer recoverInto(&err)
	p.begin(ctx)
	_, err = p.catchUp()
	return err
}

// catchUp reports whether nodes may be given rows.
func (p *Partition) catchUp() (level bool, err error) {
	if !p.IsBehind() {
		return true, nil
	}
	for _, s := range slices.Backward(p.sites) {
		if err := s.fireUpTo(s.goal); err != nil || s.goal > s.fired {
			return false, err
		}
		if s.remainder.isLeft() {
			if err := s.resume(); err != nil || s.remainder.isLeft() {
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

package exec

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// One row can give more than a commit holds. A node that makes such rows stops among them, and the rest
// of its input waits in the clock. Its watermark stands still, and no epoch is taken, until that is done.

// maxCallExpansion bounds what all nodes make in one call, since one may be given many batches by another, or by a commit.
const maxCallExpansion = 4 * op.MaxExpandedBytes

type remainder struct {
	progress.Remainder
	// first is the first batch, once it has been decoded.
	first *op.Batch
}

func (r *remainder) isLeft() bool { return len(r.Batches) > 0 }

// add puts a batch last. Clocks share the slices, so it writes to neither.
func (r *remainder) add(input int, batch []byte) {
	if input > 0 || len(r.Inputs) > 0 {
		r.Inputs = slices.Concat(r.Inputs, make([]int, len(r.Batches)-len(r.Inputs)), []int{input})
	}
	r.Batches = append(slices.Clip(r.Batches), batch)
}

func (r *remainder) dropFirst() {
	r.Batches, r.Cursor, r.first = r.Batches[1:], op.Cursor{}, nil
	if len(r.Inputs) > 0 {
		r.Inputs = r.Inputs[1:]
	}
	if len(r.Inputs) > 0 {
		r.Input = r.Inputs[0]
	}
}

func (s *instance) ExpandAll(in *op.Batch) error { return s.ExpandInput(0, in) }

func (s *instance) ExpandInput(input int, in *op.Batch) error {
	p, at := s.partition, op.Cursor{Input: input}
	for size := 0; at.Row < in.Rows; {
		isEnough := size >= op.MaxExpandedBytes || p.expanded >= maxCallExpansion || size > 0 && s.pace.isLimited() && p.mustYield()
		if s.remainder.isLeft() || isEnough && p.env.KeepsClock && p.env.Step > 0 {
			return s.leave(in, at)
		}
		err := p.step(&s.pace, func(most int) (int, error) {
			count, bytes, err := s.expander.Expand(in, &at, most)
			size, p.expanded = size+1+bytes, p.expanded+bytes
			return count, err
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// leave adds the rows from a cursor on to the remainder.
func (s *instance) leave(in *op.Batch, at op.Cursor) error {
	rest := op.NewBatch(in.Schema)
	rest.AppendRange(in, at.Row, in.Rows)
	rest.Places = s.partition.origins.AppendPlaces(nil, in, nil)[at.Row:]
	batch, err := exchange.NewCodec().Encode(rest)
	if err != nil {
		return fmt.Errorf("node %q, keeping rows for the next commit: %w", s.Name, err)
	}
	if !s.remainder.isLeft() {
		at.Row = 0
		s.remainder.Remainder = progress.Remainder{Layout: s.RemainderLayout(), Cursor: at}
	}
	s.remainder.add(at.Input, batch)
	s.partition.yielded = true
	return nil
}

// resume goes on with the remainder for as long as there is time.
func (s *instance) resume() error {
	r, isFetched := &s.remainder, false
	s.partition.env.Stopwatch.charge(&s.cost.Working)
	_, err := s.context().InSteps(func(most int) (int, bool, error) {
		if r.first == nil {
			batch, err := exchange.NewCodec().Decode(r.Batches[0])
			if err != nil {
				return 0, false, fmt.Errorf("node %q, reading the rows that it had left: %w", s.Name, err)
			}
			r.first = &op.Batch{Batch: *batch, Places: exchange.AppendPlacesIn(nil, batch, 0, batch.Rows)}
			r.first.Deleted = exchange.AppendDeletedIn(nil, batch, 0, batch.Rows)
		}
		// The keys' state may have left memory since the rows came.
		if !isFetched && s.pager.HasSpilled() {
			if err := s.fetch(r.first); err != nil {
				return 0, false, err
			}
		}
		isFetched = true
		count, _, err := s.expander.Expand(r.first, &r.Cursor, most)
		if r.Row == r.first.Rows {
			r.dropFirst()
			isFetched = false
		}
		return count, !r.isLeft(), err
	})
	return err
}

func (s *instance) loadRemainder(stored progress.Remainder) {
	if s.expander == nil {
		return
	}
	s.remainder = remainder{Remainder: stored}
	if s.remainder.isLeft() {
		s.mark = exchange.Unheard.Mark
	}
}

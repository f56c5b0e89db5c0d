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

type remainder struct {
	progress.Remainder
	// first is the first batch, once it has been decoded.
	first *op.Batch
}

func (r *remainder) isLeft() bool { return len(r.Batches) > 0 }

func (s *instance) ExpandAll(in *op.Batch) error {
	p := s.partition
	var at op.Cursor
	for size := 0; at.Row < in.Rows; {
		isEnough := size >= op.MaxExpandedBytes || size > 0 && s.pace.isLimited() && p.mustYield()
		if s.remainder.isLeft() || isEnough && p.env.KeepsClock && p.env.Step > 0 {
			return s.leave(in, at)
		}
		err := p.step(&s.pace, func(most int) (int, error) {
			count, bytes, err := s.expander.Expand(in, &at, most)
			size += 1 + bytes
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
		s.remainder.Remainder = progress.Remainder{Layout: s.RemainderLayout(), Cursor: op.Cursor{Given: at.Given}}
	}
	s.remainder.Batches = append(slices.Clip(s.remainder.Batches), batch)
	s.partition.yielded = true
	return nil
}

// resume goes on with the remainder for as long as there is time.
func (s *instance) resume() error {
	r := &s.remainder
	s.partition.env.Stopwatch.charge(&s.cost.Working)
	_, err := s.context().InSteps(func(most int) (int, bool, error) {
		if r.first == nil {
			batch, err := exchange.NewCodec().Decode(r.Batches[0])
			if err != nil {
				return 0, false, fmt.Errorf("node %q, reading the rows that it had left: %w", s.Name, err)
			}
			r.first = &op.Batch{Batch: *batch, Places: exchange.AppendPlacesIn(nil, batch, 0, batch.Rows)}
		}
		count, _, err := s.expander.Expand(r.first, &r.Cursor, most)
		if r.Row == r.first.Rows {
			r.Batches, r.Cursor, r.first = r.Batches[1:], op.Cursor{}, nil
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

package dataflow

import (
	"fmt"
	"maps"
	"slices"
)

// One row can give more than a commit holds. A node that makes such rows stops among them, and the rest
// of its input waits in the clock. Its watermark stands still, and no epoch is taken, until that is done.

// expander is an operator that can stop anywhere in what a batch gives.
type expander interface {
	// expand emits up to most rows from a cursor on, moves the cursor past them, and returns their count and size.
	expand(in *rows, at *Cursor, most int) (count, bytes int, err error)
}

// Cursor is a row of a batch, and how many rows it has given.
type Cursor struct {
	Row   int `json:"row,omitempty"`
	Given int `json:"given,omitempty"`
}

// Remainder is the input that an expander has yet to finish.
type Remainder struct {
	Layout string `json:"layout"`
	// Batches are spelt as in a repartition, and Cursor is in the first. Clocks share them.
	Batches [][]byte `json:"batches"`
	Cursor
}

type remainder struct {
	Remainder
	// first is the first batch, once it has been decoded.
	first *rows
}

func (r *remainder) isLeft() bool { return len(r.Batches) > 0 }

// maxExpandedBytes is how much one batch may give before the rest waits for the next step.
const maxExpandedBytes = 8 << 20

// expandAll is an expander's push.
func (s *site) expandAll(in *rows) error {
	p := s.partition
	var at Cursor
	for size := 0; at.Row < in.Rows; {
		isEnough := size >= maxExpandedBytes || size > 0 && s.pace.isLimited() && p.mustYield()
		if s.remainder.isLeft() || isEnough && p.env.KeepsClock && p.env.Step > 0 {
			return s.leave(in, at)
		}
		err := p.step(&s.pace, func(most int) (int, error) {
			count, bytes, err := s.operator.(expander).expand(in, &at, most)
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
func (s *site) leave(in *rows, at Cursor) error {
	rest := newRows(in.Schema)
	rest.appendRange(in, at.Row, in.Rows)
	rest.places = s.partition.appendPlaces(nil, in, nil)[at.Row:]
	batch, err := newRowsCodec().encode(rest)
	if err != nil {
		return fmt.Errorf("node %q, keeping rows for the next commit: %w", s.Name, err)
	}
	if !s.remainder.isLeft() {
		s.remainder.Remainder = Remainder{Layout: s.remainderLayout(), Cursor: Cursor{Given: at.Given}}
	}
	s.remainder.Batches = append(slices.Clip(s.remainder.Batches), batch)
	s.partition.yielded = true
	return nil
}

// resume goes on with the remainder for as long as there is time.
func (s *site) resume() error {
	r := &s.remainder
	s.partition.env.Stopwatch.charge(&s.cost.Working)
	_, err := s.inSteps(func(most int) (int, bool, error) {
		if r.first == nil {
			batch, err := newRowsCodec().decode(r.Batches[0])
			if err != nil {
				return 0, false, fmt.Errorf("node %q, reading the rows that it had left: %w", s.Name, err)
			}
			r.first = &rows{Batch: *batch, places: appendPlacesIn(nil, batch, 0, batch.Rows)}
		}
		count, _, err := s.operator.(expander).expand(r.first, &r.Cursor, most)
		if r.Row == r.first.Rows {
			r.Batches, r.Cursor, r.first = r.Batches[1:], Cursor{}, nil
		}
		return count, !r.isLeft(), err
	})
	return err
}

func (s *site) loadRemainder(stored Remainder) {
	if _, ok := s.operator.(expander); !ok {
		return
	}
	s.remainder = remainder{Remainder: stored}
	if s.remainder.isLeft() {
		s.mark = unheard.mark
	}
}

// remainderLayout spells what a remainder's rows hold, and what is made of them.
func (n *node) remainderLayout() string {
	if u, ok := n.Step.(*Unnest); ok {
		return fmt.Sprintf("%s of (%s)", u.Column, heldSchema(n.inputs[0].carried))
	}
	return ""
}

// checkRemainders refuses to remove or change a node that has rows left.
func (p *Plan) checkRemainders(clock Clock) (refusals []error) {
	for _, name := range slices.Sorted(maps.Keys(clock.Remainders)) {
		if !slices.ContainsFunc(p.nodes, func(n *node) bool { return n.Name == name && n.remainderLayout() == clock.Remainders[name].Layout }) {
			refusals = append(refusals, fmt.Errorf("node %q stopped in the middle of a record, and this topology removes it or changes its columns: "+
				"stop the job, run `cut` with the old topology to finish the record, and then start this one", name))
		}
	}
	return refusals
}

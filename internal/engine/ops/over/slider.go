package over

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/accumulator"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// slider keeps an aggregate of one frame of each key. Moving to the next row's costs only the rows that come and go.
//
// Invariant: a key's accumulator has the rows from the position starts up to ends, and any dropped ones that it was told to keep.
type slider struct {
	accumulator.Accumulator
	state        []*keyed.Cells
	starts, ends *keyed.Cells
	// argument is nil for a count of rows, whose operand is then the weights.
	argument  *keyed.Cells
	operands  []*columnar.Column
	ids, keys []int32
	// result is that of the key evaluated, until its accumulator changes. Peers often share one, which takes long to round.
	result    *columnar.Column
	evaluated int32
}

// newSlider takes a store whose cells start with the accumulator's, and go on with its own.
func newSlider(c *evaluator, store accumulator.Store) *slider {
	own, weights := store.Cells[len(c.state):], columnar.NewColumn(op.Int64Type)
	store.Cells = store.Cells[:len(c.state)]
	s := &slider{Accumulator: accumulator.New(c.folded, store), state: store.Cells, starts: own[0], ends: own[1], argument: c.argument}
	s.result, s.evaluated = columnar.NewColumn(c.result), keyed.Missing
	if s.operands = []*columnar.Column{weights, weights}; c.argument != nil {
		s.operands[0] = columnar.NewColumn(c.folded.Argument)
	}
	return s
}

func (s *slider) frameOf(key int32) (start, end int) {
	return int(s.starts.Ints[key]), int(s.ends.Ints[key])
}

func (s *slider) setFrame(key int32, start, end int) {
	setCount(s.starts, key, start)
	setCount(s.ends, key, end)
}

func (s *slider) empty(key int32) {
	s.keys, s.evaluated = append(s.keys[:0], key), keyed.Missing
	s.Remove(s.keys)
	for _, cells := range s.state {
		cells.SetNull(key)
	}
	s.setFrame(key, 0, 0)
}

// slide starts afresh where that is less work, which it never is for a frame that only grows.
func (s *slider) slide(p *partition, start, end int) {
	from, to := s.frameOf(p.key)
	if max(start-from, from-start)+max(end-to, to-end) > end-start {
		s.empty(p.key)
		from, to = start, start
	}
	s.weigh(p, start, from, 1)
	s.weigh(p, to, end, 1)
	s.weigh(p, from, start, -1)
	s.weigh(p, end, to, -1)
	s.setFrame(p.key, start, end)
}

// weigh adds the rows from one position up to another, or takes them away.
func (s *slider) weigh(p *partition, from, to int, weight int64) {
	for ; from < to; from += op.BatchRows {
		s.ids = p.appendRows(s.ids[:0], from, min(to, from+op.BatchRows))
		s.keys, s.evaluated = s.keys[:0], keyed.Missing
		weights := s.operands[1]
		weights.Ints = weights.Ints[:0]
		for range s.ids {
			s.keys, weights.Ints = append(s.keys, p.key), append(weights.Ints, weight)
		}
		if s.argument != nil {
			s.operands[0].Truncate(0)
			s.argument.Gather(s.operands[0], s.ids)
		}
		s.Update(s.keys, s.operands)
	}
}

func (s *slider) evaluate(into *columnar.Column, key int32) {
	if s.evaluated != key {
		s.keys, s.evaluated = append(s.keys[:0], key), key
		s.result.Truncate(0)
		s.Evaluate(s.result, s.keys)
	}
	into.AppendRange(s.result, 0, 1)
}

// follow keeps the sliders' invariant for a row that has just been placed (1), or is about to be unplaced (-1).
func (ps *partitions) follow(id int32, weight int) {
	p := ps.of(ps.keyOf[id])
	if !slices.ContainsFunc(ps.sliders, func(s *slider) bool { return s.ends.Valid[p.key] }) {
		return
	}
	row := int(ps.placed.Rank(id))
	for _, s := range ps.sliders {
		s.follow(&p, row, weight)
	}
}

func (s *slider) follow(p *partition, row, weight int) {
	switch start, end := s.frameOf(p.key); {
	case row < start:
		s.setFrame(p.key, start+weight, end+weight)
	case row < end:
		s.weigh(p, row, row+1, int64(weight))
		s.setFrame(p.key, start, end+weight)
	}
}

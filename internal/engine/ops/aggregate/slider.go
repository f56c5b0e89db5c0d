package aggregate

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// slider combines panes into successive hopping windows at a cost per window
// that does not grow with their overlap. It is a queue made of two stacks.
//
// The front holds the total of the older panes. It was built newest first, and
// what each pane replaced was kept, so the oldest can be taken off by undoing
// it. The back holds the total of the panes that have entered since. When one
// of those must leave, all move to the front. None of this is stored.
type slider struct {
	// node is nil for a slider whose windows are only being looked at.
	node               *op.Context
	panes              *groups
	front, back, total *groups
	undo               []undo
	// end is the last window's end, and backLeaves the earliest last end among the back's panes.
	end, backLeaves int64

	fromPane, partial *op.Batch
	withoutSpan       *op.Projection
	ids               []int32
}

// undo takes some of one pane's groups off the front.
type undo struct {
	last int64
	// keys are those that it changed, and before their earlier state, if they had any.
	keys, before *op.Batch
}

func newSlider(a *Aggregate, at *op.Context, panes *groups) *slider {
	scratch := func() *groups { return newGroups(a.measures, a.key, nil, keyed.New) }
	s := &slider{node: at, panes: panes, front: scratch(), back: scratch(), total: scratch(), end: eventtime.Never, backLeaves: eventtime.Never}
	s.fromPane, s.partial = op.NewBatch(partialSchema(panes.key, a.measures)), op.NewBatch(partialSchema(a.key, a.measures))
	s.withoutSpan = op.NewProjection(s.fromPane.Schema, s.partial.Schema)
	return s
}

// window returns the groups of the next window, given its panes in order of their last ends.
func (s *slider) window(active []*pane, end int64) (*groups, error) {
	move := s.slide
	if s.backLeaves < end {
		move = s.rebuild
	}
	if err := move(active, end); err != nil {
		return nil, err
	}
	s.end = end
	s.total.reset()
	for _, part := range []*groups{s.front, s.back} {
		for ids := range part.table.All(op.BatchRows) {
			if err := s.combine(s.total, part.export(s.partial, ids)); err != nil {
				return nil, err
			}
		}
	}
	return s.total, nil
}

func (s *slider) slide(active []*pane, end int64) error {
	for top := len(s.undo) - 1; top >= 0 && s.undo[top].last < end; top-- {
		u := s.undo[top]
		s.undo[top], s.undo = undo{}, s.undo[:top]
		s.front.remove(s.find(u.keys)...)
		s.front.settle()
		if err := s.combine(s.front, u.before); err != nil {
			return err
		}
	}
	for _, pane := range active {
		if pane.first <= s.end {
			continue
		}
		s.backLeaves = min(s.backLeaves, pane.last)
		for ids := range slices.Chunk(pane.ids, op.BatchRows) {
			if err := s.combine(s.back, s.withoutSpan.Of(s.panes.export(s.fromPane, ids))); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *slider) rebuild(active []*pane, _ int64) error {
	s.front.reset()
	s.back.reset()
	s.undo, s.backLeaves = nil, eventtime.Forever
	for _, pane := range slices.Backward(active) {
		for ids := range slices.Chunk(pane.ids, op.BatchRows) {
			partial := s.withoutSpan.Of(s.panes.export(s.fromPane, ids))
			u := undo{last: pane.last, keys: op.NewBatch(s.front.key), before: op.NewBatch(s.partial.Schema)}
			for i, column := range u.keys.Columns {
				column.AppendRange(partial.Columns[i], 0, partial.Rows)
			}
			u.keys.Rows = partial.Rows
			s.front.export(u.before, s.find(u.keys))
			s.undo = append(s.undo, u)
			if err := s.combine(s.front, partial); err != nil {
				return err
			}
		}
	}
	return nil
}

// find returns the front's groups for those of the keys that it has.
func (s *slider) find(keys *op.Batch) []int32 {
	s.ids = op.Resize(s.ids, keys.Rows)
	s.front.table.Find(keys.Columns, s.ids)
	return slices.DeleteFunc(s.ids, func(id int32) bool { return id == keyed.Missing })
}

func (s *slider) combine(into *groups, partial *op.Batch) error {
	failed := into.fold(partial, into.intern(partial), true)
	if s.node == nil {
		return nil // the overflow is reported when the window closes
	}
	return s.node.Reject(partial, failed)
}

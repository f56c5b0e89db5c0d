// Package window places rows in windows, for the built-in aggregate and users' functions alike.
package window

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Assigner works out which windows each row is in. A row that is late for some
// of its windows is in only the rest, so rows of one pane can have different spans.
type Assigner struct {
	*op.Window
	node    *op.Context
	late    op.LateCheck
	columns []*columnar.Column
	// paneStart and paneEnd are around the last row.
	paneStart, paneEnd int64
}

// NewAssigner is for one node in one partition.
func NewAssigner(w *op.Window, node *op.Context) *Assigner {
	return &Assigner{Window: w, node: node, columns: columnar.NewBatch(op.SpanSchema).Columns}
}

// Admit sets aside the rows whose windows have all closed, and returns the rest with their spans.
// In sessions a row's span is the bounds of a session of that row alone.
func (s *Assigner) Admit(in *op.Batch) (onTime *op.Batch, spans []*columnar.Column, err error) {
	passed := s.node.Passed()
	if s.Session > 0 {
		if !s.ProcessingTime {
			if in, err = s.late.Admit(s.node, in, in.Column(op.TimeColumn).Ints, passed); err != nil {
				return nil, nil, err
			}
		}
		return in, s.sessions(in), nil
	}
	passed = s.Expired(passed)
	spans = s.Spans(in, passed)
	if onTime, err = s.late.Admit(s.node, in, spans[1].Ints, eventtime.Plus(passed, 1)); err != nil || onTime == in {
		return onTime, spans, err
	}
	return onTime, s.Spans(onTime, passed), nil
}

func (s *Assigner) resize(count int) (firsts, lasts []int64) {
	for _, column := range s.columns {
		column.Ints = op.Resize(column.Ints, count)
	}
	return s.columns[0].Ints, s.columns[1].Ints
}

func (s *Assigner) sessions(in *op.Batch) []*columnar.Column {
	starts, ends := s.resize(in.Rows)
	t, times := max(s.node.Now(), s.node.Fired()), in.Column(op.TimeColumn)
	for row := range starts {
		if !s.ProcessingTime {
			t = times.Ints[row]
		}
		starts[row], ends[row] = t, t+int64(s.Session)
	}
	return s.columns
}

// Spans returns the span columns, or none without a window. No span starts at or before fired, so one that ends there comes out empty.
func (s *Assigner) Spans(in *op.Batch, fired int64) []*columnar.Column {
	w := s.Window
	if w == nil {
		return nil
	}
	firsts, lasts := s.resize(in.Rows)
	times, watermarks, now := in.Column(op.TimeColumn), in.Column(op.WatermarkColumn), s.node.Now()
	if given := in.Column(op.SpanSchema[0].Name); given != nil {
		copy(lasts, in.Column(op.SpanSchema[1].Name).Ints)
		for row, first := range given.Ints {
			firsts[row] = s.NextEnd(first, fired)
		}
		return s.columns
	}
	if w.Amend > 0 {
		watermarks = nil // a row behind its own is still in its one window
	}
	// Neighbouring rows mostly share a span, which saves two divisions.
	paneStart, paneEnd, overhang := s.paneStart, s.paneEnd, w.Overhang()
	first, step := eventtime.Never, w.Step()
	for row := range in.Rows {
		t, passed := max(now, fired), fired
		if !w.ProcessingTime {
			t = times.Ints[row]
			if watermarks != nil {
				passed = max(passed, watermarks.Ints[row])
			}
		}
		if t < paneStart || t >= paneEnd {
			paneStart, paneEnd = w.Pane(t)
		}
		if passed = max(passed, t); overhang == 0 && passed < paneEnd {
			firsts[row], lasts[row] = paneEnd, paneEnd
			continue
		}
		if overhang == 0 || passed >= first || passed < first-step {
			first = w.EndAfter(passed)
		}
		firsts[row], lasts[row] = first, paneEnd+overhang
	}
	s.paneStart, s.paneEnd = paneStart, paneEnd
	return s.columns
}

// NextEnd returns the first end after a time of a window that a pane is in, given the first of all.
func (s *Assigner) NextEnd(first, after int64) int64 {
	if first > after {
		return first
	}
	return s.EndAfter(after)
}

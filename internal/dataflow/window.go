package dataflow

import (
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// Window divides time: into windows of Size that start at each multiple of
// Every since 1970, or into sessions that a gap of Session ends.
type Window struct {
	// Every defaults to Size.
	Size, Every, Session time.Duration
	ProcessingTime       bool
	// Updates also emits open windows at each commit that changes them.
	Updates bool
}

const (
	longestSpan = 3660 * 24 * time.Hour
	maxOverlap  = 100_000
)

var (
	boundsSchema = columnar.Schema{{Name: "window_start", Type: timestampType}, {Name: "window_end", Type: timestampType}}
	// spanSchema holds the ends of the first and the last window that a group's rows are in.
	spanSchema = columnar.Schema{{Name: "__first", Type: timestampType}, {Name: "__last", Type: timestampType}}
)

func (w *Window) check(in edge, report reporter) {
	switch {
	case w.Size < 0 || w.Every < 0 || w.Session < 0 || (w.Size > 0) == (w.Session > 0) || w.Every > 0 && w.Size == 0:
		report.errorf("a window is one of {tumble: 1h}, {size: 1h, every: 15m} and {session: 30m}, with times above zero")
	case w.Size > longestSpan || w.Session > longestSpan:
		report.errorf("a window can be ten years long at most: to count for ever, remove it")
	case w.Every > w.Size:
		report.errorf("windows of %v every %v would leave gaps, and rows in no window: make every no longer than size", w.Size, w.Every)
	case w.Every > 0 && w.Size/w.Every > maxOverlap:
		report.errorf("windows of %v every %v put each row in more than %d: make every longer", w.Size, w.Every, maxOverlap)
	}
	if !w.ProcessingTime {
		in.requireEventTime(report)
	}
}

// String spells what stored state depends on.
func (w *Window) String() string {
	text := fmt.Sprintf("%v every %v", w.Size, time.Duration(w.step()))
	if w.Session > 0 {
		text = fmt.Sprintf("sessions with a gap of %v", w.Session)
	}
	if w.ProcessingTime {
		text += " in processing time"
	}
	return text
}

func (w *Window) gate() *gate {
	switch {
	case w.ProcessingTime:
		return nil
	case w.Session > 0:
		return &gate{}
	}
	return &gate{window: w}
}

func (w *Window) hops() bool { return w.step() < int64(w.Size) }

func (w *Window) step() int64 {
	if w.Every == 0 {
		return int64(w.Size)
	}
	return int64(w.Every)
}

func (w *Window) floor(t int64) int64 {
	step := w.step()
	return t - (t%step+step)%step
}

// lastEnd is the end of the last window that holds a time.
func (w *Window) lastEnd(t int64) int64 { return w.floor(t) + int64(w.Size) }

// endAfter is the first end of a window that is after a time.
func (w *Window) endAfter(t int64) int64 {
	step := w.step()
	past := (t%step - int64(w.Size)%step + 2*step) % step
	return t - past + step
}

// spanner works out which windows each row is in. A row that is late for some
// of its windows is in only the rest, so rows of one pane can have different spans.
type spanner struct {
	window  *Window
	columns []*columnar.Column
}

func newSpanner(w *Window) *spanner { return &spanner{w, columnar.NewBatch(spanSchema).Columns} }

// of returns the span columns, or none without a window. No span starts at or
// before fired, so one that ends there comes out empty. Now is for processing time.
func (s *spanner) of(in *rows, fired, now int64) []*columnar.Column {
	w := s.window
	if w == nil {
		return nil
	}
	firsts, lasts := resize(s.columns[0].Ints, in.Rows), resize(s.columns[1].Ints, in.Rows)
	s.columns[0].Ints, s.columns[1].Ints = firsts, lasts
	times, watermarks := in.Column(timeColumn), in.Column(watermarkColumn)
	if given := in.Column(spanSchema[0].Name); given != nil {
		copy(lasts, in.Column(spanSchema[1].Name).Ints)
		for row, first := range given.Ints {
			if firsts[row] = first; first <= fired {
				firsts[row] = w.endAfter(fired)
			}
		}
		return s.columns
	}
	// Neighbouring rows mostly share a span, which saves two divisions.
	paneStart, first, last := forever, never, never
	step := w.step()
	for row := range in.Rows {
		t, passed := max(now, fired), fired
		if !w.ProcessingTime {
			if t = times.Ints[row]; watermarks != nil {
				passed = max(passed, watermarks.Ints[row])
			}
		}
		if t < paneStart || t-step >= paneStart {
			paneStart = w.floor(t)
			last = paneStart + int64(w.Size)
		}
		if passed = max(passed, t); passed >= first || passed < first-step {
			first = w.endAfter(passed)
		}
		firsts[row], lasts[row] = first, last
	}
	return s.columns
}

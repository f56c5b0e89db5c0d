package op

import (
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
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

const maxOverlap = 100_000

var (
	// BoundsSchema are the columns that a window adds to its results.
	BoundsSchema = columnar.Schema{{Name: "window_start", Type: TimestampType}, {Name: "window_end", Type: TimestampType}}
	// SpanSchema holds the ends of the first and the last window that a group's rows are in.
	SpanSchema = columnar.Schema{{Name: "__first", Type: TimestampType}, {Name: "__last", Type: TimestampType}}
)

// Check reports a window that cannot be, or an input that it cannot divide.
func (w *Window) Check(in Edge, report Reporter) {
	switch {
	case w.Size < 0 || w.Every < 0 || w.Session < 0 || (w.Size > 0) == (w.Session > 0) || w.Every > 0 && w.Size == 0:
		report.Errorf("a window is one of {tumble: 1h}, {size: 1h, every: 15m} and {session: 30m}, with times above zero")
	case w.Size > eventtime.LongestSpan || w.Session > eventtime.LongestSpan:
		report.Errorf("a window can be ten years long at most: to count for ever, remove it")
	case w.Every > w.Size:
		report.Errorf("windows of %v every %v would leave gaps, and rows in no window: make every no longer than size", w.Size, w.Every)
	case w.Every > 0 && w.Size/w.Every > maxOverlap:
		report.Errorf("windows of %v every %v put each row in more than %d: make every longer", w.Size, w.Every, maxOverlap)
	}
	if !w.ProcessingTime {
		in.RequireEventTime(report)
	}
}

// Clocks are those of a node that closes such windows. It takes nil.
func (w *Window) Clocks() Clocks {
	switch {
	case w == nil:
		return Clocks{}
	case w.ProcessingTime:
		return Clocks{Processing: true}
	case w.Session > 0:
		return Clocks{Event: &LateRule{}}
	}
	return Clocks{Event: &LateRule{Window: w}}
}

// Hops reports whether windows overlap.
func (w *Window) Hops() bool { return w.Step() < int64(w.Size) }

// Step is the time from one window's start to the next.
func (w *Window) Step() int64 {
	if w.Every == 0 {
		return int64(w.Size)
	}
	return int64(w.Every)
}

// Floor is the last start of a window at or before a time.
func (w *Window) Floor(t int64) int64 {
	step := w.Step()
	return t - (t%step+step)%step
}

// LastEnd is the end of the last window that holds a time.
func (w *Window) LastEnd(t int64) int64 { return w.Floor(t) + int64(w.Size) }

// EndAfter is the first end of a window that is after a time.
func (w *Window) EndAfter(t int64) int64 {
	step := w.Step()
	past := (t%step - int64(w.Size)%step + 2*step) % step
	return t - past + step
}

// EndsBetween reports whether anything can close after one time, up to another. It takes nil.
func (w *Window) EndsBetween(after, upTo int64) bool {
	return after < upTo && (w == nil || w.Session > 0 || after == eventtime.Never || w.EndAfter(after) <= upTo)
}

package op

import (
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/calendar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// Window divides time: into windows of Size that start at each multiple of Every
// since 1970, into units of the calendar, or into sessions that a gap of Session ends.
type Window struct {
	// Every defaults to Size.
	Size, Every, Session time.Duration
	Calendar             calendar.Unit
	// Timezone names the zone on whose clocks the bounds are counted, and Offset moves them on those.
	Timezone       string
	Offset         time.Duration
	ProcessingTime bool
	// Updates also emits open windows at each commit that changes them.
	Updates bool
	// Amend is how long after its end a window still takes rows.
	Amend time.Duration

	// grid is set by Check, if the windows go by a calendar or a zone.
	grid *calendar.Grid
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
	case w.Calendar != "" && (w.Calendar.Shortest() == 0 || w.Size != 0 || w.Every != 0 || w.Session != 0):
		report.Errorf("a calendar window is a week, a month, a quarter or a year, and has no size, every or session")
	case w.Size < 0 || w.Every < 0 || w.Session < 0 || (w.Size > 0 || w.Calendar != "") == (w.Session > 0) || w.Every > 0 && w.Size == 0:
		report.Errorf("a window is one of {tumble: 1h}, {size: 1h, every: 15m} and {session: 30m}, with times above zero")
	case w.Size > eventtime.LongestSpan || w.Session > eventtime.LongestSpan:
		report.Errorf("a window can be ten years long at most: to count for ever, remove it")
	case w.Every > w.Size:
		report.Errorf("windows of %v every %v would leave gaps, and rows in no window: make every no longer than size", w.Size, w.Every)
	case w.Every > 0 && w.Size/w.Every > maxOverlap:
		report.Errorf("windows of %v every %v put each row in more than %d: make every longer", w.Size, w.Every, maxOverlap)
	default:
		w.checkAlignment(report)
		w.checkAmend(report)
	}
	if !w.ProcessingTime {
		in.RequireEventTime(report)
	}
}

func (w *Window) checkAlignment(report Reporter) {
	zone, err := calendar.LoadZone(w.Timezone)
	step := max(time.Duration(w.Step()), w.Calendar.Shortest())
	switch {
	case w.Session > 0 && (w.Timezone != "" || w.Offset != 0):
		report.Errorf("a session starts with its first row, whatever the clocks show: remove timezone and offset")
	case err != nil:
		report.At("timezone").Errorf("%v", err)
	case w.Hops() && w.IsZoned():
		report.At("timezone").Errorf("hopping windows have one length, so they cannot follow a zone's clocks: use tumble, or move them by a fixed offset")
	case w.Offset != 0 && w.Offset.Abs() >= step:
		report.At("offset").Errorf("an offset of %v moves these windows by a whole one or more: keep it under %v", w.Offset, step)
	case w.grid == nil && (w.IsZoned() || w.Calendar != ""):
		w.grid = &calendar.Grid{Zone: zone, Unit: w.Calendar, Size: w.Size, Offset: w.Offset}
	}
}

func (w *Window) checkAmend(report Reporter) {
	switch {
	case w.Amend == 0:
	case w.Amend < 0 || w.Amend > eventtime.LongestSpan:
		report.At("amend").Errorf("amend takes a time above zero, and ten years at most")
	case w.ProcessingTime:
		report.At("amend").Errorf("no row is late in processing time: remove amend")
	case w.Session > 0 || w.Hops():
		report.At("amend").Errorf("only tumbling windows can be amended: for these, raise the source's lateness, and see them early with emit: updates")
	}
}

// IsZoned reports whether it goes by other clocks than UTC's.
func (w *Window) IsZoned() bool { return w.Timezone != "" && w.Timezone != "UTC" }

// ZoneRules is a digest of the rules that a window which IsZoned is cut by.
func (w *Window) ZoneRules() string {
	if w.grid == nil {
		return "" // Check has refused it
	}
	return calendar.Rules(w.grid.Zone)
}

// Revises reports whether a window may be emitted more than once, which makes the results a table.
func (w *Window) Revises() bool { return w.Updates || w.Amend > 0 }

// Expiry is the time from which a window with that end takes no row.
func (w *Window) Expiry(end int64) int64 { return eventtime.Plus(end, int64(w.Amend)) }

// Expired is the latest end of a window that takes no row at a time.
func (w *Window) Expired(at int64) int64 { return eventtime.Plus(at, -int64(w.Amend)) }

// ClosedAt is Expired, but moves only once for each window.
func (w *Window) ClosedAt(at int64) int64 {
	if at = w.Expired(at); at != eventtime.Never && w.Session == 0 {
		at, _ = w.Pane(at)
	}
	return at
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

// Step is the time from one window's start to the next, where that is fixed.
func (w *Window) Step() int64 {
	if w.Every == 0 {
		return int64(w.Size)
	}
	return int64(w.Every)
}

// Pane returns the stretch around a time in which no window starts.
func (w *Window) Pane(t int64) (from, to int64) {
	if w.grid != nil {
		start, end := w.grid.Around(time.Unix(0, t))
		return eventtime.Plus(t, int64(start.Sub(time.Unix(0, t)))), eventtime.Plus(t, int64(end.Sub(time.Unix(0, t))))
	}
	step := w.Step()
	from = t - (t%step-int64(w.Offset)+2*step)%step
	return from, from + step
}

// Overhang is how long the last window that holds a pane goes on after it.
func (w *Window) Overhang() int64 { return int64(w.Size) - w.Step() }

// StartOf is the start of the window with that end.
func (w *Window) StartOf(end int64) int64 {
	if w.grid == nil {
		return end - int64(w.Size)
	}
	start, _ := w.Pane(end - 1)
	return start
}

// EndAfter is the first end of a window that is after a time.
func (w *Window) EndAfter(t int64) int64 {
	if w.grid != nil {
		_, end := w.Pane(t)
		return end
	}
	step := w.Step()
	past := (t%step - int64(w.Size)%step - int64(w.Offset) + 3*step) % step
	return t - past + step
}

// EndsBetween reports whether anything can close for good after one time, up to another. It takes nil.
func (w *Window) EndsBetween(after, upTo int64) bool {
	return after < upTo && (w == nil || w.Session > 0 || after == eventtime.Never || w.Expiry(w.EndAfter(w.Expired(after))) <= upTo)
}

// Cutter finds the windows of one time after another, for one goroutine. Neighbouring rows mostly
// share a pane, which saves divisions or the search of a zone's rules.
type Cutter struct {
	*Window
	from, to int64
}

// LastEnd is the end of the last window that holds a time.
func (c *Cutter) LastEnd(t int64) int64 {
	if t < c.from || t >= c.to {
		c.from, c.to = c.Pane(t)
	}
	return c.to + c.Overhang()
}

// FirstEnd is EndAfter.
func (c *Cutter) FirstEnd(t int64) int64 {
	if c.grid == nil {
		return c.EndAfter(t)
	}
	return c.LastEnd(t)
}

// Start is StartOf.
func (c *Cutter) Start(end int64) int64 {
	if c.grid == nil {
		return c.StartOf(end)
	}
	c.LastEnd(end - 1)
	return c.from
}

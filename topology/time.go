package topology

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/calendar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	dedupeop "github.com/varve-stream/varve/internal/engine/ops/dedupe"
)

// EventTime says where a source's rows get their time, and how long to wait for them.
type EventTime struct {
	// Column is a timestamp column. The default is the record's timestamp.
	Column string
	// Lateness is how far behind its partition's newest row a row may be, or [ZeroLateness]. Later rows
	// go to the topic <name>-late. If it is not set it is 10 s, and the error policy applies to them.
	Lateness time.Duration
	// IdleAfter lets the time of a partition that has been silent this long run on with the wall clock.
	// If it is not set, a quiet partition follows the other inputs, and with [NeverIdle] it holds them back.
	IdleAfter time.Duration
	// MaxAhead is how far past its record's timestamp a row's time is believed: an hour by default.
	MaxAhead time.Duration
}

// The settings of [EventTime] that a duration cannot spell.
const (
	// ZeroLateness is a Lateness of zero.
	ZeroLateness = eventtime.ZeroLateness
	// NeverIdle is an IdleAfter of for ever.
	NeverIdle = eventtime.NeverIdle
)

// Window divides time. Set Size or Calendar for tumbling windows, Size and Every
// for hopping ones, or Session.
type Window struct {
	// Size is a window's length, and Every the time between starts, counted from 1970.
	Size, Every time.Duration
	// Calendar stands in place of Size.
	Calendar CalendarUnit
	// Timezone is an IANA name such as Europe/Berlin, on whose clocks tumbling windows are
	// counted: a Size of 24 hours is then a local day. The default is UTC.
	Timezone string
	// Offset moves the windows' bounds on those clocks, as for days that start at 06:00.
	Offset time.Duration
	// Session is the gap that ends a key's session.
	Session time.Duration
	// ProcessingTime goes by the wall clock, in place of event time.
	ProcessingTime bool
	// Updates also emits open windows, at each commit that changes them.
	Updates bool
	// Amend is how long after its end a late row still corrects an aggregate's tumbling window.
	// The results are then a table.
	Amend time.Duration
}

// CalendarUnit is a window that goes by the calendar.
type CalendarUnit string

// The units of [Window]. A week starts on Monday.
const (
	Week    CalendarUnit = "week"
	Month   CalendarUnit = "month"
	Quarter CalendarUnit = "quarter"
	Year    CalendarUnit = "year"
)

func (w Window) forStep() *op.Window {
	return &op.Window{
		Size: w.Size, Every: w.Every, Session: w.Session, Calendar: calendar.Unit(w.Calendar), Timezone: w.Timezone, Offset: w.Offset,
		ProcessingTime: w.ProcessingTime, Updates: w.Updates, Amend: w.Amend,
	}
}

func (w Window) orNil() *op.Window {
	if w == (Window{}) {
		return nil
	}
	return w.forStep()
}

// Dedupe says which rows are duplicates.
type Dedupe struct {
	By []string
	// Within is how long after a kept row its key stays taken. The default is for ever.
	Within time.Duration
}

// Dedupe adds a node that keeps each key's first row in event time. It emits a row once the watermark has passed it.
func (s Stream) Dedupe(name string, dedupe Dedupe) Stream {
	return s.then(name, &dedupeop.Dedupe{By: slices.Clone(dedupe.By), Within: dedupe.Within})
}

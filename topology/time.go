package topology

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	dedupeop "github.com/varve-stream/varve/internal/engine/ops/dedupe"
	joinop "github.com/varve-stream/varve/internal/engine/ops/join"
	"github.com/varve-stream/varve/internal/engine/ops/rank"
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

// Window divides time. Set Size for tumbling windows, Size and Every for hopping
// ones, or Session.
type Window struct {
	// Size is a window's length, and Every the time between starts, counted from 1970 in UTC.
	Size, Every time.Duration
	// Session is the gap that ends a key's session.
	Session time.Duration
	// ProcessingTime goes by the wall clock, in place of event time.
	ProcessingTime bool
	// Updates also emits open windows, at each commit that changes them.
	Updates bool
}

func (w Window) orNil() *op.Window {
	if w == (Window{}) {
		return nil
	}
	return new(op.Window(w))
}

// JoinType says which rows without a match a join keeps.
type JoinType uint8

// The types of join.
const (
	Inner = JoinType(joinop.Inner)
	Left  = JoinType(joinop.Left)
	Full  = JoinType(joinop.Full)
)

// Join says how two streams are joined. A null key matches nothing.
type Join struct {
	By   []string
	Type JoinType
	// Within pairs rows whose times are at most this far apart. Zero pairs only equal times.
	Within time.Duration
	// AsOf, in place of Within, gives each left row the newest right row at or
	// before its time. A tombstone on the right ends that.
	AsOf bool
	// Copartitioned is a promise that both inputs place keys alike. It saves the repartition.
	Copartitioned bool
}

// Join adds a node that emits this stream's columns, then the right one's others.
func (s Stream) Join(name string, right Stream, join Join) Stream {
	if s.builder == nil {
		return s
	}
	step := &joinop.Join{By: slices.Clone(join.By), Type: joinop.Type(join.Type), AsOf: join.AsOf, Copartitioned: join.Copartitioned}
	if !join.AsOf || join.Within != 0 {
		step.Within = &join.Within
	}
	return s.builder.add(name, step, s, right)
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

// Top says which rows rank highest.
type Top struct {
	// N rows are kept for each value of By: those with the largest, or the Smallest, value in the column Of.
	N        int
	Of       string
	Smallest bool
	By       []string
	// Window is zero, for updates by key and rank, or a tumbling window.
	Window Window
}

// Top adds a node that emits the highest ranking rows, with a column rank that starts at 1.
func (s Stream) Top(name string, top Top) Stream {
	return s.then(name, &rank.Top{N: top.N, Of: top.Of, Smallest: top.Smallest, By: slices.Clone(top.By), Window: top.Window.orNil()})
}

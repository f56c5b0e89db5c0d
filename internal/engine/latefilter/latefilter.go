// Package latefilter is the hidden node that sets late rows aside.
package latefilter

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Filter stands before a node that uses event time, and before its repartition.
// It judges each row by its own input partition's watermark, so the same rows
// are late on every run, and their source records are still at hand.
type Filter struct {
	op.LateRule
	// Table says that no row is late, or too far ahead.
	Table bool
	// LateTopic is where late rows go.
	LateTopic string
}

// Kind implements op.Step.
func (*Filter) Kind() op.Kind { return op.Kind{Name: "gate"} }

// Plan implements op.Step.
func (*Filter) Plan(in []op.Edge, _ op.Reporter) op.Props {
	return op.Props{Out: in[0], PassesTombstones: true}
}

// Needs implements op.Step.
func (*Filter) Needs(wanted op.Names) op.Names { return wanted.With(op.TimeColumn, op.WatermarkColumn) }

// Open implements op.Step.
func (g *Filter) Open(at *op.Context) (op.Operator, error) {
	return &operator{Context: at, Filter: *g, cutter: op.Cutter{Window: g.Window}, carry: at.Carry(at.InputSchema())}, nil
}

type operator struct {
	*op.Context
	op.NoFlush
	Filter
	cutter op.Cutter
	carry  *op.Projection
	sieve  op.Selection
	failed []columnar.RowError
}

func (g *operator) Push(_ int, in *op.Batch) error {
	times, watermarks := in.Column(op.TimeColumn), in.Column(op.WatermarkColumn)
	g.failed = g.failed[:0]
	closed := g.Passed() // before a combiner, the time of the node that it feeds
	first := 0
	if len(times.Nulls)+len(watermarks.Nulls) == 0 && g.Resent == nil {
		first = countInTime(times.Ints, watermarks.Ints, max(closed, -eventtime.Farthest))
	}
	for row := first; row < len(times.Ints); row++ {
		t, watermark := times.Ints[row], watermarks.Ints[row]
		var err error
		switch {
		case times.IsNull(row):
			err = g.SetAside(in, row, errors.New("its event time is null"))
		case watermarks.IsNull(row) && !g.Table:
			err = g.tooFarAhead(in, row, t)
		case t > eventtime.Farthest || t < -eventtime.Farthest:
			err = g.SetAside(in, row, fmt.Errorf("its event time %s is out of range", eventtime.SpellTime(t)))
		case g.Resent != nil && in.Origin != nil && g.Window != nil && g.firstExpiry(t) <= max(watermark, g.Resent.Passed(g.Name)):
			// It is retried whole or not at all, even if some of its hopping windows are open.
			g.SendLate(in, row, fmt.Sprintf("late: its time is %s, and its window has closed", eventtime.SpellTime(t)))
		case t < closed && g.lastExpiry(t) <= closed && g.lastExpiry(t) > watermark:
			g.SendLate(in, row, op.MovedOn(closed))
		case t >= watermark || g.Table || g.takes(in, row, t, watermark):
			continue
		default:
			err = g.tooLate(in, row, t, watermark)
		}
		g.failed = append(g.failed, columnar.RowError{Row: row})
		if err != nil {
			return err
		}
	}
	return g.Emit(g.sieve.Without(g.carry.Of(in), g.failed))
}

// countInTime counts the rows before the first that needs a closer look.
func countInTime(times, watermarks []int64, earliest int64) int {
	for row, t := range times {
		if t < watermarks[row] || t < earliest || t > eventtime.Farthest {
			return row
		}
	}
	return len(times)
}

// firstExpiry is when the first of a time's windows takes no more rows, and lastExpiry when the last does.
func (g *operator) firstExpiry(t int64) int64 { return g.Window.Expiry(g.cutter.FirstEnd(t)) }

func (g *operator) lastExpiry(t int64) int64 { return g.Window.Expiry(g.cutter.LastEnd(t)) }

// takes reports whether the node can use a row that is behind its watermark.
func (g *operator) takes(in *op.Batch, row int, t, watermark int64) bool {
	switch {
	case g.Window == nil:
		return g.Slack == eventtime.Forever || t >= eventtime.Plus(watermark, -g.Slack)
	case g.firstExpiry(t) > watermark:
		return true
	}
	// It would be left out of some of its hopping windows, if not all.
	return g.lastExpiry(t) > watermark && g.sourceOf(in, row).EventTime.AllowsLate()
}

// sourceOf returns a source that the row may be from: one that allows no late row, if there is one.
func (g *operator) sourceOf(in *op.Batch, row int) op.TimeSource {
	topic, found := g.TopicOf(g.PlaceOf(in, row)), g.In[0].Sources[0]
	for _, source := range g.In[0].Sources {
		if topic == "" || slices.Contains(source.Topics, topic) {
			found = source
			if !source.EventTime.AllowsLate() {
				break
			}
		}
	}
	return found
}

func (g *operator) tooLate(in *op.Batch, row int, t, watermark int64) error {
	from := g.sourceOf(in, row)
	settings := from.EventTime
	reason := fmt.Sprintf("late: its time is %s, and its partition's watermark was %s", eventtime.SpellTime(t), eventtime.SpellTime(watermark))
	if settings.AllowsLate() {
		g.SendLate(in, row, reason)
		return nil
	}
	needed := time.Duration(eventtime.Plus(eventtime.Plus(watermark, -t), settings.LatenessInForce()))
	return g.SetAside(in, row, fmt.Errorf(
		"it is %s. In the event_time of source %q, lateness: %s would have held it. "+
			"With any stated lateness the job goes on, and sends rows whose time has closed to topic %q; to count this one, also restore an epoch from before it closed",
		reason, from.Name, eventtime.SpellLateness(needed), g.LateTopic))
}

func (g *operator) tooFarAhead(in *op.Batch, row int, t int64) error {
	from := g.sourceOf(in, row)
	reason := fmt.Sprintf("too far ahead: its time %s is more than max_ahead past the record's timestamp", eventtime.SpellTime(t))
	if settings := from.EventTime; settings.AllowsLate() || settings.MaxAhead != 0 {
		g.SendLate(in, row, reason)
		return nil
	}
	return g.SetAside(in, row, fmt.Errorf(
		"it is %s. In the event_time of source %q, a stated max_ahead believes times that far ahead, and sends other rows to topic %q",
		reason, from.Name, g.LateTopic))
}

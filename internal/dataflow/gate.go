package dataflow

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// gate stands before a node that uses event time, and before its repartition.
// It judges each row by its own input partition's watermark, so the same rows
// are late on every run, and their source records are still at hand.
type gate struct {
	// window is nil when a row is late as soon as the watermark is more than slack past it.
	window *Window
	slack  int64
	// table says that no row is late, or too far ahead.
	table bool
}

func (*gate) kind() string { return "gate" }

func (*gate) describe(inputs []edge, _ reporter) edge { return inputs[0] }

func (*gate) needs(_ *node, wanted names) names { return wanted.with(timeColumn, watermarkColumn) }

func (g *gate) open(at *site) (operator, error) {
	return &gateOperator{site: at, gate: *g, sources: at.timeSources(), carry: newView(at.inputSchema(), at.carried)}, nil
}

type gateOperator struct {
	*site
	gate
	sources []*node
	carry   *view
	sieve   sieve
	failed  []columnar.RowError
}

// farthest keeps times a decade clear of the ends of int64, so that window arithmetic cannot wrap.
const farthest = forever - int64(longestSpan)

func (g *gateOperator) push(_ int, in *rows) error {
	times, watermarks := in.Column(timeColumn), in.Column(watermarkColumn)
	g.failed = g.failed[:0]
	closed := g.closedUpTo()
	for row, t := range times.Ints {
		watermark := watermarks.Ints[row]
		var err error
		switch {
		case times.IsNull(row):
			err = g.setAside(g.aboutRow(in, row), errors.New("its event time is null"))
		case watermarks.IsNull(row) && !g.table:
			err = g.tooFarAhead(in, row, t)
		case t > farthest || t < -farthest:
			err = g.setAside(g.aboutRow(in, row), fmt.Errorf("its event time %s is out of range", spellTime(t)))
		case t < closed && g.window.lastEnd(t) <= closed && g.window.lastEnd(t) > watermark:
			g.sendLate(in, row, movedOn(closed))
		case t >= watermark || g.table || g.takes(in, row, t, watermark):
			continue
		default:
			err = g.tooLate(in, row, t, watermark)
		}
		if g.failed = append(g.failed, columnar.RowError{Row: row}); err != nil {
			return err
		}
	}
	return g.emit(g.sieve.without(g.carry.of(in), g.failed))
}

// takes reports whether the node can use a row that is behind its watermark.
func (g *gateOperator) takes(in *rows, row int, t, watermark int64) bool {
	switch {
	case g.window == nil:
		return g.slack == forever || t >= plus(watermark, -g.slack)
	case g.window.endAfter(t) > watermark:
		return true
	}
	// It would be left out of some of its hopping windows, if not all.
	return g.window.lastEnd(t) > watermark && g.sourceOf(in, row).Step.(*Source).EventTime.allowsLate()
}

// sourceOf returns a source that the row may be from: one that allows no late row, if there is one.
func (g *gateOperator) sourceOf(in *rows, row int) *node {
	topic, found := g.partition.plan.topicOf(g.partition.placeOf(in, row)), g.sources[0]
	for _, n := range g.sources {
		if source := n.Step.(*Source); topic == "" || slices.Contains(source.Topics, topic) {
			if found = n; !source.EventTime.allowsLate() {
				break
			}
		}
	}
	return found
}

func (g *gateOperator) tooLate(in *rows, row int, t, watermark int64) error {
	from := g.sourceOf(in, row)
	settings := from.Step.(*Source).EventTime
	reason := fmt.Sprintf("late: its time is %s, and its partition's watermark was %s", spellTime(t), spellTime(watermark))
	if settings.allowsLate() {
		g.sendLate(in, row, reason)
		return nil
	}
	needed := time.Duration(plus(plus(watermark, -t), settings.lateness()))
	return g.setAside(g.aboutRow(in, row), fmt.Errorf(
		"it is %s. In the event_time of source %q, lateness: %s would have held it. "+
			"With any stated lateness the job goes on, and sends rows whose time has closed to topic %q; to count this one, also restore an epoch from before it closed",
		reason, from.Name, SpellLateness(needed), g.partition.plan.lateTopic()))
}

func (g *gateOperator) tooFarAhead(in *rows, row int, t int64) error {
	from := g.sourceOf(in, row)
	reason := fmt.Sprintf("too far ahead: its time %s is more than max_ahead past the record's timestamp", spellTime(t))
	if settings := from.Step.(*Source).EventTime; settings.allowsLate() || settings.MaxAhead != 0 {
		g.sendLate(in, row, reason)
		return nil
	}
	return g.setAside(g.aboutRow(in, row), fmt.Errorf(
		"it is %s. In the event_time of source %q, a stated max_ahead believes times that far ahead, and sends other rows to topic %q",
		reason, from.Name, g.partition.plan.lateTopic()))
}

// timeSources returns the sources that give the node's rows their times.
func (n *node) timeSources() (sources []*node) {
	n.eachBefore(func(from *node) {
		if _, ok := from.Step.(*Source); ok {
			sources = append(sources, from)
		}
	})
	return sources
}

// eachBefore visits, once each, the node and all that its rows come from, other than through a table.
func (n *node) eachBefore(visit func(*node)) {
	for queue, at := []*node{n}, 0; at < len(queue); at++ {
		visit(queue[at])
		for i, input := range queue[at].inputs {
			if !queue[at].readsTable(i) && !slices.Contains(queue, input) {
				queue = append(queue, input)
			}
		}
	}
}

// closedUpTo is how far the windows behind a combiner or shortlist have been closed, or never.
func (g *gateOperator) closedUpTo() int64 {
	after := g.next[0].to
	switch after.Step.(type) {
	case *combine, *shortlist:
	default:
		return never
	}
	for after.hidden {
		after = after.next[0].to
	}
	return after.passed()
}

func movedOn(to int64) string {
	return fmt.Sprintf("late: the node had moved on to %s, under idle_after or a smaller lateness, or at a drain or a rescale", spellTime(to))
}

func spellTime(t int64) string { return string(scalar.AppendTimestamp(nil, t)) }

// overtaken sets aside the rows that the node has already fired past. Only something that the job
// has asked for allows that, or an operator of the user's that gives rows earlier times.
type overtaken struct {
	sieve sieve
	late  []columnar.RowError
}

// admit returns the rows whose entry in due is at least a time.
func (o *overtaken) admit(at *site, in *rows, due []int64, least int64) (*rows, error) {
	o.late = o.late[:0]
	for row, t := range due {
		if t >= least {
			continue
		}
		o.late = append(o.late, columnar.RowError{Row: row})
		if operator := at.unexcusedOperator(); operator == "" {
			at.sendLate(in, row, movedOn(at.passed()))
		} else if err := at.setAside(at.aboutRow(in, row), fmt.Errorf(
			"it is late: node %q gave it a time behind the watermark, %s. State a lateness on the source that covers how far back it sets times", operator, spellTime(at.passed()))); err != nil {
			return nil, err
		}
	}
	return o.sieve.without(in, o.late), nil
}

// unexcusedOperator names an operator before the node that gives rows their times, unless the job allows late rows.
func (n *node) unexcusedOperator() (name string) {
	excused := false
	n.eachBefore(func(from *node) {
		switch step := from.Step.(type) {
		case *Source:
			excused = excused || step.EventTime.allowsLate() || step.EventTime.runsOn()
		case *Custom:
			name = from.Name
		}
	})
	if excused {
		return ""
	}
	return name
}

// sendersReach is the last window that any partition has combined or shortlisted rows for. A drain closes
// that far in every partition, so that each one's gate knows which rows are late before they are merged or dropped.
func (s *site) sendersReach() int64 {
	last := never
	if x, ok := s.previous[0].operator.(*exchange); ok {
		for _, sender := range x.Senders {
			last = max(last, sender.Reach)
		}
	}
	return last
}

package dataflow

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scalar"
)

// gate stands before a node that uses event time, and before its repartition.
// It judges each row by its own input partition's watermark, so the same rows
// are late on every run, and their source records are still at hand.
type gate struct {
	// window is nil when a row is late as soon as the watermark passes it.
	window *Window
}

func (*gate) kind() string { return "gate" }

func (*gate) describe(inputs []edge, _ reporter) edge { return inputs[0] }

func (*gate) needs(_ *node, wanted names) names { return wanted.with(timeColumn, watermarkColumn) }

func (g *gate) open(at *site) (operator, error) {
	return &gateOperator{site: at, window: g.window, carry: newView(at.inputSchema(), at.carried)}, nil
}

type gateOperator struct {
	*site
	window *Window
	carry  *view
	sieve  sieve
	failed []columnar.RowError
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
		case watermarks.IsNull(row):
			g.sendLate(in, row, fmt.Sprintf("too far ahead: its time %s is more than max_ahead past the record's timestamp", spellTime(t)))
		case t > farthest || t < -farthest:
			err = g.setAside(g.aboutRow(in, row), fmt.Errorf("its event time %s is out of range", spellTime(t)))
		case t < closed && g.window.lastEnd(t) <= closed && g.window.lastEnd(t) > watermark:
			g.sendLate(in, row, movedOn(closed))
		case t >= watermark || g.window != nil && g.window.lastEnd(t) > watermark:
			continue
		default:
			g.sendLate(in, row, fmt.Sprintf("late: its time is %s, and its partition's watermark was %s", spellTime(t), spellTime(watermark)))
		}
		if g.failed = append(g.failed, columnar.RowError{Row: row}); err != nil {
			return err
		}
	}
	return g.emit(g.sieve.without(g.carry.of(in), g.failed))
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
	return fmt.Sprintf("late: the node had moved on to %s while its partition was idle, or at a drain or a rescale", spellTime(to))
}

func spellTime(t int64) string { return string(scalar.AppendTimestamp(nil, t)) }

// overtaken sends aside the rows that the node has already fired past, which
// only idleness, a drain or a rescale allows.
type overtaken struct {
	sieve sieve
	late  []columnar.RowError
}

// admit returns the rows whose entry in due is not behind the site's time.
func (o *overtaken) admit(at *site, in *rows, due []int64, strictly bool) *rows {
	o.late = o.late[:0]
	passed := at.passed()
	for row, t := range due {
		if t < passed || strictly && t == passed {
			at.sendLate(in, row, movedOn(passed))
			o.late = append(o.late, columnar.RowError{Row: row})
		}
	}
	return o.sieve.without(in, o.late)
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

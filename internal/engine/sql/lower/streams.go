package lower

import (
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// The nodes would refuse these too, but with advice for a pipeline file.

func (l *lowering) checkWindowed(n *rel.Node, in flow) {
	l.requireTimed(n, in, "the input of tumble, hop or session", "GROUP BY date_trunc or date_bin in its place")
}

func (l *lowering) checkSides(n *rel.Node, method rel.JoinMethod, sides []flow) {
	switch method {
	case rel.Lookup:
		l.requireStream(n, sides[0], "what comes before JOIN lookup", "use a plain JOIN, which follows both sides")
	case rel.AsOf:
		l.requireTimed(n, sides[0], "what comes before JOIN as_of", "use a plain JOIN, which follows both sides")
		l.requireTimed(n, sides[1], "the input of as_of", "use lookup for its rows as they are now, or read their versions from a source without changes")
	}
}

func (l *lowering) requireStream(n *rel.Node, in flow, what, advice string) {
	if l.err == nil && in.Edge().IsTable() {
		l.fail(n, "%s must be a stream, and this is a table, whose rows can change: %s", what, advice)
	}
}

func (l *lowering) requireTimed(n *rel.Node, in flow, what, advice string) {
	if l.requireStream(n, in, what, advice); l.err == nil && in.Edge().All().Index(op.TimeColumn) < 0 {
		l.fail(n, "%s must have an event time, which rows lose in DISTINCT and in a join with no interval: %s", what, advice)
	}
}

package timing

import (
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// unbounded is beyond the reach of any join, with room to add to it.
const unbounded = 8 * eventtime.LongestSpan

// intervalJoin makes a join go by time if its conditions bound the gap between its rows' event times on both sides.
func (known facts) intervalJoin(n *rel.Node, j rel.Join) *rel.Node {
	if j.Method != rel.Whole || j.Type == rel.Semi || j.Type == rel.Anti || len(n.Inputs[1].Outer) > 0 {
		return n
	}
	reach, rest := span{-unbounded, unbounded}, []*rel.Expr{}
	for _, condition := range rel.Conjuncts(j.On...) {
		gap, isExact := gapOf(condition, known.of(n.Inputs[0]), known.of(n.Inputs[1]))
		reach = span{max(reach.from, gap.from), min(reach.to, gap.to)}
		// An equality also spreads the rows over the partitions.
		_, _, isKey := n.Equates(condition)
		switch {
		case isKey && condition.Is(rel.Equal):
		case isExact:
			continue
		case isKey || j.Type != rel.Inner: // the node would pad the wrong rows, or lose a key
			return n
		}
		rest = append(rest, condition)
	}
	if reach.from > reach.to || max(-reach.from, reach.to) > eventtime.LongestSpan {
		return n
	}
	return n.With(rel.Join{Type: j.Type, On: rest, Method: rel.Within, Earliest: reach.from, Latest: reach.to}, n.Inputs...)
}

// comparisons have the values of a-b that pass each.
var comparisons = map[string]span{
	rel.Equal: {}, rel.Less: {-unbounded, -1}, rel.LessOrEqual: {-unbounded, 0}, rel.Greater: {1, unbounded}, rel.GreaterOrEqual: {0, unbounded},
}

// gapOf returns what a condition allows of the right row's event time less the left's. It is exact if it says no more than that.
func gapOf(condition *rel.Expr, left, right columnFacts) (gap span, isExact bool) {
	gap, isComparison := comparisons[condition.Name]
	difference := sum{signs: map[string]int{}}
	if !isComparison || condition.Kind != rel.Call || !difference.add(condition.Args[0], 1) || !difference.add(condition.Args[1], -1) || len(difference.signs) != 2 {
		return span{-unbounded, unbounded}, false
	}
	columns := slices.Sorted(maps.Keys(difference.signs))
	if left[columns[0]].lead == nil {
		slices.Reverse(columns)
	}
	l, r, sign := left[columns[0]], right[columns[1]], difference.signs[columns[1]]
	if l.lead == nil || r.lead == nil || sign*difference.signs[columns[0]] != -1 {
		return span{-unbounded, unbounded}, false
	}
	if gap = (span{gap.from - difference.shift, gap.to - difference.shift}); sign < 0 {
		gap = span{-gap.to, -gap.from}
	}
	return span{gap.from + l.lead.from - r.lead.to, gap.to + l.lead.to - r.lead.from}, l.lead.isPoint() && r.lead.isPoint() && !l.mayBeNull && !r.mayBeNull
}

// sum is some columns of timestamps, each added or taken away, and a fixed time.
type sum struct {
	signs map[string]int
	shift time.Duration
}

// add reports whether an expression is such a sum.
func (s *sum) add(e *rel.Expr, sign int) bool {
	if shift, isFixed := scalar.Duration(e); isFixed {
		s.shift += time.Duration(sign) * shift
		return max(shift.Abs(), s.shift.Abs()) <= eventtime.LongestSpan
	}
	switch {
	case e.Kind == rel.ColumnRef && e.Type.Kind == columnar.Timestamp:
		s.signs[e.Name] += sign
		return true
	case e.Is(rel.Plus) && len(e.Args) == 2:
		return s.add(e.Args[0], sign) && s.add(e.Args[1], sign)
	case e.Is(rel.Minus) && len(e.Args) == 2:
		return s.add(e.Args[0], sign) && s.add(e.Args[1], -sign)
	}
	return false
}

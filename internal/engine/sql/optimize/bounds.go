package optimize

import (
	"math/bits"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// freeTimeBounds reports whether any conjunct bounds one stream's times by another's, and lets each go to the first join that
// has both. Without it that join would keep its rows for ever, and it can fail only at the very ends of time.
func (t *joinTree) freeTimeBounds(hasEventTime func(*rel.Node) bool) (found bool) {
	var streams leaves
	for i, leaf := range t.leaves {
		if hasEventTime(leaf) {
			streams |= 1 << i
		}
	}
	for i, c := range t.conjuncts {
		_, isLocal := t.reads(c.Expr)
		if isLocal && c.reads.within(streams) && bits.OnesCount64(uint64(c.reads)) > 1 && isComparison(c.Expr) && every(c.Args, isSumOfTimes) {
			t.conjuncts[i].isSafe, t.conjuncts[i].isLast, found = true, false, true
		}
	}
	return found
}

func isSumOfTimes(e *rel.Expr) bool {
	if e.Is(rel.Plus) || e.Is(rel.Minus) {
		return every(e.Args, isSumOfTimes)
	}
	return isTime(e) || isConstant(e)
}

func isTime(e *rel.Expr) bool { return isColumn(e) && e.Type.Kind == columnar.Timestamp }

func hasEventTime(n *rel.Node) bool {
	scan, ok := n.Op.(rel.Scan)
	return ok && !scan.IsTable && scan.EventTime != ""
}

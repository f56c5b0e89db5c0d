package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// Prune drops the columns and operators that nothing reads, and gives each node that stores rows only the columns that it needs.
// It takes a whole plan, and the root keeps its columns.
func Prune(root *rel.Node) *rel.Node {
	// A first run, from the readers down, only learns what is needed of each shared part.
	needs := map[*rel.Node]rel.Columns{}
	p := &pruner{keys: keyFinder(), shared: func(n *rel.Node, need rel.Columns) *rel.Node {
		needs[n] = slices.Concat(needs[n], need).Sorted()
		return n
	}}
	p.subquery = once(p.whole)
	p.whole(root)
	for _, n := range slices.Backward(nodes(root)) {
		if need, isRead := needs[n]; isRead {
			p.prune(n.Inputs[0], need)
		}
	}

	shared := once(func(n *rel.Node) *rel.Node { return n.With(n.Op, p.exactly(n.Inputs[0], needs[n])) })
	p.shared = func(n *rel.Node, _ rel.Columns) *rel.Node { return shared(n) }
	p.subquery = once(p.whole)
	return p.whole(root)
}

type pruner struct {
	keys     func(*rel.Node) []rel.Columns
	shared   func(n *rel.Node, need rel.Columns) *rel.Node
	subquery func(*rel.Node) *rel.Node
}

func (p *pruner) whole(n *rel.Node) *rel.Node { return p.exactly(n, n.Columns) }

// exactly is prune, with no column to spare.
func (p *pruner) exactly(n *rel.Node, need rel.Columns) *rel.Node {
	return arrange(p.prune(n, need), n.Columns.Among(need))
}

// prune returns a node that has those of its columns that are needed, and perhaps others.
func (p *pruner) prune(n *rel.Node, need rel.Columns) *rel.Node {
	need = n.Columns.Among(need)
	input := p.prune
	switch o := n.Op.(type) {
	case rel.Shared:
		return p.shared(n, need)
	case rel.Scan:
		o.Picks = keep(o.Picks, func(pick rel.Pick) bool { return need.Has(pick.Name) })
		return n.With(o)
	case rel.Project:
		o.Items = keep(o.Items, func(item rel.Item) bool { return need.Has(item.Name) })
		n, need = n.With(o, n.Inputs...), nil
	case rel.Aggregate:
		o.Measures = keep(o.Measures, func(m rel.Measure) bool { return need.Has(m.Name) })
		if len(o.By)+len(o.Measures) == 0 && o.Window == nil {
			return n.With(rel.OneRow{})
		}
		// It stores only what it computes.
		n, need = n.With(o, n.Inputs...), nil
	case rel.Over:
		if o.Calls = keep(o.Calls, func(c rel.WindowCall) bool { return need.Has(c.Name) }); len(o.Calls) == 0 {
			return p.prune(n.Inputs[0], need)
		}
		n, input = n.With(o, n.Inputs...), p.exactly
	case rel.Unnest:
		if !need.Has(o.Ordinal) {
			o.Ordinal = ""
		}
		n = n.With(o, n.Inputs...)
	case rel.Top, rel.Union:
		input = p.exactly
	case rel.Join:
		return p.pruneJoin(n, o, need)
	}
	need = slices.Concat(need, rel.Reads(n.Exprs()...))
	inputs := rel.Map(n.Inputs, func(in *rel.Node) *rel.Node { return input(in, need) })
	return mergeProjection(withSubqueries(n.With(n.Op, inputs...), p.subquery))
}

func (p *pruner) pruneJoin(n *rel.Node, join rel.Join, need rel.Columns) *rel.Node {
	left, right := n.Inputs[0], n.Inputs[1]
	if join.Type == rel.Left && join.Method == rel.Whole && left.Columns.Covers(need) && holdsKey(fixed(join.On, right.Columns), p.keys(right)) {
		// Each left row comes out once, matched or not.
		return p.prune(left, need)
	}
	need = slices.Concat(need, rel.Reads(join.On...))
	right = p.exactly(right, need)
	left = p.exactly(left, slices.Concat(need, right.Outer))
	return withSubqueries(n.With(join, left, right), p.subquery)
}

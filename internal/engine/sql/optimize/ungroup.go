package optimize

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// ungroup makes a projection of each aggregate whose groups have one row.
func ungroup(root *rel.Node) *rel.Node {
	// The outermost grouping stays, since its columns are the key that a sink writes.
	outermost := root
	for is[rel.Project](outermost) || is[rel.Filter](outermost) || is[rel.Over](outermost) {
		outermost = outermost.Inputs[0]
	}
	keys := keyFinder()
	var visit func(*rel.Node) *rel.Node
	visit = once(func(n *rel.Node) *rel.Node {
		made := rebuild(n, visit)
		aggregate, ok := made.Op.(rel.Aggregate)
		if !ok || n == outermost || len(aggregate.By) == 0 || aggregate.Window != nil || len(renameKeys(keys(made.Inputs[0]), aggregate.By)) == 0 {
			return made
		}
		items := slices.Clone(aggregate.By)
		for _, measure := range aggregate.Measures {
			value := ofOneRow(measure)
			if value == nil {
				return made
			}
			items = append(items, rel.Item{Name: measure.Name, Expr: value})
		}
		return made.With(rel.Project{Items: items}, made.Inputs...)
	})
	return visit(root)
}

// ofOneRow returns a measure's value for a group of one row, or nil if only its accumulator knows that.
func ofOneRow(m rel.Measure) *rel.Expr {
	switch {
	case m.Function == "count" && m.Argument == nil:
		return rel.Int(1)
	case m.Function == "count":
		return rel.Apply(rel.Case, m.Type, rel.Test(rel.IsNull, m.Argument), rel.Int(0), rel.Int(1))
	case slices.Contains([]string{"min", "max", "sum"}, m.Function) && m.Argument.Type.String() == m.Type.String():
		return m.Argument
	}
	return nil
}

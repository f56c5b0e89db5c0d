package decorrelate

import (
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// removeDistinct rewrites the DISTINCT measures of a node whose input has been visited.
func (r *remover) removeDistinct(n *rel.Node) *rel.Node {
	op, ok := n.Op.(rel.Aggregate)
	if !ok {
		return n
	}
	op.Measures = rel.Map(op.Measures, func(m rel.Measure) rel.Measure {
		m.Distinct = m.Distinct && m.Function != "min" && m.Function != "max"
		return m
	})
	if slices.ContainsFunc(op.Measures, needsDistinctInput) {
		return r.splitByArgument(n, op)
	}
	return n.With(op, n.Inputs...)
}

func needsDistinctInput(m rel.Measure) bool { return m.Distinct && !isCount(m) }

// splitByArgument has one aggregate for each distinct argument and one for the other measures, and joins them. Each has every group.
func (r *remover) splitByArgument(n *rel.Node, op rel.Aggregate) *rel.Node {
	input := n.Inputs[0]
	if op.Window != nil && op.Window.Session > 0 || hasSessions(input) {
		r.refuse(n.At, "over sessions, only count, min and max can have DISTINCT")
	}
	parts := map[string][]rel.Measure{}
	for _, m := range op.Measures {
		argument := ""
		if needsDistinctInput(m) {
			argument = m.Argument.String()
		}
		parts[argument] = append(parts[argument], m)
	}
	if r.joins += len(parts) - 1; r.joins > mostJoins {
		r.refuse(n.At, "the query's DISTINCT aggregates need more than %d joins: split it into several nodes", mostJoins)
	}
	if len(parts) > 1 {
		input = r.share(input)
	}
	groups := n.Columns[:len(n.Columns)-len(op.Measures)]
	var joined *rel.Node
	for _, argument := range slices.Sorted(maps.Keys(parts)) {
		op.Measures = parts[argument]
		part := n.With(op, input)
		if argument != "" {
			part = r.overDistinct(part, op, groups)
		}
		if joined == nil {
			joined = part
			continue
		}
		items, renamed := r.rename(n, groups)
		on := rel.Map(groups, func(c rel.Column) *rel.Expr { return rel.Test(rel.Same, rel.Ref(c), renamed[c.Name]) })
		joined = n.With(rel.Join{On: on}, joined, project(part, slices.Concat(items, part.Columns.Without(groups).Items())))
	}
	return joined
}

// overDistinct groups by the measures' one argument too, and then measures those groups.
func (r *remover) overDistinct(n *rel.Node, op rel.Aggregate, groups rel.Columns) *rel.Node {
	argument := op.Measures[0].Argument
	value := rel.Item{Name: r.name(n.Label, "distinct "+argument.String()), Expr: argument}
	values := n.With(rel.Aggregate{By: append(slices.Clip(op.By), value), Window: op.Window}, n.Inputs...)
	return values.Then(rel.Aggregate{By: groups.Items(), Measures: rel.Map(op.Measures, func(m rel.Measure) rel.Measure {
		m.Argument, m.Distinct = rel.Ref(value.Column()), false
		return m
	})})
}

// hasSessions reports whether an aggregate's input is in sessions, which one more grouping column would change.
func hasSessions(n *rel.Node) bool {
	switch op := n.Op.(type) {
	case rel.Windows:
		return op.Session > 0
	case rel.Filter, rel.Project, rel.Shared, rel.Unnest, rel.Join:
		return hasSessions(n.Inputs[0])
	}
	return false
}

package lower

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// heldName is what a node calls a column of the plan. It keeps clear of the names that nodes give.
func heldName(column string) string {
	if op.IsReserved(column) || op.BoundsSchema.Index(column) >= 0 || column == rankColumn {
		return "(" + column + ")"
	}
	return column
}

// itemFor names an expression that a node takes as a column.
func itemFor(e *rel.Expr) rel.Item {
	if e.Kind == rel.ColumnRef {
		return rel.Item{Name: e.Name, Expr: e}
	}
	return valueOf(e)
}

// keyFor is itemFor, for a key of a node that passes rows on. A column that the key would change gets a copy.
func keyFor(e *rel.Expr) rel.Item {
	if e.Kind == rel.ColumnRef && scalar.HasFloat(e.Type.Type) {
		return rel.Item{Name: rel.NameFor("key " + e.String()), Expr: e}
	}
	return itemFor(e)
}

// valueOf names an expression as no column of a plan is named.
func valueOf(e *rel.Expr) rel.Item {
	return rel.Item{Name: rel.NameFor("the value of " + e.String()), Expr: e}
}

func (f flow) nameOf(column string) string { return f.names[column] }

func (f flow) namesOf(items []rel.Item) []string {
	var names []string
	for _, item := range items {
		if name := f.names[item.Name]; !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// project makes a node with just some items, each under its heldName. Of two with one name it keeps the first.
// A key is followed through its first copy, so keys go first.
func (l *lowering) project(n *rel.Node, in flow, items ...[]rel.Item) flow {
	step, names := &stateless.Project{}, map[string]string{}
	all := slices.Concat(items...)
	if len(all) == 0 { // a node must have a column
		all = []rel.Item{itemFor(rel.Int(0))}
	}
	for _, item := range all {
		if names[item.Name] != "" || l.err != nil {
			continue
		}
		names[item.Name] = heldName(item.Name)
		held := stateless.Item{Name: names[item.Name]}
		if item.Expr.Kind == rel.ColumnRef {
			held.From = in.names[item.Expr.Name]
		} else {
			held.Tree, step.Patient = scalar.Tree(item.Expr, in.nameOf), step.Patient || mayFailInPassing(item.Expr, in)
			step.CallsUser = step.CallsUser || scalar.CallsGo(item.Expr)
		}
		step.Items = append(step.Items, held)
	}
	if step.Patient {
		return flow{l.add(n, "failures", step, in).Vertex, names}
	}
	return flow{l.add(n, "project", step, in).Vertex, names}
}

// mayFailInPassing reports that an expression may fail on a row that is there only until other changes arrive.
func mayFailInPassing(e *rel.Expr, in flow) bool { return in.IsDerived() && scalar.CanFail(e) }

// items lowers a Project. One that only renames needs no node.
func (l *lowering) items(n *rel.Node, items []rel.Item, wanted rel.Columns) flow {
	items = slices.DeleteFunc(slices.Clone(items), func(item rel.Item) bool { return !wanted.Has(item.Name) })
	in := l.node(n.Inputs[0], readsOf(items))
	if slices.ContainsFunc(items, func(item rel.Item) bool { return item.Expr.Kind != rel.ColumnRef }) {
		return l.project(n, in, items)
	}
	out := flow{in.Vertex, map[string]string{}}
	for _, item := range items {
		out.names[item.Name] = in.names[item.Expr.Name]
	}
	return out
}

func (l *lowering) filter(n *rel.Node, in flow, conditions []*rel.Expr, wanted rel.Columns) flow {
	if len(conditions) == 0 || l.err != nil {
		return in
	}
	condition := rel.All(conditions)
	if mayFailInPassing(condition, in) {
		verdict := valueOf(condition)
		in, condition = l.project(n, in, wanted.Items(), []rel.Item{verdict}), rel.Ref(verdict.Column())
	}
	return l.add(n, "filter", &stateless.Filter{Tree: scalar.Tree(condition, in.nameOf), CallsUser: scalar.CallsGo(condition)}, in)
}

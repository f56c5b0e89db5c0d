package timing

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// closingAggregate makes an aggregate by a window's bound close with the watermark.
func (known facts) closingAggregate(n *rel.Node, a rel.Aggregate) *rel.Node {
	if a.Window != nil {
		return n
	}
	if fused := fuse(n, a); fused != nil {
		return fused
	}
	pane := known.of(n.Inputs[0]).paneOf(rel.Map(a.By, func(by rel.Item) *rel.Expr { return by.Expr }))
	if pane == nil {
		return n
	}
	bound := func(i int) rel.Column {
		return rel.Column{Name: rel.NameFor(op.BoundsSchema[i].Name + " of " + a.By[0].Name), Type: rel.Type{Type: op.TimestampType}}
	}
	a.Window = &rel.Windows{Window: *pane, Start: bound(0), End: bound(1), IsImplied: true}
	return n.With(a, n.Inputs...).Then(rel.Project{Items: n.Columns.Items()})
}

// fuse lets an aggregate cut its own windows, so that a row is not copied for each. It returns nil if any row needs its bounds before that.
func fuse(n *rel.Node, a rel.Aggregate) *rel.Node {
	var lifted lift
	in := lifted.from(n.Inputs[0])
	if in == nil {
		return nil
	}
	by, bounds := lifted.split(a.By)
	isBound := func(item rel.Item) bool { return item.Expr.Kind == rel.ColumnRef }
	a.By, a.Window = by, &lifted.windows
	fused := n.With(a, in)
	if len(fused.Outer) > 0 || !slices.ContainsFunc(bounds, isBound) {
		return nil
	}
	after := byName(bounds)
	return fused.Where(lifted.conditions...).Then(rel.Project{Items: rel.Map(n.Columns, func(c rel.Column) rel.Item {
		return rel.Item{Name: c.Name, Expr: rel.Ref(c).Substitute(after)}
	})})
}

// lift takes a Windows node out of a plan, with all that reads only its bounds.
type lift struct {
	windows rel.Windows
	// columns and conditions are in terms of the bounds.
	columns    map[string]*rel.Expr
	conditions []*rel.Expr
}

// from returns what is left, or nil if there is no such node. What still reads a bound shows as an Outer column.
func (l *lift) from(n *rel.Node) *rel.Node {
	switch o := n.Op.(type) {
	case rel.Windows:
		l.windows, l.columns = o, byName(rel.Columns{o.Start, o.End}.Items())
		return n.Inputs[0]
	case rel.Join:
		if o.Method != rel.AsOf && o.Method != rel.Lookup {
			return nil
		}
	case rel.Project, rel.Filter, rel.Unnest:
	default:
		return nil
	}
	in := l.from(n.Inputs[0])
	if in == nil || hasSubquery(n) {
		return nil
	}
	switch o := n.Op.(type) {
	case rel.Project:
		rest, bounds := l.split(o.Items)
		l.columns = byName(bounds)
		return n.With(rel.Project{Items: rest}, in)
	case rel.Filter:
		rest, bounds := l.split(rel.Map(o.Conditions, func(e *rel.Expr) rel.Item { return rel.Item{Expr: e} }))
		expr := func(item rel.Item) *rel.Expr { return item.Expr }
		l.conditions = append(l.conditions, rel.Map(bounds, expr)...)
		return in.Where(rel.Map(rest, expr)...)
	}
	return n.With(n.Op, slices.Concat([]*rel.Node{in}, n.Inputs[1:])...)
}

// split sets apart the items that read only bounds.
func (l *lift) split(items []rel.Item) (rest, bounds []rel.Item) {
	for _, item := range items {
		reads := rel.Reads(item.Expr)
		if len(reads) == 0 || slices.ContainsFunc(reads, func(c rel.Column) bool { return l.columns[c.Name] == nil }) {
			rest = append(rest, item)
		} else {
			bounds = append(bounds, rel.Item{Name: item.Name, Expr: item.Expr.Substitute(l.columns)})
		}
	}
	return rest, bounds
}

func byName(items []rel.Item) map[string]*rel.Expr {
	named := map[string]*rel.Expr{}
	for _, item := range items {
		named[item.Name] = item.Expr
	}
	return named
}

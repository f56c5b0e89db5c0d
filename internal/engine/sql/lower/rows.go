package lower

import (
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/aggregate"
	"github.com/varve-stream/varve/internal/engine/ops/stateless"
	"github.com/varve-stream/varve/internal/engine/ops/window"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func (l *lowering) scan(s rel.Scan) flow {
	out := flow{l.graph.Read(s.Node), map[string]string{}}
	for _, pick := range s.Picks {
		out.names[pick.Name] = pick.From
	}
	return out
}

// oneRow is a count of no rows, so that one partition gives it, once.
func (l *lowering) oneRow(n *rel.Node) flow {
	anchor := l.graph.ReadAny()
	if anchor == nil {
		l.err = ErrReported
	}
	none := l.add(n, "nothing", &stateless.Empty{}, flow{Vertex: anchor})
	return l.add(n, "row", &aggregate.Aggregate{Values: []op.Assignment{countRows}, Always: true}, none)
}

func (l *lowering) union(n *rel.Node, wanted rel.Columns) flow {
	wanted = wanted.Sorted()
	arms := rel.Map(n.Inputs, func(arm *rel.Node) flow { return l.project(n, l.node(arm, wanted), wanted.Items()) })
	return l.add(n, "union", &stateless.Merge{}, arms...)
}

func (l *lowering) unnest(n *rel.Node, u rel.Unnest, wanted rel.Columns) flow {
	passed := wanted.Among(n.Inputs[0].Columns)
	in := l.project(n, l.input(n, wanted), passed.Items(), []rel.Item{{Name: u.Item.Name, Expr: u.List}})
	step := &stateless.Unnest{Column: in.names[u.Item.Name], KeepEmpty: u.KeepsEmpty}
	if !wanted.Has(u.Ordinal) {
		return l.add(n, "unnest", step, in)
	}
	index := rel.Column{Name: "index of " + u.Item.Name, Type: rel.IntType}
	step.Index, in.names[index.Name] = index.Name, index.Name
	ordinal := rel.Item{Name: u.Ordinal, Expr: rel.Apply(rel.Plus, rel.IntType, rel.Ref(index), rel.Int(1))}
	return l.project(n, l.add(n, "unnest", step, in), append(passed, u.Item).Items(), []rel.Item{ordinal})
}

func (l *lowering) windows(n *rel.Node, w rel.Windows, wanted rel.Columns) flow {
	if w.Session > 0 {
		return l.fail(n, "a session is known only by its group: GROUP BY window_start or window_end, straight after session() and any WHERE")
	}
	in := l.project(n, l.input(n, wanted), wanted.Among(n.Inputs[0].Columns).Items())
	l.checkWindowed(n, in)
	return withBounds(l.add(n, "windows", &window.Bounds{Window: w.Window}, in), &w)
}

func withBounds(f flow, w *rel.Windows) flow {
	if w != nil && f.Vertex != nil {
		f.names[w.Start.Name], f.names[w.End.Name] = op.BoundsSchema[0].Name, op.BoundsSchema[1].Name
	}
	return f
}

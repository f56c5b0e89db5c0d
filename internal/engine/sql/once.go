package sql

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/internal/engine/once"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

func init() { once.Compose = composeOnce }

func composeOnce(text string, g op.Graph, report op.Reporter) op.Vertex {
	q := &Query{Text: text}
	last, _ := q.compose(bindWithOrder, g, report)
	if last == nil {
		return nil
	}
	return g.Add("answer", &q.Project, report, last)
}

func bindWithOrder(text string, nodes bind.Catalog) (*bind.Query, error) {
	bound, err := bind.Once(text, nodes)
	if err != nil {
		return nil, err
	}
	if timed := findTimed(bound.Plan); timed != nil {
		return nil, rel.Errorf(timed.At, "state has no event time, so tumble, hop, session, as_of and lookup do not apply: name the table by itself, and use date_trunc or a plain JOIN")
	}
	if len(bound.Order) == 0 {
		return bound, nil
	}
	place := rel.Item{Name: once.OrderColumn, Expr: scalar.SortKey(bound.Order)}
	bound.Plan = bound.Plan.Then(rel.Project{Items: append(bound.Plan.Columns.Items(), place)})
	bound.Outputs = append(bound.Outputs, rel.Item{Name: place.Name, Expr: rel.Ref(place.Column())})
	return bound, nil
}

// findTimed returns a node that goes by when rows come, if there is one.
func findTimed(n *rel.Node) *rel.Node {
	_, isWindows := n.Op.(rel.Windows)
	if join, _ := n.Op.(rel.Join); isWindows || join.Method != rel.Whole {
		return n
	}
	below := slices.Clone(n.Inputs)
	for _, e := range n.Exprs() {
		e.Has(func(part *rel.Expr) bool {
			if part.Query != nil {
				below = append(below, part.Query)
			}
			return false
		})
	}
	return cmp.Or(rel.Map(below, findTimed)...)
}

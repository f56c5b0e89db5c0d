package sql

import (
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
	bound, err := bind.BindOnce(text, nodes)
	if err != nil || len(bound.Order) == 0 {
		return bound, err
	}
	place := rel.Item{Name: once.OrderColumn, Expr: scalar.SortKey(bound.Order)}
	bound.Plan = bound.Plan.Then(rel.Project{Items: append(bound.Plan.Columns.Items(), place)})
	bound.Outputs = append(bound.Outputs, rel.Item{Name: place.Name, Expr: rel.Ref(place.Column())})
	return bound, nil
}

package sql

import (
	"fmt"

	"github.com/varve-stream/varve/internal/engine/once"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/bind"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

func init() { once.Compose = composeOnce }

func composeOnce(text string, g op.Graph, report op.Reporter) (_ op.Vertex, titles []string) {
	q := &Query{Text: text}
	last, _ := q.compose(func(text string, nodes bind.Catalog) (*bind.Query, error) {
		bound, err := bind.BindOnce(text, nodes)
		if err != nil {
			return nil, err
		}
		titles = rel.Map(bound.Outputs, func(output rel.Item) string { return output.Name })
		if len(bound.Order) > 0 {
			place := rel.Item{Name: "the order of the answer", Expr: scalar.SortKey(bound.Order)}
			bound.Plan = bound.Plan.Then(rel.Project{Items: append(bound.Plan.Columns.Items(), place)})
			bound.Outputs = append(bound.Outputs, rel.Item{Expr: rel.Ref(place.Column())})
		}
		// Titles may repeat, and a node's names may not.
		for i := range bound.Outputs {
			bound.Outputs[i].Name = fmt.Sprint("column", i+1)
		}
		return bound, nil
	}, g, report)
	if last == nil {
		return nil, nil
	}
	return g.Add("answer", &q.Project, report, last), titles
}

package once

import (
	"bytes"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const maxAnswerBytes = 1 << 30

// answer is the step that the query's nodes lead to.
type answer struct{ query *Query }

func (*answer) Kind() op.Kind { return op.Kind{Name: "sql", Inputs: op.OwnInputs} }

func (a *answer) Compose(g op.Graph, report op.Reporter) (op.Vertex, string) {
	return Compose(a.query.text, tables{g, a.query, report, map[string]op.Vertex{}}, report), ""
}

func (a *answer) Plan(in []op.Edge, _ op.Reporter) op.Props {
	a.query.rows = collector{rows: op.NewBatch(in[0].Columns), key: in[0].UpdateKey, places: map[string]int32{}}
	return op.Props{}
}

func (a *answer) Needs(op.Names) op.Names { return op.NamesIn(a.query.rows.rows.Schema) }

func (a *answer) Open(at *op.Context) (op.Operator, error) {
	c := &a.query.rows
	c.visible = op.NewProjection(at.InputSchema(), c.rows.Schema)
	return c, nil
}

// collector keeps every row that it is given.
type collector struct {
	op.NoFlush
	visible *op.Projection
	rows    *op.Batch
	// key is nil for a stream. Otherwise places has the last row of each that is not removed.
	key    []string
	places map[string]int32
}

func (c *collector) Push(_ int, in *op.Batch) error {
	key := op.Pick(&in.Batch, c.key)
	for row := 0; row < in.Rows && c.key != nil; row++ {
		if spelt := string(keyed.AppendKey(nil, key, row)); in.IsDeleted(row) {
			delete(c.places, spelt)
		} else {
			c.places[spelt] = int32(c.rows.Rows + row)
		}
	}
	c.rows.AppendRange(c.visible.Of(in), 0, in.Rows)
	if op.ColumnBytes(c.rows.Columns) > maxAnswerBytes {
		return fmt.Errorf("the answer is over %d GiB: ask for less, or use `state export`", maxAnswerBytes>>30)
	}
	return nil
}

// sorted returns the rows that stand, in their order.
func (c *collector) sorted() *columnar.Batch {
	order := slices.Sorted(maps.Values(c.places))
	for row := 0; row < c.rows.Rows && c.key == nil; row++ {
		order = append(order, int32(row))
	}
	schema := c.rows.Schema
	if by := c.rows.Column(OrderColumn); by != nil {
		schema = schema[:len(schema)-1]
		slices.SortStableFunc(order, func(a, b int32) int { return bytes.Compare(by.Bytes(int(a)), by.Bytes(int(b))) })
	}
	out := columnar.NewBatch(schema)
	out.AppendRows(&c.rows.Batch, order)
	return out
}

package sink

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// The places of a change event's columns.
const (
	beforeAt = iota
	afterAt
	opAt
)

// eventsOf describes the change events of some rows. The rows' own columns stay, hidden, for keys and headers.
func eventsOf(in op.Edge) op.Edge {
	row := columnar.Type{Kind: columnar.Struct, Fields: in.Columns}
	out := op.Edge{Columns: columnar.Schema{{Name: "before", Type: row}, {Name: "after", Type: row}, {Name: "op", Type: op.StringType}}, Topics: in.Topics, PlacedBy: in.PlacedBy, MayBeLate: in.MayBeLate}
	out.Hidden = slices.DeleteFunc(in.All(), func(f columnar.Field) bool { return out.Columns.Index(f.Name) >= 0 })
	return out
}

// putEvents fills in those of the events' columns that out carries.
func putEvents(out *op.Batch, events *columnar.Batch) {
	for i, f := range events.Schema {
		if at := out.Schema.Index(f.Name); at >= 0 {
			out.Columns[at] = events.Columns[i]
		}
	}
}

// eventsBy returns what makes change events. Without a key, a row is the same one for as long as its updates say so.
func eventsBy(in op.Edge, key []string, atEpochs bool) []op.Inner {
	if !in.IsTable() {
		return []op.Inner{{Role: "events", Step: &creations{}}}
	}
	if len(key) == 0 {
		key = in.UpdateKey
	}
	return netted(in, &net{by: key, events: true, atEpochs: atEpochs})
}

// creations makes each row of a stream the event that creates it.
type creations struct{ row columnar.Schema }

func (*creations) Kind() op.Kind { return op.Kind{Name: "creations"} }

func (c *creations) Plan(in []op.Edge, _ op.Reporter) op.Props {
	c.row = in[0].Columns
	return op.Props{Out: eventsOf(in[0])}
}

func (c *creations) Needs(wanted op.Names) op.Names { return wanted.With(c.row.Names()...) }

func (c *creations) Open(at *op.Context) (op.Operator, error) {
	return &creationsOperator{Context: at, row: op.NewProjection(at.InputSchema(), c.row), carry: at.Carry(at.InputSchema()), events: columnar.NewBatch(at.Out.Columns)}, nil
}

type creationsOperator struct {
	*op.Context
	op.NoFlush
	row, carry *op.Projection
	events     *columnar.Batch
}

func (c *creationsOperator) Push(_ int, in *op.Batch) error {
	before, operation := c.events.Columns[beforeAt], c.events.Columns[opAt]
	before.Truncate(0)
	operation.Truncate(0)
	for range in.Rows {
		before.AppendNull()
		operation.AppendBytes([]byte("c"))
	}
	c.events.Columns[afterAt].Children = c.row.Of(in).Columns
	out := c.carry.Of(in)
	putEvents(out, c.events)
	return c.Emit(out)
}

package changes

import (
	"math/rand/v2"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// number makes a stream a table, by giving each row a key that no other has. The key is a count and a random
// number drawn for each ownership, so it needs no state.
type number struct {
	by []string

	run, count string
}

func (*number) Kind() op.Kind { return op.Kind{Name: "number"} }

func (n *number) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	in, before := inputs[0], report.Count()
	if in.ShownKey(n.by, report.At("by")); report.Count() > before {
		return op.Props{}
	}
	out := in
	out.Hidden = nil
	if !op.ContainsAll(n.by, in.PlacedBy) {
		out.PlacedBy = nil
	}
	out, n.run = out.WithHidden(columnar.Field{Name: "__key_run", Type: op.Int64Type})
	out, n.count = out.WithHidden(columnar.Field{Name: "__key_count", Type: op.Int64Type})
	out = out.AsChanges(append(slices.Clone(n.by), n.run, n.count))
	out.UniqueBy = in.Identity
	return op.Props{Out: out}
}

func (n *number) Needs(wanted op.Names) op.Names { return wanted }

func (n *number) Open(at *op.Context) (op.Operator, error) {
	operator := &numberOperator{
		Context: at, carry: at.Carry(at.InputSchema()), run: rand.Int64(),
		runs: columnar.NewColumn(op.Int64Type), counts: columnar.NewColumn(op.Int64Type),
	}
	operator.carry.Columns[at.Carried.Index(n.run)], operator.carry.Columns[at.Carried.Index(n.count)] = operator.runs, operator.counts
	return operator, nil
}

type numberOperator struct {
	*op.Context
	op.NoFlush
	carry        *op.Projection
	run, count   int64
	runs, counts *columnar.Column
	places       []op.Place
}

func (n *numberOperator) Push(_ int, in *op.Batch) error {
	n.runs.Ints, n.counts.Ints = op.Resize(n.runs.Ints, in.Rows), op.Resize(n.counts.Ints, in.Rows)
	for row := range in.Rows {
		n.runs.Ints[row], n.counts.Ints[row] = n.run, n.count
		n.count++
	}
	out := n.carry.Of(in)
	n.places = n.AppendPlaces(n.places[:0], in, nil)
	out.Origin, out.Places = nil, n.places
	return n.Emit(out)
}

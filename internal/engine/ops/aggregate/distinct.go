package aggregate

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/parts"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Distinct keeps one of each row. Over a table it is an aggregate by every column, with no values.
type Distinct struct {
	key     columnar.Schema
	ofTable *tableAggregate
}

// Kind implements op.Step.
func (*Distinct) Kind() op.Kind { return op.Kind{Name: "distinct"} }

// Prepare implements op.Preparer.
func (d *Distinct) Prepare(in []op.Edge, _ op.Reporter) [][]op.Inner {
	if !in[0].IsTable() {
		return nil
	}
	d.ofTable = &tableAggregate{rows: &weigh{by: in[0].Columns}}
	return d.ofTable.rows.chain()
}

// Plan implements op.Step.
func (d *Distinct) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	if d.ofTable != nil {
		return d.ofTable.Plan(inputs, report)
	}
	in, names := inputs[0], inputs[0].Columns.Names()
	d.key = in.Columns
	// Which of two equal rows comes first is chance, so the one that passes has no event time.
	return op.Props{
		Out:   op.Edge{Columns: in.Columns, PlacedBy: in.PlacedBy, Identity: names},
		Keyed: &op.Keying{By: names, Local: in.Keeps(names)},
		State: &op.State{Key: d.key, Parts: parts.Keyed(d.key, nil)},
	}
}

// Needs implements op.Step.
func (d *Distinct) Needs(wanted op.Names) op.Names {
	if d.ofTable != nil {
		return d.ofTable.Needs(wanted)
	}
	return op.NamesIn(d.key)
}

// Open implements op.Step.
func (d *Distinct) Open(at *op.Context) (op.Operator, error) {
	if d.ofTable != nil {
		return d.ofTable.Open(at)
	}
	return &distinctOperator{
		Context: at, seen: at.NewTable("seen", d.key, nil), key: op.NewProjection(at.InputSchema(), d.key), carry: at.Carry(at.InputSchema()),
	}, nil
}

// distinctOperator passes a stream's row at once, if it has not seen its like.
type distinctOperator struct {
	*op.Context
	op.NoFlush
	op.Unindexed
	seen       *keyed.Table
	key, carry *op.Projection

	ids, fresh []int32
	kept       op.Selection
	places     []op.Place
}

func (d *distinctOperator) Push(_ int, in *op.Batch) error {
	before := len(d.seen.Changed())
	d.ids, d.fresh = op.Resize(d.ids, in.Rows), d.fresh[:0]
	d.seen.Intern(d.key.Of(in).Columns, d.ids)
	for row, added := 0, d.seen.Changed()[before:]; len(added) > 0; row++ { // in order of first appearance
		if d.ids[row] == added[0] {
			d.fresh, added = append(d.fresh, int32(row)), added[1:]
		}
	}
	out := d.carry.Of(in)
	d.places = d.AppendPlaces(d.places[:0], in, nil)
	out.Origin, out.Places = nil, d.places
	return d.Emit(d.kept.Keep(out, d.fresh))
}

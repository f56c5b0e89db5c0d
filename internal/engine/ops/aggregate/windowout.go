package aggregate

import (
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// windowOutput builds the rows that a windowed aggregate emits.
type windowOutput struct {
	node     *op.Context
	keyCount int
	cutter   op.Cutter
	rows     *op.Batch
	carry    *op.Projection
	stamps   *op.Stamps
	// gathered is the output's key columns, then room for the rest of a table's key.
	gathered []*columnar.Column
	tie      []byte
}

func newWindowOutput(at *op.Context, a *Aggregate) *windowOutput {
	keyCount := len(a.key)
	o := &windowOutput{node: at, keyCount: keyCount, cutter: op.Cutter{Window: a.Window}, rows: op.NewBatch(at.Out.Columns), carry: at.Carry(at.Out.Columns), stamps: op.NewStamps(at.Carried)}
	o.gathered = append(append(o.gathered, o.rows.Columns[:keyCount]...), columnar.NewBatch(op.SpanSchema).Columns...)
	return o
}

// of returns the results of groups, with the bounds that each id has.
func (o *windowOutput) of(g *groups, ids []int32, bounds func(row int) (start, end int64)) *op.Batch {
	o.rows.Truncate(0)
	o.rows.Deleted = nil
	for _, spare := range o.gathered[o.keyCount:] {
		spare.Truncate(0)
	}
	g.table.GatherKeys(o.gathered[:len(g.key)], ids)
	starts, ends := o.rows.Columns[o.keyCount], o.rows.Columns[o.keyCount+1]
	for row := range ids {
		start, end := bounds(row)
		starts.Ints, ends.Ints = append(starts.Ints, start), append(ends.Ints, end)
	}
	g.results(o.rows, ids)
	return o.rows
}

// ending is of for groups of one window.
func (o *windowOutput) ending(g *groups, ids []int32, end int64) {
	start := o.cutter.Start(end)
	o.of(g, ids, func(int) (int64, int64) { return start, end })
}

// tumbling is of for groups whose key ends with their window's end.
func (o *windowOutput) tumbling(g *groups, ids []int32) *op.Batch {
	ends := o.gathered[o.keyCount+1]
	return o.of(g, ids, func(row int) (int64, int64) { return o.cutter.Start(ends.Ints[row]), ends.Ints[row] })
}

// send emits what of returned. A window's row has the last instant in it as its time.
func (o *windowOutput) send(final bool) error {
	o.stamps.Reset()
	for row := 0; row < o.rows.Rows && o.stamps.Wanted; row++ {
		o.tie = keyed.AppendKey(o.tie[:0], o.rows.Columns[:o.keyCount], row)
		o.stamps.Add(o.rows.Columns[o.keyCount+1].Ints[row]-1, o.tie)
	}
	o.rows.Final = final
	return o.node.Emit(o.stamps.Onto(o.carry.Of(o.rows)))
}

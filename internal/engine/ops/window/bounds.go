package window

import (
	"errors"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Bounds gives each row of a stream once for each window that its event time is in, with that window's bounds. It takes no sessions.
type Bounds struct{ Window op.Window }

// Kind implements op.Step.
func (*Bounds) Kind() op.Kind { return op.Kind{Name: "windows", Pure: true} }

// Plan implements op.Step.
func (b *Bounds) Plan(inputs []op.Edge, report op.Reporter) op.Props {
	props := op.Props{Out: inputs[0]}
	inputs[0].RequireAppendOnly(report)
	b.Window.Check(inputs[0], report)
	props.Out.Columns = slices.Concat(inputs[0].Columns, op.BoundsSchema)
	if b.Window.Hops() {
		props.Out.Original, props.Out.Identity, props.Expands = false, nil, op.TimeColumn
	}
	return props
}

// Needs implements op.Step.
func (*Bounds) Needs(wanted op.Names) op.Names { return wanted.With(op.TimeColumn) }

// Open implements op.Step.
func (b *Bounds) Open(at *op.Context) (op.Operator, error) {
	operator := &boundsOperator{Context: at, cutter: op.Cutter{Window: &b.Window}, carry: at.Carry(at.InputSchema()), bounds: columnar.NewBatch(op.BoundsSchema), copies: op.NewBatch(at.InputSchema())}
	for i, f := range op.BoundsSchema {
		if column := at.Carried.Index(f.Name); column >= 0 {
			operator.carry.Columns[column] = operator.bounds.Columns[i]
		}
	}
	return operator, nil
}

type boundsOperator struct {
	*op.Context
	op.NoFlush
	cutter  op.Cutter
	carry   *op.Projection
	bounds  *columnar.Batch
	copies  *op.Batch
	parents []int32
	sieve   op.Selection
	failed  []columnar.RowError
}

var errNoWindow = errors.New("its event time is null, or out of range")

func (b *boundsOperator) Push(_ int, in *op.Batch) error {
	times := in.Column(op.TimeColumn)
	b.failed = b.failed[:0]
	for row, t := range times.Ints {
		if t > eventtime.Farthest || t < -eventtime.Farthest || times.IsNull(row) {
			b.failed = append(b.failed, columnar.RowError{Row: row, Err: errNoWindow})
		}
	}
	if err := b.Reject(in, b.failed); err != nil {
		return err
	}
	in = b.sieve.Without(in, b.failed)
	if b.cutter.Hops() {
		return b.ExpandAll(in)
	}
	b.bounds.Truncate(0)
	for _, t := range in.Column(op.TimeColumn).Ints {
		b.add(b.cutter.LastEnd(t))
	}
	return b.Emit(b.carry.Of(in))
}

func (b *boundsOperator) add(end int64) {
	starts, ends := b.bounds.Columns[0], b.bounds.Columns[1]
	starts.Ints, ends.Ints = append(starts.Ints, b.cutter.Start(end)), append(ends.Ints, end)
}

func (b *boundsOperator) Expand(in *op.Batch, at *op.Cursor, most int) (count, bytes int, err error) {
	b.bounds.Truncate(0)
	b.parents = b.parents[:0]
	for times := in.Column(op.TimeColumn).Ints; at.Row < in.Rows && len(b.parents) < most && bytes < op.MaxExpandedBytes; {
		end := b.cutter.FirstEnd(times[at.Row]) + int64(at.Given)*b.cutter.Step()
		if b.cutter.Start(end) > times[at.Row] {
			at.NextRow()
			continue
		}
		b.add(end)
		b.parents = append(b.parents, int32(at.Row))
		at.Given++
		for _, column := range in.Columns {
			bytes += op.RangeBytes(column, at.Row, at.Row+1)
		}
	}
	b.copies.Reset()
	b.copies.AppendRows(&in.Batch, b.parents)
	b.copies.Places = b.AppendPlaces(b.copies.Places[:0], in, b.parents)
	return len(b.parents), bytes, b.Emit(b.carry.Of(b.copies))
}

package function

import (
	"encoding/binary"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
)

// outlet gathers one output of a user's function.
type outlet struct {
	rows   *op.Batch
	stamps *op.Stamps
	// kept is the number of rows from calls that have succeeded.
	kept int
	// carry gives the rows as they are emitted.
	carry *op.Projection
}

// stampsOf returns a batch's time columns, any of which may be nil.
func stampsOf(in *op.Batch) op.Stamps {
	return op.Stamps{Time: in.Column(op.TimeColumn), Watermark: in.Column(op.WatermarkColumn), Order: in.Column(op.OrderColumn)}
}

// keepLike keeps the rows that a call added, with the time, order and place of its input row.
func (o *outlet) keepLike(from op.Stamps, row int, at op.Place) {
	// A row that is from no record may share its order with others. Those go by arrival, which numbers would undo.
	isNumbered := o.rows.Rows-o.kept > 1 && from.Order != nil && at != op.Place{}
	for first := o.kept; o.kept < o.rows.Rows; o.kept++ {
		o.rows.Places = append(o.rows.Places, at)
		if !o.stamps.Wanted {
			continue
		}
		for _, pair := range [...][2]*columnar.Column{{o.stamps.Time, from.Time}, {o.stamps.Watermark, from.Watermark}, {o.stamps.Order, from.Order}} {
			if pair[1] == nil {
				pair[0].AppendNull()
			} else {
				pair[0].AppendRange(pair[1], row, row+1)
			}
		}
		if order := o.stamps.Order; isNumbered {
			order.Data = binary.BigEndian.AppendUint32(order.Data, uint32(o.kept-first))
			order.Offsets[len(order.Offsets)-1] += 4
		}
	}
}

// keepAt is keepLike for a call that had no row of its own to take a time from.
func (o *outlet) keepAt(time int64, tie []byte) {
	for ; o.kept < o.rows.Rows; o.kept++ {
		o.rows.Places = append(o.rows.Places, op.Place{})
		if time == eventtime.Never {
			o.stamps.AddTimeless()
		} else {
			o.stamps.Add(time, tie)
		}
	}
}

func (o *outlet) reset() {
	o.kept = 0
	o.rows.Reset()
	o.stamps.Reset()
}

// send emits every output. A named one that no node reads is dropped.
func (f *functionOperator) send() error {
	f.call.EndBatch()
	for i, o := range f.outlets {
		if err := f.EmitOn(i, o.stamps.Onto(o.carry.Of(o.rows))); err != nil {
			return err
		}
		o.reset()
	}
	return nil
}

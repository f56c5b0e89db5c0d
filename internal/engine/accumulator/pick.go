package accumulator

import (
	"bytes"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func planPick(call Call) (Function, error) {
	f := call.inOneCell(call.Argument)
	f.State, f.Ordered = append(f.State, columnar.Field{Name: "__" + call.Name + op.OrderColumn, Type: op.BytesType}), true
	return f, nil
}

func newPicker(call Call, s Store) Accumulator {
	return &picker{inCells: s.inCells(), order: s.Cells[1], wantLast: call.Function == "last"}
}

// picker keeps the value of the first or the last row. Its second operand
// orders the rows; equal ones go by arrival.
type picker struct {
	inCells
	order    *keyed.Cells
	wantLast bool
	// latest guesses the batch's last row for a key, which spares copying the values that it would replace.
	latest [256]int32
}

func (p *picker) Update(ids []int32, operands []*columnar.Column) {
	values, order := operands[0], operands[1]
	for row, id := range ids {
		if !values.IsNull(row) {
			p.latest[uint8(id)] = int32(row)
		}
	}
	for row, id := range ids {
		if values.IsNull(row) {
			continue
		}
		if later := int(p.latest[uint8(id)]); p.wantLast && later != row && ids[later] == id && bytes.Compare(order.Bytes(later), order.Bytes(row)) >= 0 {
			continue
		}
		if p.cells.Valid[id] && bytes.Compare(order.Bytes(row), p.order.Bytes(id)) >= 0 != p.wantLast {
			continue
		}
		p.cells.Set(id, values, row)
		p.order.Set(id, order, row)
	}
}

func (p *picker) Merge(ids []int32, partial []*columnar.Column) { p.Update(ids, partial) }

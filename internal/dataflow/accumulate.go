package dataflow

import (
	"bytes"
	"cmp"
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// accumulator keeps one value of an aggregate for every key, in a table's cells.
type accumulator interface {
	// add folds row i of the operands into the table's row ids[i]. It skips nulls.
	add(ids []int32, operands []*columnar.Column)
	result(into *columnar.Column, ids []int32)
}

// combiner is an accumulator that cannot take another's state through add.
type combiner interface {
	combine(ids []int32, partial []*columnar.Column)
}

// holder is the part of an accumulator whose state is its result.
type holder struct{ cells *keyed.Cells }

func (h holder) result(into *columnar.Column, ids []int32) { h.cells.Gather(into, ids) }

// tally is holder for a count, which is zero for a group that is older than the count.
type tally struct{ holder }

func (t tally) result(into *columnar.Column, ids []int32) {
	for _, id := range ids {
		into.Ints = append(into.Ints, t.cells.Ints[id])
	}
}

type counter struct{ tally }

func (c *counter) add(ids []int32, operands []*columnar.Column) {
	counts, valid := c.cells.Ints, c.cells.Valid
	for _, id := range ids {
		counts[id]++
		valid[id] = true
	}
	if len(operands) > 0 {
		for row, isNull := range operands[0].Nulls {
			if isNull {
				counts[ids[row]]--
			}
		}
	}
}

func (c *counter) combine(ids []int32, partial []*columnar.Column) {
	for row, id := range ids {
		c.cells.Ints[id] += partial[0].Ints[row]
		c.cells.Valid[id] = true
	}
}

// extreme keeps the smallest or the largest value.
type extreme struct {
	holder
	wantMax bool
}

func (e *extreme) add(ids []int32, operands []*columnar.Column) {
	switch in := operands[0]; in.Type.Kind {
	case columnar.Float64:
		keepExtreme(e.cells.Floats, e.cells.Valid, ids, in.Floats, in, e.wantMax)
	case columnar.Uint64, columnar.Decimal, columnar.String, columnar.Bytes:
		for row, id := range ids {
			if !in.IsNull(row) && (!e.cells.Valid[id] || compareToCell(in, row, e.cells, id) > 0 == e.wantMax) {
				e.cells.Set(id, in, row)
			}
		}
	default:
		keepExtreme(e.cells.Ints, e.cells.Valid, ids, in.Ints, in, e.wantMax)
	}
}

// keepExtreme uses min and max, which treat NaN and -0 the same in any order.
func keepExtreme[T int64 | float64](held []T, valid []bool, ids []int32, values []T, in *columnar.Column, wantMax bool) {
	for row, id := range ids {
		switch value := values[row]; {
		case in.IsNull(row):
		case !valid[id]:
			held[id], valid[id] = value, true
		case wantMax:
			held[id] = max(held[id], value)
		default:
			held[id] = min(held[id], value)
		}
	}
}

// picker keeps the value of the first or the last row. Its second operand
// orders the rows; equal ones go by arrival.
type picker struct {
	holder
	order    *keyed.Cells
	wantLast bool
	// latest guesses the batch's last row for a key, which spares copying the values that it would replace.
	latest [256]int32
}

func (p *picker) add(ids []int32, operands []*columnar.Column) {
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
		if later := int(p.latest[uint8(id)]); p.wantLast && later != row && ids[later] == id && compareRows(order, later, row) >= 0 {
			continue
		}
		if p.cells.Valid[id] && compareToCell(order, row, p.order, id) >= 0 != p.wantLast {
			continue
		}
		p.cells.Set(id, values, row)
		p.order.Set(id, order, row)
	}
}

func compareToCell(in *columnar.Column, row int, cells *keyed.Cells, id int32) int {
	switch in.Type.Kind {
	case columnar.Float64:
		return cmp.Compare(in.Floats[row], cells.Floats[id])
	case columnar.Decimal:
		return in.Decimals[row].Cmp(cells.Decimals[id])
	case columnar.String, columnar.Bytes:
		return bytes.Compare(in.Bytes(row), cells.Bytes(id))
	case columnar.Uint64:
		return cmp.Compare(in.Ints[row]^math.MinInt64, cells.Ints[id]^math.MinInt64)
	default:
		return cmp.Compare(in.Ints[row], cells.Ints[id])
	}
}

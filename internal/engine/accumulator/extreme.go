package accumulator

import (
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func planExtreme(call Call) (Function, error) {
	if kind := call.Argument.Kind; kind == columnar.List || kind == columnar.Struct {
		return Function{}, fmt.Errorf("%s needs values that have an order, but %s is %s", call.Function, call.Text, call.Argument)
	}
	return call.inOneCell(call.Argument), nil
}

func newExtreme(call Call, s Store) Accumulator { return &extreme{s.inCells(), call.Function == "max"} }

// extreme keeps the smallest or the largest value.
type extreme struct {
	inCells
	wantMax bool
}

func (e *extreme) Update(ids []int32, operands []*columnar.Column) {
	in := operands[0]
	switch kind := in.Type.Kind; {
	case kind == columnar.Float64:
		keepExtreme(e.cells.Floats, e.cells.Valid, ids, in.Floats, in, e.wantMax)
	case kind == columnar.Uint64, kind == columnar.Decimal, kind == columnar.String, kind == columnar.Bytes, in.HasClamped(), e.cells.HasClamped():
		values, held := keyed.ColumnValues(in), e.cells.Values()
		for row, id := range ids {
			if !in.IsNull(row) && (!e.cells.Valid[id] || values.Compare(int32(row), &held, id) > 0 == e.wantMax) {
				e.cells.Set(id, in, row)
			}
		}
	default:
		keepExtreme(e.cells.Ints, e.cells.Valid, ids, in.Ints, in, e.wantMax)
	}
}

func (e *extreme) Merge(ids []int32, partial []*columnar.Column) { e.Update(ids, partial) }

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

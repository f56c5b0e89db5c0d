package accumulator

import (
	"math"
	"math/big"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

func planAverage(call Call) (Function, error) {
	sum, err := sumType(call, true)
	f := call.inOneCell(sum)
	f.Result, f.State = op.Float64Type, append(f.State, call.beside("count", op.Int64Type))
	return f, err
}

func newAverager(_ Call, s Store) Accumulator {
	return &averager{summer{inCells: s.inCells()}, counter{inCells{cells: s.Cells[1]}}}
}

// averager divides only when asked, so that an exact sum gives the nearest float.
type averager struct {
	summer
	count counter
}

func (a *averager) Update(ids []int32, operands []*columnar.Column) {
	a.summer.Update(ids, operands)
	a.count.Update(ids, operands)
}

func (a *averager) Merge(ids []int32, partial []*columnar.Column) {
	a.summer.Update(ids, partial)
	a.count.Merge(ids, partial[1:])
}

func (a *averager) Evaluate(into *columnar.Column, ids []int32) {
	sums := a.cells
	for _, id := range ids {
		switch count := a.count.cells.Ints[id]; {
		case count == 0:
			into.AppendNull()
		case sums.Field.Type.Kind == columnar.Float64:
			into.Floats = append(into.Floats, sums.Floats[id]/float64(count))
		default:
			into.Floats = append(into.Floats, quotient(sums.Decimals[id], sums.Field.Type.Scale, count))
		}
	}
}

func quotient(sum decimal128.Num, scale int, count int64) float64 {
	const exactInFloat = 1 << 53
	low, divisor := int64(sum.LowBits()), float64(count)*math.Pow10(scale)
	if sum.HighBits() == low>>63 && magnitude(low) < exactInFloat && divisor < exactInFloat {
		return float64(low) / divisor
	}
	exactDivisor := decimal128.GetScaleMultiplier(scale).BigInt()
	nearest, _ := new(big.Rat).SetFrac(sum.BigInt(), exactDivisor.Mul(exactDivisor, big.NewInt(count))).Float64()
	return nearest
}

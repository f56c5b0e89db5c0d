package accumulator

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

func planMoments(call Call) (Function, error) {
	sum, err := sumType(call, call.Function != "sum")
	f := Function{Result: op.Float64Type, Of: sum, State: columnar.Schema{{Name: call.Name, Type: op.BytesType}, call.beside("count", op.Int64Type)}}
	switch call.Function {
	case "sum":
		f.Result = sum
	case "variance", "stddev":
		f.State = append(f.State, call.beside("squares", op.BytesType))
	}
	return f, err
}

func newMoments(call Call, s Store) Accumulator {
	m := &moments{inCells: s.inCells(), function: call.Function, sums: wideSums{cells: s.Cells[0]}, count: counter{inCells{cells: s.Cells[1]}}}
	m.unit = decimal128.GetScaleMultiplier(call.Argument.Scale).BigInt()
	if len(s.Cells) > 2 {
		m.squares = &wideSums{cells: s.Cells[2]}
	}
	return m
}

// moments keeps the exact count and sum of numbers, and of their squares if it needs them. It rounds only a result.
type moments struct {
	inCells
	function string
	count    counter
	sums     wideSums
	squares  *wideSums
	// unit is what a decimal holds for 1.
	unit *big.Int

	sum, spread, divisor, factor big.Int
	top, bottom, ratio           big.Float
}

func (m *moments) Update(ids []int32, operands []*columnar.Column) {
	in, counts := operands[0], m.count.cells
	for row, id := range ids {
		if in.IsNull(row) {
			continue
		}
		weight := weightOf(operands, row)
		counts.Ints[id] += weight
		counts.Valid[id] = true
		switch in.Type.Kind {
		case columnar.Float64:
			m.addFloat(id, weight, in.Floats[row])
		case columnar.Decimal:
			size := in.Decimals[row].Abs()
			m.add(id, weight, in.Decimals[row].Sign() < 0, uint64(size.HighBits()), size.LowBits(), 0)
		case columnar.Uint64:
			m.add(id, weight, false, 0, uint64(in.Ints[row]), 0)
		default:
			n := in.Ints[row]
			m.add(id, weight, n < 0, 0, uint64(max(n, -n)), 0)
		}
	}
}

func (m *moments) addFloat(id int32, weight int64, x float64) {
	switch {
	case math.IsNaN(x):
		m.sums.addInfinities(id, weight, weight)
	case math.IsInf(x, 1):
		m.sums.addInfinities(id, weight, 0)
	case math.IsInf(x, -1):
		m.sums.addInfinities(id, 0, weight)
	default:
		fraction, exponent := math.Frexp(math.Abs(x))
		m.add(id, weight, x < 0, 0, uint64(fraction*(1<<floatBits)), exponent-floatBits)
	}
}

const floatBits = 53

// add takes a number whose size is (high * 2^64 + low) * 2^exponent.
func (m *moments) add(id int32, weight int64, negative bool, high, low uint64, exponent int) {
	sign := weight
	if negative {
		sign = -weight
	}
	m.sums.add(id, sign, low, exponent)
	if high != 0 {
		m.sums.add(id, sign, high, exponent+64)
	}
	if m.squares == nil {
		return
	}
	m.addToSquares(id, weight, low, low, 2*exponent)
	if high != 0 {
		m.addToSquares(id, 2*weight, high, low, 2*exponent+64)
		m.addToSquares(id, weight, high, high, 2*exponent+128)
	}
}

func (m *moments) addToSquares(id int32, times int64, a, b uint64, exponent int) {
	high, low := bits.Mul64(a, b)
	m.squares.add(id, times, low, exponent)
	m.squares.add(id, times, high, exponent+64)
}

func (m *moments) Merge(ids []int32, partial []*columnar.Column) {
	m.count.Merge(ids, partial[1:])
	for row, id := range ids {
		m.sums.merge(id, partial[0].Bytes(row))
		if m.squares != nil {
			m.squares.merge(id, partial[2].Bytes(row))
		}
	}
}

func (m *moments) Evaluate(into *columnar.Column, ids []int32) {
	for _, id := range ids {
		switch count := m.count.cells.Ints[id]; {
		case count <= 0, count == 1 && m.squares != nil:
			into.AppendNull()
		case into.Type.Kind == columnar.Float64:
			into.Floats = append(into.Floats, m.float(id, count))
		default:
			m.appendExact(into, id)
		}
	}
}

func (m *moments) Overflows(id int32) bool { return m.function == "sum" && m.count.cells.Ints[id] > 0 }

var decimalLimit = decimal128.GetScaleMultiplier(columnar.MaxPrecision).BigInt()

func (m *moments) appendExact(into *columnar.Column, id int32) {
	m.sums.read(&m.sum, id)
	switch {
	case into.Type.Kind == columnar.Int64 && m.sum.IsInt64():
		into.Ints = append(into.Ints, m.sum.Int64())
	case into.Type.Kind == columnar.Decimal && m.sum.IsInt64():
		into.Decimals = append(into.Decimals, decimal128.FromI64(m.sum.Int64()))
	case into.Type.Kind == columnar.Decimal && m.sum.CmpAbs(decimalLimit) < 0:
		into.Decimals = append(into.Decimals, decimal128.FromBigInt(&m.sum))
	default:
		into.AppendNull()
	}
}

func (m *moments) float(id int32, count int64) float64 {
	switch rises, falls := m.sums.infinities(id); {
	case rises && falls, (rises || falls) && m.squares != nil:
		return math.NaN()
	case rises:
		return math.Inf(1)
	case falls:
		return math.Inf(-1)
	}
	exponent := m.sums.read(&m.sum, id)
	if m.function == "sum" {
		count = 1
	}
	m.divisor.Mul(m.unit, m.factor.SetInt64(count))
	if m.squares == nil {
		nearest, _ := m.divide(&m.sum, exponent).Float64()
		return nearest
	}
	// The variance is (count * squares - sum * sum) / (count * (count - 1)), which in integers loses nothing.
	ofSquares := m.squares.read(&m.spread, id)
	least := min(ofSquares, 2*exponent)
	m.spread.Mul(&m.spread, &m.factor).Lsh(&m.spread, uint(ofSquares-least))
	m.sum.Mul(&m.sum, &m.sum).Lsh(&m.sum, uint(2*exponent-least))
	m.spread.Sub(&m.spread, &m.sum)
	m.divisor.Mul(&m.divisor, m.unit).Mul(&m.divisor, m.factor.SetInt64(count-1))
	variance := m.divide(&m.spread, least)
	if m.function == "variance" {
		nearest, _ := variance.Float64()
		return nearest
	}
	// A variance that is beyond a float can have a root that is not.
	half := variance.MantExp(nil) / 2
	scaled, _ := variance.SetMantExp(variance, -2*half).Float64()
	return math.Ldexp(math.Sqrt(scaled), half)
}

// divide gives n * 2^exponent / divisor.
func (m *moments) divide(n *big.Int, exponent int) *big.Float {
	m.top.SetPrec(0).SetInt(n)
	m.bottom.SetPrec(0).SetInt(&m.divisor)
	return m.ratio.SetPrec(floatBits).Quo(m.top.SetMantExp(&m.top, exponent), &m.bottom)
}

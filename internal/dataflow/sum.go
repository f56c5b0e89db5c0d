package dataflow

import (
	"math"
	"math/big"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// bounded is an accumulator that can overflow.
type bounded interface {
	// hasRoom reports that adding the rows cannot overflow. For one row it is
	// exact; for more it may say no when they would fit.
	hasRoom(ids []int32, operand *columnar.Column) bool
	// spareBits is how often the largest of the numbers and their sums can double.
	spareBits(ids []int32, operand *columnar.Column) int
}

// summer sums integers and decimals exactly.
type summer struct {
	holder
	widened []decimal128.Num
}

func (s *summer) add(ids []int32, operands []*columnar.Column) {
	in := operands[0]
	switch s.cells.Field.Type.Kind {
	case columnar.Float64:
		addUp(s.cells.Floats, ids, in.Floats)
	case columnar.Decimal:
		sums := s.cells.Decimals
		for row, value := range s.decimals(in) {
			sums[ids[row]] = sums[ids[row]].Add(value)
		}
	default:
		addUp(s.cells.Ints, ids, in.Ints)
	}
	valid := s.cells.Valid
	for row, id := range ids {
		if !in.IsNull(row) {
			valid[id] = true
		}
	}
}

func addUp[T int64 | float64](sums []T, ids []int32, values []T) {
	for row, id := range ids {
		sums[id] += values[row]
	}
}

// decimals returns a decimal or integer column's values as decimals.
func (s *summer) decimals(in *columnar.Column) []decimal128.Num {
	if in.Type.Kind == columnar.Decimal {
		return in.Decimals
	}
	s.widened = resize(s.widened, len(in.Ints))
	for row, value := range in.Ints {
		if s.widened[row] = decimal128.FromI64(value); in.Type.Kind == columnar.Uint64 {
			s.widened[row] = decimal128.FromU64(uint64(value))
		}
	}
	return s.widened
}

func (s *summer) hasRoom(ids []int32, in *columnar.Column) bool {
	switch kind := s.cells.Field.Type.Kind; {
	case len(ids) != 1 || kind == columnar.Float64:
		return s.spareBits(ids, in) >= bits.Len(uint(len(ids)))
	case kind == columnar.Decimal:
		// Two values below 10^38 that wrap around land beyond it too. FitsInPrecision
		// would pass -2^127, which has no absolute value.
		sum, limit := s.cells.Decimals[ids[0]].Add(s.decimals(in)[0]), decimal128.GetScaleMultiplier(columnar.MaxPrecision)
		return sum.Less(limit) && sum.Greater(limit.Negate())
	}
	sum, value := s.cells.Ints[ids[0]], in.Ints[0]
	return (sum+value > sum) == (value > 0)
}

func (s *summer) spareBits(ids []int32, in *columnar.Column) int {
	var magnitudes int64
	limitBits := 63
	switch s.cells.Field.Type.Kind {
	case columnar.Float64:
		return math.MaxInt32
	case columnar.Decimal:
		values, sums := s.decimals(in), s.cells.Decimals
		for row, id := range ids {
			magnitudes |= magnitude(values[row].HighBits()) | magnitude(sums[id].HighBits())
		}
		limitBits = 126 - 64 // 2^126 is below 10^38
	default:
		sums := s.cells.Ints
		for row, id := range ids {
			magnitudes |= magnitude(in.Ints[row]) | magnitude(sums[id])
		}
	}
	return limitBits - bits.Len64(uint64(magnitudes))
}

// magnitude is the absolute value, less one for a negative number.
func magnitude(x int64) int64 { return x ^ x>>63 }

// averager divides only when asked, so that an exact sum gives the nearest float.
type averager struct {
	sum   summer
	count counter
}

func (a *averager) hasRoom(ids []int32, in *columnar.Column) bool { return a.sum.hasRoom(ids, in) }

func (a *averager) spareBits(ids []int32, in *columnar.Column) int { return a.sum.spareBits(ids, in) }

func (a *averager) add(ids []int32, operands []*columnar.Column) {
	a.sum.add(ids, operands)
	a.count.add(ids, operands)
}

func (a *averager) combine(ids []int32, partial []*columnar.Column) {
	a.sum.add(ids, partial)
	a.count.combine(ids, partial[1:])
}

func (a *averager) result(into *columnar.Column, ids []int32) {
	sums := a.sum.cells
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

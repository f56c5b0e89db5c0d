package accumulator

import (
	"fmt"
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
)

// sumType is wide for an average, whose sum nobody sees and so must not overflow.
func sumType(call Call, wide bool) (columnar.Type, error) {
	switch kind := call.Argument.Kind; {
	case kind < columnar.Int32 || kind > columnar.Decimal:
		return columnar.Type{}, fmt.Errorf("%s needs a number, but %s is %s", call.Function, call.Text, call.Argument)
	case kind == columnar.Float64:
		return op.Float64Type, nil
	case wide || kind == columnar.Decimal || kind == columnar.Uint64:
		return columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision, Scale: call.Argument.Scale}, nil
	default:
		return op.Int64Type, nil
	}
}

func planSum(call Call) (Function, error) {
	sum, err := sumType(call, false)
	return call.inOneCell(sum), err
}

func newSummer(_ Call, s Store) Accumulator { return &summer{inCells: s.inCells()} }

// summer sums integers and decimals exactly.
type summer struct {
	inCells
	widened []decimal128.Num
}

func (s *summer) Update(ids []int32, operands []*columnar.Column) {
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

func (s *summer) Merge(ids []int32, partial []*columnar.Column) { s.Update(ids, partial) }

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
	s.widened = op.Resize(s.widened, len(in.Ints))
	for row, value := range in.Ints {
		s.widened[row] = decimal128.FromI64(value)
		if in.Type.Kind == columnar.Uint64 {
			s.widened[row] = decimal128.FromU64(uint64(value))
		}
	}
	return s.widened
}

func (s *summer) HasRoom(ids []int32, columns []*columnar.Column) bool {
	in := columns[0]
	switch kind := s.cells.Field.Type.Kind; {
	case len(ids) != 1 || kind == columnar.Float64:
		return s.SpareBits(ids, columns) >= bits.Len(uint(len(ids)))
	case kind == columnar.Decimal:
		// Two values below 10^38 that wrap around land beyond it too. FitsInPrecision
		// would pass -2^127, which has no absolute value.
		sum, limit := s.cells.Decimals[ids[0]].Add(s.decimals(in)[0]), decimal128.GetScaleMultiplier(columnar.MaxPrecision)
		return sum.Less(limit) && sum.Greater(limit.Negate())
	}
	sum, value := s.cells.Ints[ids[0]], in.Ints[0]
	return (sum+value > sum) == (value > 0)
}

func (s *summer) SpareBits(ids []int32, columns []*columnar.Column) int {
	var magnitudes int64
	in, limitBits := columns[0], 63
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

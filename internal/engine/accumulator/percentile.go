package accumulator

import (
	"math"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// Discrete is the function that a query knows as percentile_disc. It gives one of the values, of any type that has an order.
const Discrete = "__percentile"

// firstReaching returns the least pair at or below which are the fraction of a group's rows.
func (v *values) firstReaching(group int32) int32 {
	return v.sets.At(group, max(1, int64(math.Ceil(v.call.Fraction*float64(v.sets.Total(group)))))-1)
}

// percentile interpolates between the two values nearest to its rank, as SQL's percentile_cont does.
func (v *values) percentile(group int32) float64 {
	fraction := v.call.Fraction
	if v.call.Function == "median" {
		fraction = 0.5
	}
	at := func(rank float64) float64 {
		by := v.sortedBy
		return asFloat(by.Field.Type, by.Ints, by.Floats, by.Decimals, v.sets.At(group, int64(rank)))
	}
	rank, share := math.Modf(fraction * float64(v.sets.Total(group)-1))
	low := at(rank)
	if share == 0 {
		return low
	}
	// The conversions keep a processor from fusing the steps, so that all give one answer.
	high := at(rank + 1)
	if gap := high - low; gap <= math.MaxFloat64 {
		return low + float64(gap*share)
	}
	return float64(low*(1-share)) + float64(high*share)
}

func asFloat(t columnar.Type, ints []int64, floats []float64, decimals []decimal128.Num, at int32) float64 {
	switch t.Kind {
	case columnar.Float64:
		return floats[at]
	case columnar.Decimal:
		return quotient(decimals[at], t.Scale, 1)
	case columnar.Uint64:
		return float64(uint64(ints[at]))
	default:
		return float64(ints[at])
	}
}

// coarse rounds to 7 significant bits, which moves a number by at most 1 part in 128 and leaves 64 for each doubling.
// Counts of those are a sketch that merges, and gives rows back, exactly. The rounding is part of the stored format.
func coarse(x float64) float64 {
	const steps = 1 << 7
	fraction, exponent := math.Frexp(x)
	if rounded := math.Ldexp(math.Round(fraction*steps)/steps, exponent); !math.IsInf(rounded, 0) {
		return rounded
	}
	return math.Ldexp(math.Trunc(fraction*steps)/steps, exponent)
}

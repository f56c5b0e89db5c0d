package expr

import (
	"math"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

func arithmetic(operator string, a, b *node) (*node, error) {
	switch {
	case !both(a, b, numbers):
		return addOthers(operator, a, b)
	case operator == "/" && both(a, b, exacts):
		// Dividing whole numbers rounds once, so 0.3 / 0.1 is 3.
		scale := max(a.typ.Scale, b.typ.Scale)
		return floatArithmetic(operator, scaledFloat(a, scale), scaledFloat(b, scale)), nil
	case either(a, b, floats) || operator == "**" || operator == "^":
		return floatArithmetic(operator, toFloat(a), toFloat(b)), nil
	case both(a, b, signed):
		return vector(intType, intKernels[operator], a, b), nil
	}
	result, err := decimalArithmetic(operator, widen(a), widen(b))
	switch {
	case err != nil || either(a, b, decimals):
		return result, err
	case a.isNeverNegative() && b.isNeverNegative():
		return narrow(result, uintType), nil
	}
	return narrow(result, intType), nil
}

// addOthers builds + and - for strings, times and durations.
func addOthers(operator string, a, b *node) (*node, error) {
	if operator == "+" && a.is(durations) {
		a, b = b, a
	}
	switch {
	case operator == "+" && both(a, b, texts):
		return concatenate(a, b), nil
	case operator != "+" && operator != "-":
	case a.is(times) && b.is(durations) && operator == "-":
		return moved(a, negate(b)), nil
	case a.is(times) && b.is(durations):
		return moved(a, b), nil
	case both(a, b, durations):
		return vector(durationType, intKernels[operator], a, b), nil
	}
	return nil, mismatch(operator, a, b)
}

var intKernels = map[string]func(f *frame, out *column, in []*column){
	"+": addInts, "-": subtractInts, "*": multiplyInts, "%": remainderInts,
}

func addInts(f *frame, out *column, in []*column) {
	sums, b := out.Ints, in[1].Ints
	for row, x := range in[0].Ints {
		sum := x + b[row]
		sums[row] = sum
		if (x^sum)&(b[row]^sum) < 0 {
			f.fail(out, row, errOverflow)
		}
	}
}

func subtractInts(f *frame, out *column, in []*column) {
	differences, b := out.Ints, in[1].Ints
	for row, x := range in[0].Ints {
		difference := x - b[row]
		differences[row] = difference
		if (x^b[row])&(x^difference) < 0 {
			f.fail(out, row, errOverflow)
		}
	}
}

func multiplyInts(f *frame, out *column, in []*column) {
	products, b := out.Ints, in[1].Ints
	for row, x := range in[0].Ints {
		var fits bool
		if products[row], fits = small(product(x, b[row])); !fits {
			f.fail(out, row, errOverflow)
		}
	}
}

func remainderInts(f *frame, out *column, in []*column) {
	for row, y := range in[1].Ints {
		if y == 0 {
			f.fail(out, row, errZero)
		} else {
			out.Ints[row] = in[0].Ints[row] % y
		}
	}
}

// product multiplies without overflow.
func product(x, y int64) decimal128.Num {
	high, low := bits.Mul64(uint64(x), uint64(y))
	return decimal128.New(int64(high)-(x>>63&y)-(y>>63&x), low)
}

// small returns v as an int64, if it fits.
func small(v decimal128.Num) (low int64, fits bool) {
	low = int64(v.LowBits())
	return low, v.HighBits() == low>>63
}

func floatArithmetic(operator string, left, right *node) *node {
	divides := operator == "/" || operator == "%"
	return vector(floatType, func(f *frame, out *column, in []*column) {
		a, b := in[0].Floats, in[1].Floats
		combineFloats(operator, out.Floats, a, b)
		for row, v := range out.Floats {
			switch {
			case isFinite(v):
			case divides && b[row] == 0:
				f.fail(out, row, errZero)
			case isFinite(a[row]) && isFinite(b[row]):
				f.fail(out, row, errNotFinite)
			}
		}
	}, left, right)
}

func combineFloats(operator string, out, a, b []float64) {
	a, b = a[:len(out)], b[:len(out)]
	switch operator {
	case "+":
		for row := range out {
			out[row] = a[row] + b[row]
		}
	case "-":
		for row := range out {
			out[row] = a[row] - b[row]
		}
	case "*":
		for row := range out {
			out[row] = a[row] * b[row]
		}
	case "/":
		for row := range out {
			out[row] = a[row] / b[row]
		}
	case "%":
		for row := range out {
			out[row] = math.Mod(a[row], b[row])
		}
	default:
		for row := range out {
			out[row] = math.Pow(a[row], b[row])
		}
	}
}

func isFinite(v float64) bool { return math.Abs(v) <= math.MaxFloat64 }

func mapFloats(n *node, change func(float64) float64) *node {
	return mapped(floatType, func(in []*column, row int) (float64, error) { return change(in[0].Floats[row]), nil }, n)
}

func mapDecimals(n *node, change func(decimal128.Num) decimal128.Num) *node {
	return mapped(n.typ, func(in []*column, row int) (decimal128.Num, error) { return change(in[0].Decimals[row]), nil }, n)
}

func negate(n *node) *node {
	switch {
	case n.is(floats):
		return mapFloats(n, func(v float64) float64 { return 0 - v }) // Unlike -v, this never makes -0.
	case n.is(decimals):
		return mapDecimals(n, decimal128.Num.Negate)
	case n.is(unsigned):
		return narrow(negate(widen(n)), intType)
	case n.is(durations):
		return vector(durationType, subtractInts, intConstant(intType, 0), n)
	}
	return vector(intType, subtractInts, intConstant(intType, 0), n)
}

func absolute(n *node) *node {
	switch {
	case n.is(floats):
		return mapFloats(n, math.Abs)
	case n.is(decimals):
		return mapDecimals(n, decimal128.Num.Abs)
	case n.is(unsigned):
		return n
	}
	return narrow(absolute(widen(n)), intType)
}

// rounded keeps so many digits of n after the point.
func rounded(n *node, digits int, mode rounding) *node {
	if n.is(floats) {
		round := map[rounding]func(float64) float64{down: math.Floor, up: math.Ceil, nearest: math.Round}[mode]
		unit := math.Pow10(digits)
		return mapFloats(n, func(v float64) float64 {
			if math.Abs(v*unit) >= 1<<52 {
				return v // It has no digits that far down.
			}
			return round(v*unit)/unit + 0 // Adding zero turns -0 into 0.
		})
	}
	if n.typ.Kind != columnar.Decimal || digits >= n.typ.Scale {
		return n
	}
	return rescale(n, decimalType(wholeDigits(n.typ)+1, digits), mode)
}

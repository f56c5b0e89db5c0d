package expr

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// fractionLiteral builds a number with a point or an exponent, as a float that
// knows its exact digits.
func fractionLiteral(text string) (*node, error) {
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return nil, fmt.Errorf("cannot read the number %s: %w", text, err)
	}
	n := constant(&column{Type: floatType, Floats: []float64{value}})
	n.untyped, n.exact = true, func() (*node, error) { return decimalLiteral(text) }
	return n, nil
}

func decimalLiteral(text string) (*node, error) {
	mantissa, exponentText, hasExponent := strings.Cut(strings.ToLower(text), "e")
	if !hasExponent {
		exponentText = "0"
	}
	exponent, err := strconv.ParseInt(exponentText, 10, 16)
	whole, fraction, _ := strings.Cut(mantissa, ".")
	scale := len(fraction) - int(exponent)
	digits := strings.TrimLeft(whole+fraction+strings.Repeat("0", max(0, -scale)), "0")
	if scale = max(0, scale); err != nil || max(len(digits), scale) > columnar.MaxPrecision {
		return nil, fmt.Errorf("%s needs more than the %d digits of a decimal: shorten it, or write float(%[1]s)", text, columnar.MaxPrecision)
	}
	value, err := scalar.ParseDecimal([]byte("0"+digits), columnar.MaxPrecision, 0)
	return constant(&column{Type: decimalType(max(0, len(digits)-scale), scale), Decimals: []decimal128.Num{value}}), err
}

// widen converts an integer to a decimal, and leaves a decimal alone.
func widen(n *node) *node {
	digits := 19
	switch {
	case n.is(decimals):
		return n
	case n.is(unsigned):
		return vector(decimalType(20, 0), func(_ *frame, out *column, in []*column) {
			for row, v := range in[0].Ints {
				out.Decimals[row] = decimal128.FromU64(uint64(v))
			}
		}, n)
	case n.value != nil:
		digits = len(strings.TrimPrefix(strconv.FormatInt(n.value.Ints[0], 10), "-"))
	case n.typ.Kind == columnar.Int32:
		digits = 10
	}
	return vector(decimalType(digits, 0), func(_ *frame, out *column, in []*column) {
		for row, v := range in[0].Ints {
			out.Decimals[row] = decimal128.New(v>>63, uint64(v))
		}
	}, n)
}

// narrow converts a decimal of scale 0 to a 64-bit integer.
func narrow(n *node, t columnar.Type) *node {
	return vector(t, func(f *frame, out *column, in []*column) {
		for row, v := range in[0].Decimals {
			low, fits := small(v)
			if t.Kind == columnar.Uint64 {
				fits = v.HighBits() == 0
			}
			out.Ints[row] = low
			if !fits {
				f.fail(out, row, errOverflow)
			}
		}
	}, n)
}

func toInteger(exact *node, t columnar.Type, mode rounding) *node {
	return narrow(rescale(widen(exact), decimalType(columnar.MaxPrecision, 0), mode), t)
}

func parsed[T slot](n *node, t columnar.Type, parse func([]byte) (T, error)) *node {
	return mapped(t, func(in []*column, row int) (T, error) { return parse(in[0].Bytes(row)) }, n)
}

// preferExact returns a literal's decimal form, if it has one.
func preferExact(n *node) *node {
	if n.exact != nil {
		if exact, err := n.exact(); err == nil {
			return exact
		}
	}
	return n
}

func toInt(n *node) *node {
	switch n = preferExact(n); {
	case n.is(texts):
		return parsed(n, intType, scalar.ParseInt)
	case n.is(signed | bools):
		return relabel(n, intType)
	case n.is(exacts):
		return toInteger(n, intType, towardZero)
	}
	return mapped(intType, func(in []*column, row int) (int64, error) {
		if v := in[0].Floats[row]; v >= -(1<<63) && v < 1<<63 {
			return int64(v), nil
		}
		return 0, errOverflow
	}, n)
}

func toFloat(n *node) *node {
	switch {
	case n.is(floats):
		return relabel(n, floatType) // A new node, so that float(0.1) is no longer a literal.
	case n.is(texts):
		return parsed(n, floatType, scalar.ParseFloat)
	case n.is(decimals):
		return decimalToFloat(n)
	case n.is(unsigned):
		return vector(floatType, intsToFloats[uint64], n)
	}
	return vector(floatType, intsToFloats[int64], n)
}

func intsToFloats[As int64 | uint64](_ *frame, out *column, in []*column) {
	for row, v := range in[0].Ints {
		out.Floats[row] = float64(As(v))
	}
}

// decimalToFloat gives the nearest float.
func decimalToFloat(n *node) *node {
	scale := n.typ.Scale
	unit := math.Pow10(scale)
	var text []byte
	return mapped(floatType, func(in []*column, row int) (float64, error) {
		v := in[0].Decimals[row]
		// Within these bounds both floats are exact, so the division rounds once.
		if x, fits := small(v); fits && -(1<<53) <= x && x <= 1<<53 && scale <= 22 {
			return float64(x) / unit, nil
		}
		text = scalar.AppendDecimal(text[:0], v, scale)
		return scalar.ParseFloat(text)
	}, n)
}

// scaledFloat converts an exact number times 10^scale, which is at least its own scale.
func scaledFloat(n *node, scale int) *node {
	shift := scale - n.typ.Scale
	if n.is(decimals) {
		n = relabel(n, decimalType(n.typ.Precision, 0))
	}
	if shift == 0 {
		return toFloat(n)
	}
	return floatArithmetic("*", toFloat(n), constant(&column{Type: floatType, Floats: []float64{math.Pow10(shift)}}))
}

func toDecimal(args []*node) (*node, error) {
	t, err := columnar.ParseType(fmt.Sprintf("decimal(%d,%d)", args[1].value.Ints[0], args[2].value.Ints[0]))
	if err != nil {
		return nil, err
	}
	n := preferExact(args[0])
	switch {
	case n.is(texts):
		parse := func(text []byte) (decimal128.Num, error) { return scalar.ParseDecimal(text, t.Precision, t.Scale) }
		return checkLiteral(parsed(n, t, parse), n)
	case n.is(floats):
		return floatToDecimal(n, t), nil
	}
	return rescale(widen(n), t, nearest), nil
}

// floatToDecimal rounds a float's shortest spelling, which is the one that users see.
func floatToDecimal(n *node, t columnar.Type) *node {
	var text []byte
	return mapped(t, func(in []*column, row int) (decimal128.Num, error) {
		x := in[0].Floats[row]
		if !isFinite(x) {
			return decimal128.Num{}, errNotFinite
		}
		text = strconv.AppendFloat(text[:0], math.Abs(x), 'f', -1, 64)
		var carry int64
		if point := bytes.IndexByte(text, '.'); point >= 0 && point+1+t.Scale < len(text) {
			carry = bit(text[point+1+t.Scale] >= '5')
			text = bytes.TrimSuffix(text[:point+1+t.Scale], []byte("."))
		}
		v, err := scalar.ParseDecimal(text, t.Precision, t.Scale)
		if err != nil {
			return v, err
		}
		v = v.Add(decimal128.FromI64(carry))
		if x < 0 {
			v = v.Negate()
		}
		return within(v, t.Precision)
	}, n)
}

func toString(n *node) *node {
	if n.is(texts) {
		return n
	}
	if n.is(binaries) {
		return bytesToString(n)
	}
	return textual(func(to []byte, in []*column, row int) []byte { return cell.Spell(to, in[0], row) }, n)
}

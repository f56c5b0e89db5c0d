package expr

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/big"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// Decimals that fit 64 bits take a fast path. The rest go through big.Ints that
// are reused, because decimal128's own Mul and Div allocate and wrap silently.

// smallDigits is the largest power of ten that fits an int64.
const smallDigits = 18

var errDigitsLost = errors.New("digits after the point would be lost")

// power is a power of ten.
type power struct {
	// small is zero if the power does not fit.
	small int64
	big   *big.Int
}

func powerOfTen(exponent int) power {
	p := power{big: decimal128.GetScaleMultiplier(exponent).BigInt()}
	if exponent <= smallDigits {
		p.small = p.big.Int64()
	}
	return p
}

func setBig(z *big.Int, v decimal128.Num) *big.Int {
	var buffer [16]byte
	magnitude := v.Abs()
	binary.BigEndian.PutUint64(buffer[:8], uint64(magnitude.HighBits()))
	binary.BigEndian.PutUint64(buffer[8:], magnitude.LowBits())
	z.SetBytes(buffer[:])
	if v.HighBits() < 0 {
		z.Neg(z)
	}
	return z
}

func fromBig(z *big.Int, precision int) (decimal128.Num, error) {
	if z.BitLen() > 127 {
		return decimal128.Num{}, errOverflow
	}
	var buffer [16]byte
	z.FillBytes(buffer[:])
	v := decimal128.New(int64(binary.BigEndian.Uint64(buffer[:8])), binary.BigEndian.Uint64(buffer[8:]))
	if z.Sign() < 0 {
		v = v.Negate()
	}
	return within(v, precision)
}

func within(v decimal128.Num, precision int) (decimal128.Num, error) {
	if !v.FitsInPrecision(int32(precision)) {
		return decimal128.Num{}, errOverflow
	}
	return v, nil
}

// aligner brings two decimals to the larger of their scales.
type aligner struct {
	left, right      power
	a, b, result, of big.Int
}

func newAligner(leftScale, rightScale int) *aligner {
	scale := max(leftScale, rightScale)
	return &aligner{left: powerOfTen(scale - leftScale), right: powerOfTen(scale - rightScale)}
}

// fast aligns operands that fit 64 bits. Each result is below 10^37.
func (l *aligner) fast(a, b decimal128.Num) (x, y decimal128.Num, ok bool) {
	lowA, fitsA := small(a)
	lowB, fitsB := small(b)
	return product(lowA, l.left.small), product(lowB, l.right.small), fitsA && fitsB && l.left.small != 0 && l.right.small != 0
}

func (l *aligner) slow(a, b decimal128.Num) (x, y *big.Int) {
	return l.a.Mul(setBig(&l.of, a), l.left.big), l.b.Mul(setBig(&l.of, b), l.right.big)
}

func (l *aligner) compare(out []int64, a, b *column, want *outcome) {
	for row := range out {
		if x, y, ok := l.fast(a.Decimals[row], b.Decimals[row]); ok {
			out[row] = want[1-bit(x.Less(y))+bit(y.Less(x))]
		} else {
			bigX, bigY := l.slow(a.Decimals[row], b.Decimals[row])
			out[row] = want[1+bigX.Cmp(bigY)]
		}
	}
}

// Result types have room for every result unless they are capped at 38 digits,
// and a fast path cannot reach 38 digits. So only slow paths check for overflow.
func decimalArithmetic(operator string, a, b *node) (*node, error) {
	l := newAligner(a.typ.Scale, b.typ.Scale)
	wholeA, wholeB, scale := wholeDigits(a.typ), wholeDigits(b.typ), max(a.typ.Scale, b.typ.Scale)
	switch operator {
	case "*":
		if scale = a.typ.Scale + b.typ.Scale; scale > columnar.MaxPrecision {
			return nil, fmt.Errorf("%s * %s has %d digits after the point, and a decimal holds %d: round() one side, or use float()",
				a, b, scale, columnar.MaxPrecision)
		}
		return vector(decimalType(wholeA+wholeB, scale), l.multiply, a, b), nil
	case "%":
		return mapped(decimalType(min(wholeA, wholeB), scale), l.remainder, a, b), nil
	case "-":
		b = negate(b)
	}
	return vector(decimalType(max(wholeA, wholeB)+1, scale), l.add, a, b), nil
}

func (l *aligner) add(f *frame, out *column, in []*column) {
	for row, a := range in[0].Decimals {
		b := in[1].Decimals[row]
		if x, y, ok := l.fast(a, b); ok {
			out.Decimals[row] = x.Add(y)
		} else {
			storeBig(f, out, row, l.result.Add(l.slow(a, b)))
		}
	}
}

func (l *aligner) multiply(f *frame, out *column, in []*column) {
	for row, a := range in[0].Decimals {
		b := in[1].Decimals[row]
		x, fitsX := small(a)
		if y, fitsY := small(b); fitsX && fitsY {
			out.Decimals[row] = product(x, y)
		} else {
			storeBig(f, out, row, l.result.Mul(setBig(&l.a, a), setBig(&l.b, b)))
		}
	}
}

func storeBig(f *frame, out *column, row int, z *big.Int) {
	var err error
	if out.Decimals[row], err = fromBig(z, out.Type.Precision); err != nil {
		f.fail(out, row, err)
	}
}

func (l *aligner) remainder(in []*column, row int) (decimal128.Num, error) {
	a, b := in[0].Decimals[row], in[1].Decimals[row]
	if b == (decimal128.Num{}) {
		return b, errZero
	}
	wideX, wideY, ok := l.fast(a, b)
	x, fitsX := small(wideX)
	if y, fitsY := small(wideY); ok && fitsX && fitsY {
		return decimal128.FromI64(x % y), nil
	}
	bigX, bigY := l.slow(a, b)
	l.of.QuoRem(bigX, bigY, &l.result)
	return fromBig(&l.result, columnar.MaxPrecision)
}

// rounding says what becomes of digits that a type has no room for.
type rounding int

const (
	refuse rounding = iota
	towardZero
	down
	up
	nearest // Halves go away from zero.
)

// step returns what to add to a truncated quotient, given the remainder's sign.
func (mode rounding) step(sign int64, halfOrMore bool) (int64, error) {
	switch {
	case mode == refuse && sign != 0:
		return 0, errDigitsLost
	case mode == down && sign < 0, mode == up && sign > 0, mode == nearest && halfOrMore:
		return sign, nil
	}
	return 0, nil
}

// rescale converts a decimal to another decimal type.
func rescale(n *node, t columnar.Type, mode rounding) *node {
	if t.Scale < n.typ.Scale {
		return dropDigits(n, t, mode)
	}
	if t.Scale == n.typ.Scale && t.Precision >= n.typ.Precision {
		return relabel(n, t)
	}
	unit := powerOfTen(t.Scale - n.typ.Scale)
	var value, scaled big.Int
	return mapped(t, func(in []*column, row int) (decimal128.Num, error) {
		v := in[0].Decimals[row]
		if x, fits := small(v); fits && unit.small != 0 {
			return within(product(x, unit.small), t.Precision)
		}
		return fromBig(scaled.Mul(setBig(&value, v), unit.big), t.Precision)
	}, n)
}

func dropDigits(n *node, t columnar.Type, mode rounding) *node {
	unit := powerOfTen(n.typ.Scale - t.Scale)
	half := new(big.Int).Rsh(unit.big, 1)
	var value, quotient, rest big.Int
	return mapped(t, func(in []*column, row int) (decimal128.Num, error) {
		v := in[0].Decimals[row]
		var sign int64
		var halfOrMore bool
		if x, fits := small(v); fits && unit.small != 0 {
			r := x % unit.small
			sign = bit(r > 0) - bit(r < 0)
			v, halfOrMore = decimal128.FromI64(x/unit.small), 2*r*sign >= unit.small
		} else {
			quotient.QuoRem(setBig(&value, v), unit.big, &rest)
			sign, halfOrMore = int64(rest.Sign()), rest.CmpAbs(half) >= 0
			var err error
			if v, err = fromBig(&quotient, t.Precision); err != nil {
				return v, err
			}
		}
		step, err := mode.step(sign, halfOrMore)
		if err != nil {
			return v, err
		}
		return within(v.Add(decimal128.FromI64(step)), t.Precision)
	}, n)
}

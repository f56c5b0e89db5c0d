package scalar

import (
	"math"
	"math/bits"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// AppendDecimal writes v / 10^scale with exactly scale digits after the point.
func AppendDecimal(dst []byte, v decimal128.Num, scale int) []byte {
	if v.Sign() < 0 {
		dst, v = append(dst, '-'), v.Negate()
	}
	var buffer [maxDigits + 2]byte
	digits := appendMagnitude(buffer[:0], uint64(v.HighBits()), v.LowBits())
	point := len(digits) - scale
	if point > 0 {
		dst, digits = append(dst, digits[:point]...), digits[point:]
	} else {
		dst = append(dst, '0')
	}
	if scale > 0 {
		dst = appendPadded(append(dst, '.'), digits, scale)
	}
	return dst
}

// appendMagnitude writes a number of at most 2^127, whose quotient by 10^19 fits a word.
func appendMagnitude(dst []byte, high, low uint64) []byte {
	if high == 0 {
		return strconv.AppendUint(dst, low, 10)
	}
	const lowDigits = 19
	upper, lower := bits.Div64(high, low, 1e19)
	var buffer [lowDigits]byte
	return appendPadded(strconv.AppendUint(dst, upper, 10), strconv.AppendUint(buffer[:0], lower, 10), lowDigits)
}

func appendPadded(dst, digits []byte, width int) []byte {
	for range width - len(digits) {
		dst = append(dst, '0')
	}
	return append(dst, digits...)
}

// AppendFloat writes the shortest text that reads back as v, with an exponent
// only where JavaScript uses one, or else NaN, Infinity or -Infinity.
func AppendFloat(dst []byte, v float64) []byte {
	size := math.Abs(v)
	switch {
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e21 || size < 1e-6 && size != 0:
		dst = strconv.AppendFloat(dst, v, 'e', -1, 64)
		if last := len(dst) - 1; dst[last-2] == '-' && dst[last-1] == '0' { // e-07 becomes e-7.
			dst = append(dst[:last-1], dst[last])
		}
		return dst
	}
	return strconv.AppendFloat(dst, v, 'f', -1, 64)
}

// AppendTime writes RFC 3339 in UTC, without trailing zeros in the fraction.
func AppendTime(dst []byte, t time.Time) []byte { return t.UTC().AppendFormat(dst, time.RFC3339Nano) }

// AppendTimestamp is AppendTime for nanoseconds since 1970.
func AppendTimestamp(dst []byte, nanos int64) []byte { return AppendTime(dst, time.Unix(0, nanos)) }

// AppendDate writes a date as 2024-12-31.
func AppendDate(dst []byte, days int64) []byte {
	return Midnight(days).AppendFormat(dst, time.DateOnly)
}

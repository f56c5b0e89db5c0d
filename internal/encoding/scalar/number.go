// Package scalar converts single values from and to text, exactly and without
// allocating. Its errors give only the reason: callers name the value.
package scalar

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strconv"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

const (
	// maxDigits is how many decimal digits always fit in 127 bits.
	maxDigits = 38
	// maxExponent outweighs the digits of any text, so larger ones need no counting.
	maxExponent = 1 << 40
)

var (
	errNotNumber = errors.New("not a number")
	errNotWhole  = errors.New("not a whole number")
	errRange     = errors.New("out of range")
	errDaysRange = errors.New("not a number of days from 1970 to a date in the years 1 to 9999")
	errDecimals  = errors.New("too many digits after the point")
)

// ParseInt reads any spelling of a whole number, such as 17850, 17850.0 or 1e1.
func ParseInt(text []byte) (int64, error) {
	n, err := parseScaled(text, 0, errNotWhole)
	if err != nil {
		return 0, err
	}
	return n.int64()
}

// ParseUint is [ParseInt] for unsigned numbers.
func ParseUint(text []byte) (uint64, error) {
	n, err := parseScaled(text, 0, errNotWhole)
	if err != nil {
		return 0, err
	}
	if n.high != 0 || n.negative && n.low != 0 {
		return 0, errRange
	}
	return n.low, nil
}

// ParseDays reads a date as a number of days since 1970, from year 1 to 9999.
func ParseDays(text []byte) (int64, error) {
	const first, last = -719162, 2932896
	days, err := ParseInt(text)
	if err == nil && (days < first || days > last) {
		return 0, errDaysRange
	}
	return days, err
}

// ParseDecimal returns the number times 10^scale. It never rounds.
func ParseDecimal(text []byte, precision, scale int) (decimal128.Num, error) {
	n, err := parseScaled(text, scale, errDecimals)
	if err != nil {
		return decimal128.Num{}, err
	}
	if n.digits > precision {
		return decimal128.Num{}, errRange
	}
	value := decimal128.New(int64(n.high), n.low)
	if n.negative {
		value = value.Negate()
	}
	return value, nil
}

// ParseFloat returns the nearest float. It also reads NaN, Infinity and -Infinity.
func ParseFloat(text []byte) (float64, error) {
	text = bytes.TrimSpace(text)
	for _, c := range text {
		if c|0x20 == 'x' || c == '_' { // Go's own spellings, which strconv would take.
			return 0, errNotNumber
		}
	}
	value, err := strconv.ParseFloat(borrow(text), 64)
	switch {
	case err == nil:
		return value, nil
	case errors.Is(err, strconv.ErrRange):
		return 0, errRange
	}
	return 0, errNotNumber
}

// borrow shows text as a string to a function that does not keep it.
func borrow(text []byte) string { return unsafe.String(unsafe.SliceData(text), len(text)) }

// whole is a sign and a magnitude of at most maxDigits digits.
type whole struct {
	high, low uint64
	digits    int
	negative  bool
}

// push appends a decimal digit to the magnitude.
func (n *whole) push(digit byte) {
	over, low := bits.Mul64(n.low, 10)
	low, carry := bits.Add64(low, uint64(digit), 0)
	n.high, n.low = n.high*10+over+carry, low
}

func (n *whole) int64() (int64, error) {
	switch {
	case n.high == 0 && n.negative && n.low <= 1<<63:
		return int64(-n.low), nil
	case n.high == 0 && n.low <= math.MaxInt64:
		return int64(n.low), nil
	}
	return 0, errRange
}

// parseScaled returns the number times 10^scale, or inexact if that is not whole.
func parseScaled(text []byte, scale int, inexact error) (whole, error) {
	var n whole
	text, n.negative = cutSign(bytes.TrimSpace(text))
	// Zeros are held back until another digit follows, so that the magnitude
	// never ends in one and is whole exactly when the exponent is not negative.
	zeros, point, end := 0, -1, 0
	for ; end < len(text); end++ {
		digit := text[end] - '0'
		if digit == 0 {
			zeros += min(n.digits, 1)
		} else if digit <= 9 {
			n.digits += zeros + 1
			if n.digits <= maxDigits {
				for range zeros {
					n.push(0)
				}
				n.push(digit)
			}
			zeros = 0
		} else if text[end] == '.' && point < 0 {
			point = end
		} else {
			break
		}
	}
	exponent, ok := parseExponent(text[end:])
	if !ok || end == 0 || end == 1 && point == 0 {
		return whole{}, errNotNumber
	}
	if point >= 0 {
		exponent -= int64(end - point - 1)
	}
	exponent += int64(zeros + scale)
	switch {
	case n.digits == 0:
		return n, nil
	case exponent < 0:
		return whole{}, inexact
	case int64(n.digits)+exponent > maxDigits:
		return whole{}, errRange
	}
	for range exponent {
		n.push(0)
	}
	n.digits += int(exponent)
	return n, nil
}

func parseExponent(text []byte) (exponent int64, ok bool) {
	if len(text) == 0 {
		return 0, true
	}
	digits, negative := cutSign(text[1:])
	for _, c := range digits {
		if c-'0' > 9 {
			return 0, false
		}
		exponent = min(exponent*10+int64(c-'0'), maxExponent)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, text[0]|0x20 == 'e' && len(digits) > 0
}

func cutSign(text []byte) (rest []byte, negative bool) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[1:], text[0] == '-'
	}
	return text, false
}

package cell

import (
	"fmt"
	"math"
	"math/big"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// maxUnscaledBytes leaves room for 38 digits and many trailing zeros.
const maxUnscaledBytes = 64

// AppendUnscaled adds a decimal as Java holds it: digits in big-endian two's complement, to be divided by 10^scale.
func AppendUnscaled(digits []byte, scale int, c *columnar.Column) error {
	if digits = TrimSign(digits); len(digits) > maxUnscaledBytes {
		return fmt.Errorf("a decimal of %d bytes does not fit %s", len(digits), c.Type)
	}
	negative := len(digits) > 0 && digits[0] >= 0x80
	if len(digits) <= 16 && scale >= 0 && scale <= columnar.MaxPrecision {
		var high, low uint64
		if negative {
			high, low = math.MaxUint64, math.MaxUint64
		}
		for _, b := range digits {
			high, low = high<<8|low>>56, low<<8|uint64(b)
		}
		return AppendDecimal(decimal128.New(int64(high), low), scale, c)
	}
	value := new(big.Int).SetBytes(digits)
	if negative {
		value.Sub(value, new(big.Int).Lsh(big.NewInt(1), uint(8*len(digits))))
	}
	const maxPlainScale = 200
	if scale < 0 || scale > maxPlainScale {
		return AppendRaw(fmt.Appendf(nil, "%de%d", value, -scale), c)
	}
	divisor := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(scale)), nil)
	return AppendRaw([]byte(new(big.Rat).SetFrac(value, divisor).FloatString(scale)), c)
}

// TrimSign drops the leading bytes that only repeat the sign of a number in two's complement.
func TrimSign(digits []byte) []byte {
	for len(digits) > 1 && digits[0] == byte(int8(digits[1])>>7) {
		digits = digits[1:]
	}
	return digits
}

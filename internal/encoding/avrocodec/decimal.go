package avrocodec

import (
	"errors"
	"fmt"
	"math"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

func parseTwosComplement(b []byte) (decimal128.Num, error) {
	if b = trimSign(b); len(b) == 0 {
		return decimal128.Num{}, errors.New("the decimal has no bytes")
	}
	high := int64(int8(b[0])) >> 7
	low := uint64(high)
	for _, digit := range b[:min(len(b), 16)] {
		high, low = high<<8|int64(low>>56), low<<8|uint64(digit)
	}
	if value := decimal128.New(high, low); len(b) <= 16 && high != math.MinInt64 && value.FitsInPrecision(columnar.MaxPrecision) {
		return value, nil
	}
	return decimal128.Num{}, fmt.Errorf("the decimal has more than %d digits", columnar.MaxPrecision)
}

// trimSign drops the leading bytes that only repeat a number's sign.
func trimSign(b []byte) []byte {
	for len(b) > 1 && b[0] == byte(int8(b[1])>>7) {
		b = b[1:]
	}
	return b
}

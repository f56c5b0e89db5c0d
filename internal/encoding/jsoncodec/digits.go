package jsoncodec

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// What is here spells values as [scalar] and strconv do, a word at a time. It may write to dst's capacity past what it adds.

const zeroDigits = lowBits * '0'

// eightDigits returns the digits of a number below 10^8, the first in the lowest byte. It splits
// them into fours, then pairs, then ones, dividing every part at once by a multiplication.
func eightDigits(n uint64) uint64 {
	upper := n * 109951163 >> 40
	w := upper | (n-upper*10000)<<32
	upper = w * 10486 >> 20 & 0x0000007f0000007f
	w = upper | (w-upper*100)<<16
	upper = w * 103 >> 10 & 0x000f000f000f000f
	return upper | (w-upper*10)<<8
}

func appendInt(dst []byte, value int64) []byte {
	n := uint64(value)
	if value < 0 {
		dst, n = append(dst, '-'), -n
	}
	if n >= 1e8 {
		return binary.LittleEndian.AppendUint64(appendInt(dst, int64(n/1e8)), eightDigits(n%1e8)|zeroDigits)
	}
	w := eightDigits(n)
	zeros := bits.TrailingZeros64(w|1<<56) >> 3 // The last digit stays, even if it is 0.
	return binary.LittleEndian.AppendUint64(dst, (w|zeroDigits)>>(8*zeros&63))[:len(dst)+8-zeros]
}

func appendDecimal(dst []byte, value decimal128.Num, scale int) []byte {
	low := int64(value.LowBits())
	if value.HighBits() != 0 || low < 0 || scale < 1 || scale > 8 {
		return scalar.AppendDecimal(dst, value, scale)
	}
	one := [...]int64{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8}[scale]
	dst = append(appendInt(dst, low/one), '.')
	return binary.LittleEndian.AppendUint64(dst, (eightDigits(uint64(low%one))|zeroDigits)>>(64-8*scale))[:len(dst)+scale]
}

// clock writes timestamps. It keeps the spelling of the last one's day, which the next is likely to share.
type clock struct {
	day uint64
	// date is such as `"2024-12-31T`, or all zeros at first.
	date [12]byte
}

// appendTime adds a time that is not before 1970, in quotes.
func (c *clock) appendTime(dst []byte, nanos int64) []byte {
	seconds, fraction := uint64(nanos)/1e9, uint64(nanos)%1e9
	if day := seconds / scalar.SecondsPerDay; day != c.day || c.date[0] == 0 {
		c.day, c.date[0], c.date[11] = day, '"', 'T'
		copy(c.date[1:], scalar.AppendDate(c.date[1:1], int64(day)))
	}
	seconds %= scalar.SecondsPerDay
	// The digits are hh0mm0ss, and a colon is ten above a zero.
	const colons = 10<<16 | 10<<40
	dst = binary.LittleEndian.AppendUint64(append(dst, c.date[:]...), eightDigits(seconds/3600*1e6+seconds/60%60*1e3+seconds%60)|colons|zeroDigits)
	if fraction != 0 {
		w := eightDigits(fraction % 1e8)
		dst = binary.LittleEndian.AppendUint64(append(dst, '.', '0'+byte(fraction/1e8)), w|zeroDigits)
		dst = dst[:len(dst)-bits.LeadingZeros64(w)>>3]
	}
	return append(dst, 'Z', '"')
}

package keyed

import (
	"encoding/binary"
	"math"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// speltIntBytes is the length of an integer that is not null.
const speltIntBytes = 9

// AppendKey spells one row of the key columns as bytes that are equal exactly
// when the keys are: null equals null, -0 equals 0, and NaN equals NaN.
func AppendKey(dst []byte, columns []*columnar.Column, row int) []byte {
	for _, c := range columns {
		dst = appendValue(dst, c, row, true)
	}
	return dst
}

func appendValue(dst []byte, c *columnar.Column, row int, asKey bool) []byte {
	if c.IsNull(row) {
		return append(dst, 0)
	}
	if c.IsClamped(row) {
		return appendFar(append(dst, farTag), c.Time(row))
	}
	dst = append(dst, 1)
	switch c.Type.Kind {
	case columnar.Float64:
		value := c.Floats[row]
		if asKey && value == 0 {
			value = 0
		} else if asKey && math.IsNaN(value) {
			value = math.NaN()
		}
		return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value))
	case columnar.Decimal:
		dst = binary.LittleEndian.AppendUint64(dst, c.Decimals[row].LowBits())
		return binary.LittleEndian.AppendUint64(dst, uint64(c.Decimals[row].HighBits()))
	case columnar.String, columnar.Bytes:
		value := c.Bytes(row)
		return append(binary.AppendUvarint(dst, uint64(len(value))), value...)
	case columnar.List:
		dst = binary.AppendUvarint(dst, uint64(c.Offsets[row+1]-c.Offsets[row]))
		for element := c.Offsets[row]; element < c.Offsets[row+1]; element++ {
			dst = appendValue(dst, c.Children[0], int(element), asKey)
		}
		return dst
	case columnar.Struct:
		for _, child := range c.Children {
			dst = appendValue(dst, child, row, asKey)
		}
		return dst
	default:
		return binary.LittleEndian.AppendUint64(dst, uint64(c.Ints[row]))
	}
}

// readValue appends to c the value that appendValue spelt, and returns what follows it.
func readValue(src []byte, c *columnar.Column) []byte {
	if src[0] == 0 {
		c.AppendNull()
		return src[1:]
	}
	if src[0] == farTag {
		c.AppendTime(readFar(src[1:]))
		return src[1+farBytes:]
	}
	src = src[1:]
	switch c.Type.Kind {
	case columnar.Float64:
		c.Floats = append(c.Floats, math.Float64frombits(binary.LittleEndian.Uint64(src)))
		return src[8:]
	case columnar.Decimal:
		c.Decimals = append(c.Decimals, decimal128.New(int64(binary.LittleEndian.Uint64(src[8:])), binary.LittleEndian.Uint64(src)))
		return src[16:]
	case columnar.String, columnar.Bytes:
		length, width := binary.Uvarint(src)
		c.AppendBytes(src[width:][:length])
		return src[width:][length:]
	case columnar.List:
		length, width := binary.Uvarint(src)
		for src = src[width:]; length > 0; length-- {
			src = readValue(src, c.Children[0])
		}
		c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
		return src
	case columnar.Struct:
		for _, child := range c.Children {
			src = readValue(src, child)
		}
		return src
	default:
		c.Ints = append(c.Ints, int64(binary.LittleEndian.Uint64(src)))
		return src[8:]
	}
}

package avrocodec

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/hex"
	"math"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// scalarWriter returns nil if the type cannot hold the column.
func scalarWriter(n *node, t columnar.Type, path string) writer {
	isWhole := t.Kind == columnar.Int32 || t.Kind == columnar.Int64 || t.Kind == columnar.Uint64
	isText := t.Kind == columnar.String
	switch {
	case n.kind == kindBoolean && t.Kind == columnar.Bool:
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			return append(dst, byte(c.Ints[row])), nil
		}
	case n.kind == kindInt || n.kind == kindLong:
		isCount := n.meaning == plain && (t.Kind == columnar.Bool || t.Kind == columnar.Date && t.Unit != 0)
		if isWhole || isCount || t.Kind == columnar.Date && n.meaning == meansDate {
			return wholeWriter(n, 1, 1, path)
		}
		if t.Kind == columnar.Date && n.meaning == meansTimestamp {
			return wholeWriter(n, 24*time.Hour, n.unit, path)
		}
		if unit := cmp.Or(n.unit, t.Unit); t.Kind == columnar.Timestamp && unit != 0 && n.meaning != meansTimeOfDay {
			return wholeWriter(n, time.Nanosecond, unit, path)
		}
	case (n.kind == kindFloat || n.kind == kindDouble) && (isWhole || t.Kind == columnar.Float64):
		return floatWriter(n, path)
	case n.meaning == meansDecimal && (isWhole || t.Kind == columnar.Decimal) && n.scale >= 0 && n.scale <= columnar.MaxPrecision:
		return decimalWriter(n, path)
	case n.isVariableDecimal() && t.Kind == columnar.Decimal:
		return writeVariableDecimal
	case n.spells == columnar.Date && t.Kind == columnar.Date:
		return writeIsoDate
	case n.meaning == meansUUID && isText:
		return uuidWriter(path)
	case n.kind == kindEnum && isText:
		indexes := n.symbolIndexes()
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			if i, known := indexes[string(c.Bytes(row))]; known {
				return binary.AppendVarint(dst, i), nil
			}
			return nil, errorAt(path, "%.48q is not a symbol of Avro %s", c.Bytes(row), n)
		}
	case n.kind == kindString && (t.Kind == columnar.Timestamp || t.Kind == columnar.Date || t.Kind == columnar.Decimal || isWhole):
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			var room [48]byte
			return appendSized(dst, cell.Spell(room[:0], c, row)), nil
		}
	case n.kind == kindString && isText, n.kind == kindBytes && (t.Kind == columnar.Bytes || isText && n.meaning == plain):
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			return appendSized(dst, c.Bytes(row)), nil
		}
	case n.kind == kindFixed && (t.Kind == columnar.Bytes || isText && n.meaning == plain):
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			if size := len(c.Bytes(row)); size != n.size {
				return nil, errorAt(path, "it has %d bytes, but Avro %s takes %d", size, n, n.size)
			}
			return append(dst, c.Bytes(row)...), nil
		}
	}
	return nil
}

func misfit(n *node, c *columnar.Column, row int, path string) error {
	return errorAt(path, "%s does not fit Avro %s exactly", cell.Spell(nil, c, row), n)
}

func wholeWriter(n *node, from, to time.Duration, path string) writer {
	return func(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
		value := c.Ints[row]
		if c.Type.Kind == columnar.Timestamp {
			value, err = cell.Count(c, row, to)
		} else if from != to {
			value, err = rescale(value, from, to)
		}
		if err != nil {
			return nil, errorAt(path, "%s: %w", cell.Spell(nil, c, row), err)
		}
		if value < 0 && c.Type.Kind == columnar.Uint64 || n.kind == kindInt && value != int64(int32(value)) {
			return nil, misfit(n, c, row, path)
		}
		return binary.AppendVarint(dst, value), nil
	}
}

func floatWriter(n *node, path string) writer {
	return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
		var value float64
		exact := true
		switch c.Type.Kind {
		case columnar.Float64:
			value = c.Floats[row]
		case columnar.Uint64:
			value = float64(uint64(c.Ints[row]))
			exact = value < 1<<64 && uint64(value) == uint64(c.Ints[row])
		default:
			value = float64(c.Ints[row])
			exact = value < 1<<63 && int64(value) == c.Ints[row]
		}
		narrow := float32(value)
		switch {
		case !exact, n.kind == kindFloat && c.Type.Kind != columnar.Float64 && float64(narrow) != value:
			return nil, misfit(n, c, row, path)
		case n.kind == kindDouble:
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(value)), nil
		case math.IsInf(float64(narrow), 0) && !math.IsInf(value, 0):
			return nil, errorAt(path, "%g does not fit Avro float", value)
		}
		return binary.LittleEndian.AppendUint32(dst, math.Float32bits(narrow)), nil
	}
}

func decimalWriter(n *node, path string) writer {
	precision := min(n.precision, columnar.MaxPrecision)
	return func(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
		var room [48]byte
		var value decimal128.Num
		if c.Type.Kind == columnar.Decimal && c.Type.Scale == n.scale && c.Type.Precision <= precision {
			value = c.Decimals[row]
		} else if value, err = scalar.ParseDecimal(cell.Spell(room[:0], c, row), precision, n.scale); err != nil {
			return nil, misfit(n, c, row, path)
		}
		digits := binary.BigEndian.AppendUint64(room[:0], uint64(value.HighBits()))
		digits = cell.TrimSign(binary.BigEndian.AppendUint64(digits, value.LowBits()))
		if n.kind == kindBytes {
			return appendSized(dst, digits), nil
		}
		if len(digits) > n.size || n.size > maxFixedDecimalBytes {
			return nil, misfit(n, c, row, path)
		}
		for range n.size - len(digits) {
			dst = append(dst, byte(value.HighBits()>>63))
		}
		return append(dst, digits...), nil
	}
}

// maxFixedDecimalBytes keeps a schema from asking for gigabytes of padding.
const maxFixedDecimalBytes = 1 << 10

func uuidWriter(path string) writer {
	return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
		text := c.Bytes(row)
		valid := len(text) == 36 && bytes.Equal([]byte{text[8], text[13], text[18], text[23]}, []byte("----"))
		if valid {
			for _, group := range [...][]byte{text[:8], text[9:13], text[14:18], text[19:23], text[24:]} {
				var err error
				dst, err = hex.AppendDecode(dst, group)
				valid = valid && err == nil
			}
		}
		if !valid {
			return nil, errorAt(path, "%.48q is not a UUID", text)
		}
		return dst, nil
	}
}

package cell

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// ErrNotBase64 says that text does not spell bytes.
var ErrNotBase64 = errors.New("not a string in base64")

// ErrColumnFull says that a column's offsets have no room for a value.
var ErrColumnFull = errors.New("the column would pass 2 GiB: use smaller batches")

var (
	errNotBool    = errors.New("not true, false, 1 or 0")
	errInt32Range = errors.New("out of range")
)

// AppendText adds the value that text spells, which for bytes is base64. The type is not nested, and the text is UTF-8.
func AppendText(typ *columnar.Type, text []byte, c *columnar.Column) error {
	if len(c.Data)+len(text) > math.MaxInt32 {
		return ErrColumnFull
	}
	switch typ.Kind {
	case columnar.String:
		c.AppendBytes(text)
		return nil
	case columnar.Bytes:
		return appendBase64(text, c)
	case columnar.Float64:
		value, err := scalar.ParseFloat(text)
		c.Floats = append(c.Floats, value)
		return err
	case columnar.Decimal:
		value, err := scalar.ParseDecimal(text, typ.Precision, typ.Scale)
		c.Decimals = append(c.Decimals, value)
		return err
	case columnar.Timestamp:
		value, err := parseTimestamp(typ, text)
		c.AppendTime(value)
		return err
	default:
		value, err := parseInts(typ, text)
		c.Ints = append(c.Ints, value)
		return err
	}
}

// AppendRaw is [AppendText] for a binary format: bytes are not in base64, and its error shows the value.
func AppendRaw(text []byte, c *columnar.Column) error {
	if c.Type.Kind != columnar.String && c.Type.Kind != columnar.Bytes {
		if err := AppendText(&c.Type, text, c); err != nil {
			return fmt.Errorf("cannot read %.48q as %s: %w", string(text), c.Type, err)
		}
		return nil
	}
	if len(c.Data)+len(text) > math.MaxInt32 {
		return ErrColumnFull
	}
	c.AppendBytes(text)
	return nil
}

// Spell appends a row's text, without quotes. The row is not null, and its type is not nested.
func Spell(dst []byte, c *columnar.Column, row int) []byte {
	switch c.Type.Kind {
	case columnar.Bool:
		return strconv.AppendBool(dst, c.Ints[row] != 0)
	case columnar.Uint64:
		return strconv.AppendUint(dst, uint64(c.Ints[row]), 10)
	case columnar.Float64:
		return scalar.AppendFloat(dst, c.Floats[row])
	case columnar.Decimal:
		return scalar.AppendDecimal(dst, c.Decimals[row], c.Type.Scale)
	case columnar.String, columnar.Bytes:
		return append(dst, c.Bytes(row)...)
	case columnar.Date:
		return scalar.AppendDate(dst, c.Ints[row])
	case columnar.Timestamp:
		return scalar.AppendTime(dst, c.Time(row))
	}
	return strconv.AppendInt(dst, c.Ints[row], 10)
}

func parseTimestamp(typ *columnar.Type, text []byte) (time.Time, error) {
	switch {
	case typ.Unit != 0:
		return scalar.ParseTimestampUnit(text, typ.Unit)
	case typ.Layout != "":
		return scalar.ParseTimestampLayout(text, typ.Layout)
	}
	return scalar.ParseTimestamp(text)
}

// parseInts reads a value of any other type that is held in Column.Ints.
func parseInts(typ *columnar.Type, text []byte) (int64, error) {
	switch kind := typ.Kind; {
	case kind == columnar.Bool:
		return parseBool(text)
	case kind == columnar.Uint64:
		value, err := scalar.ParseUint(text)
		return int64(value), err
	case kind == columnar.Date && typ.Layout != "":
		return scalar.ParseDateLayout(text, typ.Layout)
	case kind == columnar.Date && typ.Unit != 0:
		return scalar.ParseDays(text)
	case kind == columnar.Date:
		return scalar.ParseDate(text)
	}
	value, err := scalar.ParseInt(text)
	if typ.Kind == columnar.Int32 && value != int64(int32(value)) {
		return 0, errInt32Range
	}
	return value, err
}

func parseBool(text []byte) (int64, error) {
	switch string(text) {
	case "true", "1":
		return 1, nil
	case "false", "0":
		return 0, nil
	}
	return 0, errNotBool
}

// appendBase64 takes either alphabet, padded or not, as Protobuf's JSON does.
func appendBase64(text []byte, c *columnar.Column) error {
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.AppendDecode(c.Data, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		return ErrNotBase64
	}
	c.Data, c.Offsets = decoded, append(c.Offsets, int32(len(decoded)))
	return nil
}

package tablefile

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

const (
	secondsPerDay = 24 * 60 * 60
	// maxElements bounds one list, since an array of nulls can claim any length.
	maxElements = 1 << 26
)

// addArrays adds rows from arrays, which positions index.
func (t *table) addArrays(arrays []arrow.Array, positions []int, rows int) error {
	for row := range rows {
		err := safely(func() error {
			return fill(t.batch.Columns, t.schema, positions, func(c *columnar.Column, at int) error { return appendArrow(c, arrays[at], row) })
		})
		if err != nil {
			return fmt.Errorf("row %d: %w", t.rows+1, err)
		}
		if err := t.endRow(); err != nil {
			return err
		}
	}
	return nil
}

func fieldNames(fields []arrow.Field) []string {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	return names
}

// appendArrow adds one value, if the column's type can hold it unchanged.
// Values are judged, not types: a column of nulls may have any type.
func appendArrow(c *columnar.Column, from arrow.Array, row int) error {
	if from.DataType().ID() == arrow.NULL || from.IsNull(row) {
		c.AppendNull()
		return nil
	}
	if coded, ok := from.(*array.Dictionary); ok {
		return appendArrow(c, coded.Dictionary(), coded.GetValueIndex(row))
	}
	kind := c.Type.Kind
	if kind == columnar.String && c.Type.Layout == AsText.Layout {
		return appendText(c, []byte(textOf(from, row)))
	}
	if t, isTime := timeAt(from, row); isTime {
		return appendTime(c, from, t)
	}
	switch from := from.(type) {
	case *array.Struct:
		if kind == columnar.Struct {
			positions, err := locate(fieldNames(from.DataType().(*arrow.StructType).Fields()), c.Type.Fields, nil)
			if err != nil {
				return err
			}
			return fill(c.Children, c.Type.Fields, positions, func(c *columnar.Column, at int) error { return appendArrow(c, from.Field(at), row) })
		}
	case array.ListLike:
		if kind == columnar.List {
			return appendElements(c, from, row)
		}
	case interface{ Value(row int) string }:
		if kind != columnar.Bytes { // The text could be the bytes, or their base64.
			return appendSpelt(c, []byte(from.Value(row)))
		}
	case interface{ Value(row int) []byte }:
		if kind == columnar.Bytes {
			c.AppendBytes(from.Value(row))
			return nil
		}
		if kind == columnar.String {
			return appendText(c, from.Value(row))
		}
	case *array.Boolean:
		if kind == columnar.Bool {
			return appendText(c, strconv.AppendBool(nil, from.Value(row)))
		}
	default:
		if kind == columnar.Int32 || kind == columnar.Int64 || kind == columnar.Uint64 || kind == columnar.Float64 || kind == columnar.Decimal {
			return appendNumber(c, from, row)
		}
	}
	return mismatch(c, from.DataType())
}

func timeAt(from arrow.Array, row int) (_ time.Time, isTime bool) {
	switch from := from.(type) {
	case *array.Date32:
		return time.Unix(int64(from.Value(row))*secondsPerDay, 0), true
	case *array.Date64:
		return time.UnixMilli(int64(from.Value(row))), true
	case *array.Timestamp:
		unit := int64(from.DataType().(*arrow.TimestampType).Unit.Multiplier())
		value, perSecond := int64(from.Value(row)), int64(time.Second)/unit
		return time.Unix(value/perSecond, value%perSecond*unit), true
	case int96Array:
		return from.time(row), true
	}
	return time.Time{}, false
}

func mismatch(c *columnar.Column, from arrow.DataType) error {
	return fmt.Errorf("the file has %s where %s is needed: cast the column", from, c.Type)
}

func appendElements(c *columnar.Column, from array.ListLike, row int) error {
	start, end := from.ValueOffsets(row)
	if start < 0 || start > end || end > int64(from.ListValues().Len()) {
		return damaged(errors.New("a list's offsets are out of order"))
	}
	if end-start > maxElements {
		return fmt.Errorf("a list has %d elements, and the limit is %d", end-start, maxElements)
	}
	for i := start; i < end; i++ {
		if err := appendArrow(c.Children[0], from.ListValues(), int(i)); err != nil {
			return err
		}
	}
	return endList(c)
}

// endList makes a row of the elements that were added since the last.
func endList(c *columnar.Column) error {
	elements := c.Children[0]
	for i := int(c.Offsets[c.Len()]); c.Type.IsMap() && i < elements.Len(); i++ {
		if elements.Children[0].IsNull(i) {
			return errors.New("a map's key is null")
		}
	}
	c.Offsets = append(c.Offsets, int32(elements.Len()))
	return nil
}

func appendTime(c *columnar.Column, from arrow.Array, t time.Time) error {
	days := t.Unix() / secondsPerDay
	switch kind := c.Type.Kind; {
	case kind == columnar.Timestamp:
		return cell.AppendInstant(t, c)
	case kind == columnar.Date && time.Unix(int64(int32(days))*secondsPerDay, 0).Equal(t):
		c.Ints = append(c.Ints, days)
	case kind == columnar.Date:
		return unreadable(c, t.UTC().AppendFormat(nil, time.RFC3339Nano), errors.New("not the start of a day in UTC"))
	default:
		return mismatch(c, from.DataType())
	}
	return nil
}

// appendNumber goes through exact text, whose parsers know every limit.
func appendNumber(c *columnar.Column, from arrow.Array, row int) error {
	var text []byte
	switch typed := from.(type) {
	case *array.Float64:
		return appendFloat(c, typed.Value(row), exactInFloat)
	case *array.Float32:
		return appendFloat(c, float64(typed.Value(row)), 1<<24)
	case *array.Float16:
		return appendFloat(c, fromHalf(typed.Value(row).Uint16()), 1<<11)
	case *array.Decimal128:
		if scale := int(typed.DataType().(*arrow.Decimal128Type).Scale); scale >= 0 && scale <= columnar.MaxPrecision {
			text = scalar.AppendDecimal(nil, typed.Value(row), scale)
		}
	case *array.Decimal256:
		text = fmt.Appendf(nil, "%se%d", typed.Value(row).BigInt(), -typed.DataType().(*arrow.Decimal256Type).Scale)
	default:
		if arrow.IsInteger(from.DataType().ID()) {
			text = []byte(from.ValueStr(row))
		}
	}
	if text == nil {
		return mismatch(c, from.DataType())
	}
	if err := appendText(c, text); err != nil || c.Type.Kind != columnar.Float64 {
		return err
	}
	// A float stands for its exact value, and for its shortest spelling, such as 0.1.
	float := c.Floats[len(c.Floats)-1]
	wanted, ok := new(big.Rat).SetString(string(text))
	shortest, _ := new(big.Rat).SetString(strconv.FormatFloat(float, 'e', -1, 64))
	if !ok || wanted.Cmp(shortest) != 0 && wanted.Cmp(new(big.Rat).SetFloat64(float)) != 0 {
		return unreadable(c, text, errors.New("it would lose digits"))
	}
	return nil
}

// fromHalf widens a float16. Arrow's own conversion misreads those below 2^-14.
func fromHalf(bits uint16) float64 {
	exponent, fraction := int(bits>>10&0x1f), float64(bits&0x3ff)
	size := math.Ldexp(1024+fraction, exponent-25)
	switch {
	case exponent == 0:
		size = math.Ldexp(fraction, -24)
	case exponent == 0x1f && fraction == 0:
		size = math.Inf(1)
	case exponent == 0x1f:
		return math.NaN()
	}
	if bits>>15 == 1 {
		return -size
	}
	return size
}

func appendFloat(c *columnar.Column, value, exactBelow float64) error {
	if c.Type.Kind == columnar.Float64 {
		c.Floats = append(c.Floats, value)
		return nil
	}
	text := scalar.AppendFloat(nil, value)
	if math.Abs(value) >= exactBelow {
		return unreadable(c, text, errRounded)
	}
	return appendText(c, text)
}

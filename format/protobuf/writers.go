package protobuf

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

func newWriter(field protoreflect.FieldDescriptor, t columnar.Type, path string) (writeValue, error) {
	if field.Message() != nil && t.Kind == columnar.Struct {
		e, err := newEncoder(field.Message(), t.Fields, path)
		return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
			return e.AppendRow(dst, c.Children, row)
		}, err
	}
	natural, write := scalarType(field), integerWriter(field.Kind())
	switch kind, meaning := field.Kind(), meaningOf(field); {
	case meaning == wrapper:
		value, err := newFieldEncoder(part(field, 0), t, path)
		return value.appendField, err
	case meaning == timestamp:
		write = writeTimestamp
	case meaning == date:
		write = writeDate
	case meaning == decimal, meaning == variableDecimal:
		if _, declared := decimalType(field); !declared && t.Kind == columnar.Decimal {
			natural = t
		}
		write = writeDecimal
		if meaning == variableDecimal {
			write = writeVariableDecimal
		}
	case kind == protoreflect.EnumKind && t.Kind == columnar.String:
		write = enumWriter(field.Enum())
	case kind == protoreflect.EnumKind:
		natural.Kind = columnar.Int32
	case kind == protoreflect.StringKind, kind == protoreflect.BytesKind:
		write = writeBytes
	case kind == protoreflect.FloatKind:
		write = writeFloat
	case kind == protoreflect.DoubleKind:
		write = writeDouble
	}
	switch {
	case (t.Unit != 0 || t.Kind == columnar.Bool) && (natural.Kind == columnar.Int64 || natural.Kind == columnar.Int32):
		return countingUnits(t.Unit, write), nil
	case !converts(t.Kind, natural):
		return nil, cannotWrite(field, t, path)
	case t.Equal(natural), t.Kind == columnar.Int32 && natural.Kind == columnar.Int64, t.Kind == columnar.Int64 && natural.Kind == columnar.Int32:
		return write, nil
	}
	return converting(natural, write), nil
}

// converting passes a value through its text, so that it arrives exactly or not at all.
func converting(to columnar.Type, write writeValue) writeValue {
	var text []byte
	converted := columnar.NewColumn(to)
	return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
		text, _ = jsoncodec.AppendKey(text[:0], []*columnar.Column{c}, row)
		converted.Truncate(0)
		if err := appendText(text, false, converted); err != nil {
			return nil, err
		}
		return write(dst, converted, 0)
	}
}

// countingUnits writes a timestamp, date or boolean as the number that its type says it was read from.
func countingUnits(unit time.Duration, write writeValue) writeValue {
	count := &columnar.Column{Ints: []int64{0}}
	return func(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
		if count.Ints[0], err = cell.Count(c, row, unit); err != nil {
			return nil, err
		}
		return write(dst, count, 0)
	}
}

func integerWriter(kind protoreflect.Kind) writeValue {
	low, high := int64(math.MinInt64), int64(math.MaxInt64)
	switch kind {
	case protoreflect.Int32Kind, protoreflect.Sint32Kind, protoreflect.Sfixed32Kind, protoreflect.EnumKind:
		low, high = math.MinInt32, math.MaxInt32
	case protoreflect.Uint32Kind, protoreflect.Fixed32Kind:
		low, high = 0, math.MaxUint32
	}
	wire, zigzag := kinds[kind].wire, kinds[kind].family == "zigzag"
	return func(dst []byte, c *columnar.Column, row int) ([]byte, error) {
		switch value := c.Ints[row]; {
		case value < low || value > high:
			return nil, fmt.Errorf("%d is out of range for %s", value, kind)
		case zigzag:
			return protowire.AppendVarint(dst, protowire.EncodeZigZag(value)), nil
		case wire == protowire.Fixed32Type:
			return protowire.AppendFixed32(dst, uint32(value)), nil
		case wire == protowire.Fixed64Type:
			return protowire.AppendFixed64(dst, uint64(value)), nil
		default:
			return protowire.AppendVarint(dst, uint64(value)), nil
		}
	}
}

func enumWriter(enum protoreflect.EnumDescriptor) writeValue {
	numbers := map[string]int64{}
	for i := range enum.Values().Len() {
		numbers[string(enum.Values().Get(i).Name())] = int64(enum.Values().Get(i).Number())
	}
	return func(dst []byte, c *columnar.Column, row int) (_ []byte, err error) {
		number, known := numbers[string(c.Bytes(row))]
		if !known {
			if number, err = strconv.ParseInt(string(c.Bytes(row)), 10, 32); err != nil {
				return nil, fmt.Errorf("%.48q is not a value of %s", c.Bytes(row), enum.FullName())
			}
		}
		return protowire.AppendVarint(dst, uint64(number)), nil
	}
}

func writeBytes(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	return append(dst, c.Bytes(row)...), nil
}

func writeDouble(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	return protowire.AppendFixed64(dst, math.Float64bits(c.Floats[row])), nil
}

func writeFloat(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	narrow := float32(c.Floats[row])
	if math.IsInf(float64(narrow), 0) && !math.IsInf(c.Floats[row], 0) {
		return nil, fmt.Errorf("%g is out of range for float", c.Floats[row])
	}
	return protowire.AppendFixed32(dst, math.Float32bits(narrow)), nil
}

func appendPart(dst []byte, number protowire.Number, value int64) []byte {
	if value == 0 {
		return dst
	}
	return protowire.AppendVarint(protowire.AppendTag(dst, number, protowire.VarintType), uint64(value))
}

func writeTimestamp(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	t := c.Time(row)
	return appendPart(appendPart(dst, 1, t.Unix()), 2, int64(t.Nanosecond())), nil
}

func writeDate(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	year, month, day := scalar.Midnight(c.Ints[row]).Date()
	if year < 1 || year > 9999 {
		return nil, fmt.Errorf("the year %d is out of range for google.type.Date", year)
	}
	return appendPart(appendPart(appendPart(dst, 1, int64(year)), 2, int64(month)), 3, int64(day)), nil
}

func appendUnscaled(dst []byte, number protowire.Number, c *columnar.Column, row int) []byte {
	var room [16]byte
	binary.BigEndian.PutUint64(room[:], uint64(c.Decimals[row].HighBits()))
	binary.BigEndian.PutUint64(room[8:], c.Decimals[row].LowBits())
	return protowire.AppendBytes(protowire.AppendTag(dst, number, protowire.BytesType), cell.TrimSign(room[:]))
}

func writeDecimal(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	dst = appendUnscaled(dst, 1, c, row)
	return appendPart(appendPart(dst, 2, int64(c.Type.Precision)), 3, int64(c.Type.Scale)), nil
}

func writeVariableDecimal(dst []byte, c *columnar.Column, row int) ([]byte, error) {
	return appendUnscaled(appendPart(dst, 1, int64(c.Type.Scale)), 2, c, row), nil
}

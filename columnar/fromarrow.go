package columnar

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/internal/encoding/scalar"
)

var arrowKinds = map[arrow.Type]Kind{
	arrow.BOOL: Bool, arrow.INT8: Int32, arrow.INT16: Int32, arrow.INT32: Int32, arrow.UINT8: Int32, arrow.UINT16: Int32,
	arrow.UINT32: Int64, arrow.INT64: Int64, arrow.UINT64: Uint64, arrow.FLOAT32: Float64, arrow.FLOAT64: Float64,
	arrow.DECIMAL128: Decimal, arrow.STRING: String, arrow.LARGE_STRING: String, arrow.BINARY: Bytes, arrow.LARGE_BINARY: Bytes,
	arrow.DATE32: Date, arrow.TIMESTAMP: Timestamp, arrow.LIST: List, arrow.LARGE_LIST: List, arrow.MAP: List, arrow.STRUCT: Struct,
}

// FromRecord copies an Arrow record into a new batch. Narrower numbers are
// widened and timestamps become nanoseconds.
func FromRecord(record arrow.Record) (batch *Batch, err error) {
	defer func() { // Arrow checks no length until a buffer is read.
		if cause := recover(); cause != nil {
			batch, err = nil, fmt.Errorf("malformed Arrow record: %v", cause)
		}
	}()
	batch = &Batch{Rows: int(record.NumRows())}
	if batch.Schema, err = schemaOf(record.Schema().Fields()); err != nil {
		return nil, err
	}
	for i, f := range batch.Schema {
		c, err := importColumn(f.Type, record.Column(i).Data(), 0, batch.Rows)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		batch.Columns = append(batch.Columns, c)
	}
	return batch, nil
}

func schemaOf(fields []arrow.Field) (Schema, error) {
	var schema Schema
	for _, f := range fields {
		t, err := typeOf(f.Type)
		if err != nil {
			return nil, fmt.Errorf("column %q: %w", f.Name, err)
		}
		schema = append(schema, Field{Name: f.Name, Type: t})
	}
	return schema, nil
}

func typeOf(dataType arrow.DataType) (t Type, err error) {
	kind, supported := arrowKinds[dataType.ID()]
	t.Kind = kind
	switch dataType := dataType.(type) {
	case *arrow.Decimal128Type:
		t.Precision, t.Scale = int(dataType.Precision), int(dataType.Scale)
		supported = t.Scale >= 0 && max(t.Scale, 1) <= t.Precision && t.Precision <= MaxPrecision
	case *arrow.StructType:
		t.Fields, err = schemaOf(dataType.Fields())
		supported = dataType.NumFields() > 0
	case *arrow.MapType:
		key, keyErr := typeOf(dataType.KeyType())
		value, valueErr := typeOf(dataType.ItemType())
		t, err, supported = MapOf(key, value), cmp.Or(keyErr, valueErr), len(key.Fields) == 0
	case arrow.ListLikeType:
		t, err = typeOf(dataType.Elem())
		t = ListOf(t)
	}
	if !supported {
		return Type{}, fmt.Errorf("the Arrow type %s is not supported: cast it to a number, string, binary, date32, timestamp, list or struct", dataType)
	}
	return t, err
}

// span is a run of an array's rows. Its bounds include the array's own offset.
type span struct {
	data       arrow.ArrayData
	start, end int
}

func (s span) buffer(i int) []byte {
	if b := s.data.Buffers()[i]; b != nil {
		return slices.Clip(b.Bytes())
	}
	return nil
}

func (s span) bit(bits []byte, row int) byte {
	return bits[(s.start+row)/8] >> ((s.start + row) % 8) & 1
}

// view returns the span's part of the array's first buffer after the validity.
func view[T arrow.FixedWidthType](s span) []T {
	return slices.Clip(arrow.GetData[T](s.buffer(1)))[s.start:s.end:s.end]
}

// importColumn copies the rows of data that are at least start and below end.
func importColumn(t Type, data arrow.ArrayData, start, end int) (*Column, error) {
	if start < 0 || start > end || end > data.Len() {
		return nil, fmt.Errorf("malformed Arrow array: it has %d rows, but rows %d to %d are needed", data.Len(), start, end)
	}
	c := NewColumn(t)
	if start == end {
		return c, nil
	}
	s := span{data, data.Offset() + start, data.Offset() + end}
	if validity := s.buffer(0); len(validity) > 0 && data.NullN() != 0 {
		for row := end - start - 1; row >= 0; row-- { // Backwards, so that Nulls grows once.
			if s.bit(validity, row) == 0 {
				c.markNull(row)
			}
		}
	}
	if err := importValues(c, s); err != nil {
		return nil, err
	}
	c.blankNulls()
	if timestamp, ok := data.DataType().(*arrow.TimestampType); ok && timestamp.Unit != arrow.Nanosecond {
		return c, c.scaleTimes(timestamp.Unit)
	}
	return c, nil
}

func importValues(c *Column, s span) (err error) {
	switch s.data.DataType().ID() {
	case arrow.BOOL:
		c.Ints = unpackBools(s)
	case arrow.INT8:
		c.Ints = convert[int64](view[int8](s))
	case arrow.INT16:
		c.Ints = convert[int64](view[int16](s))
	case arrow.INT32, arrow.DATE32:
		c.Ints = convert[int64](view[int32](s))
	case arrow.UINT8:
		c.Ints = convert[int64](view[uint8](s))
	case arrow.UINT16:
		c.Ints = convert[int64](view[uint16](s))
	case arrow.UINT32:
		c.Ints = convert[int64](view[uint32](s))
	case arrow.INT64, arrow.UINT64, arrow.TIMESTAMP:
		c.Ints = slices.Clone(view[int64](s))
	case arrow.FLOAT32:
		c.Floats = convert[float64](view[float32](s))
	case arrow.FLOAT64:
		c.Floats = slices.Clone(view[float64](s))
	case arrow.DECIMAL128:
		c.Decimals = slices.Clone(view[decimal128.Num](s))
	case arrow.STRING, arrow.BINARY, arrow.LIST, arrow.MAP:
		return importSpans[int32](c, s)
	case arrow.LARGE_STRING, arrow.LARGE_BINARY, arrow.LARGE_LIST:
		return importSpans[int64](c, s)
	default:
		for i, f := range c.Type.Fields {
			if c.Children[i], err = importColumn(f.Type, s.data.Children()[i], s.start, s.end); err != nil {
				return fmt.Errorf("field %q: %w", f.Name, err)
			}
		}
	}
	return nil
}

func unpackBools(s span) []int64 {
	bits := s.buffer(1)[:(s.end+7)/8]
	values := make([]int64, s.end-s.start)
	for row := range values {
		values[row] = int64(s.bit(bits, row))
	}
	return values
}

func importSpans[Offset int32 | int64](c *Column, s span) (err error) {
	offsets := view[Offset](span{s.data, s.start, s.end + 1})
	first, last := offsets[0], offsets[len(offsets)-1]
	if first < 0 || !slices.IsSorted(offsets) {
		return errors.New("malformed Arrow array: its offsets are out of order")
	}
	if last-first > math.MaxInt32 {
		return errors.New("it holds more than 2 GiB: use smaller records")
	}
	if narrow, ok := any(offsets).([]int32); ok && first == 0 {
		c.Offsets = slices.Clone(narrow)
	} else {
		c.Offsets = make([]int32, len(offsets))
		for i, offset := range offsets {
			c.Offsets[i] = int32(offset - first)
		}
	}
	if c.Type.Kind == List {
		c.Children[0], err = importColumn(c.Type.Fields[0].Type, s.data.Children()[0], int(first), int(last))
		return err
	}
	c.Data = slices.Clone(s.buffer(2)[first:last])
	return nil
}

// blankNulls empties the slots of null rows, where Arrow allows any value.
func (c *Column) blankNulls() {
	for row, null := range c.Nulls {
		if !null {
			continue
		}
		switch kind := c.Type.Kind; {
		case kind == Float64:
			c.Floats[row] = 0
		case kind == Decimal:
			c.Decimals[row] = decimal128.Num{}
		case kind == Struct || c.Offsets != nil && c.Offsets[row] != c.Offsets[row+1]:
			c.rebuild()
			return
		case c.Offsets == nil:
			c.Ints[row] = 0
		}
	}
}

// rebuild copies the column without what its null rows hold.
func (c *Column) rebuild() {
	rebuilt, start := NewColumn(c.Type), 0
	for row, null := range c.Nulls {
		if null {
			rebuilt.AppendRange(c, start, row)
			rebuilt.AppendNull()
			start = row + 1
		}
	}
	rebuilt.AppendRange(c, start, c.Len())
	*c = *rebuilt
}

// scaleTimes reads Ints as counts of a unit.
func (c *Column) scaleTimes(unit arrow.TimeUnit) error {
	counts := c.Ints
	c.Ints = c.Ints[:0]
	for _, count := range counts {
		t, err := scalar.TimeOf(count, unit.Multiplier())
		if err != nil {
			return fmt.Errorf("%d %s is %w", count, unit, err)
		}
		c.AppendTime(t)
	}
	return nil
}

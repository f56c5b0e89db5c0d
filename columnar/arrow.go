package columnar

import (
	"github.com/apache/arrow/go/v17/arrow"
	"github.com/apache/arrow/go/v17/arrow/array"
	"github.com/apache/arrow/go/v17/arrow/bitutil"
	"github.com/apache/arrow/go/v17/arrow/memory"
)

var arrowTypes = [...]arrow.DataType{
	Bool: arrow.FixedWidthTypes.Boolean, Int32: arrow.PrimitiveTypes.Int32, Int64: arrow.PrimitiveTypes.Int64,
	Uint64: arrow.PrimitiveTypes.Uint64, Float64: arrow.PrimitiveTypes.Float64,
	String: arrow.BinaryTypes.String, Bytes: arrow.BinaryTypes.Binary,
	Date: arrow.FixedWidthTypes.Date32, Timestamp: arrow.FixedWidthTypes.Timestamp_ns,
}

// Record shows the batch as an Arrow record, with timestamps in nanoseconds, UTC. A column
// with a time outside 1677 to 2262 is in microseconds instead, rounded down.
// Only bools, int32s, dates and nulls are repacked: the rest shares the batch's
// memory, so the record is valid until the batch is reused. It needs no Release.
func (b *Batch) Record() arrow.Record {
	schema := arrow.NewSchema(arrowFields(b.Schema, b.Columns), nil)
	arrays := make([]arrow.Array, len(b.Columns))
	for i, c := range b.Columns {
		arrays[i] = array.MakeFromData(c.arrowData(schema.Field(i).Type))
	}
	return array.NewRecord(schema, arrays, int64(b.Rows))
}

func arrowFields(schema Schema, columns []*Column) []arrow.Field {
	fields := make([]arrow.Field, len(schema))
	for i, f := range schema {
		fields[i] = arrow.Field{Name: f.Name, Type: arrowType(f.Type, columns[i]), Nullable: true}
	}
	return fields
}

func arrowType(t Type, c *Column) arrow.DataType {
	if len(c.far) > 0 {
		return arrow.FixedWidthTypes.Timestamp_us
	}
	switch t.Kind {
	case Decimal:
		return &arrow.Decimal128Type{Precision: int32(t.Precision), Scale: int32(t.Scale)}
	case List:
		if t.IsMap() {
			pair := arrowFields(t.Fields[0].Type.Fields, c.Children[0].Children)
			return arrow.MapOf(pair[0].Type, pair[1].Type)
		}
		return arrow.ListOfField(arrowFields(t.Fields, c.Children)[0])
	case Struct:
		return arrow.StructOf(arrowFields(t.Fields, c.Children)...)
	default:
		return arrowTypes[t.Kind]
	}
}

func (c *Column) arrowData(dataType arrow.DataType) arrow.ArrayData {
	validity, nulls := c.validity()
	buffers := []*memory.Buffer{validity}
	switch c.Type.Kind {
	case Bool:
		buffers = append(buffers, share(packBools(c.Ints)))
	case Int32, Date:
		buffers = append(buffers, share(convert[int32](c.Ints)))
	case Int64, Uint64:
		buffers = append(buffers, share(c.Ints))
	case Timestamp:
		buffers = append(buffers, share(c.arrowTimes()))
	case Float64:
		buffers = append(buffers, share(c.Floats))
	case Decimal:
		buffers = append(buffers, share(c.Decimals))
	case String, Bytes:
		buffers = append(buffers, share(c.Offsets), share(c.Data))
	case List:
		buffers = append(buffers, share(c.Offsets))
	case Struct:
	}
	children := make([]arrow.ArrayData, len(c.Children))
	if nested, ok := dataType.(arrow.NestedType); ok {
		for i, f := range nested.Fields() {
			children[i] = c.Children[i].arrowData(f.Type)
		}
	}
	return array.NewData(dataType, c.Len(), buffers, children, nulls, 0)
}

func (c *Column) arrowTimes() []int64 {
	if len(c.far) == 0 {
		return c.Ints
	}
	micros := make([]int64, len(c.Ints))
	for row := range micros {
		micros[row] = c.Time(row).UnixMicro()
	}
	return micros
}

// validity returns Arrow's bitmap of the rows that are not null, or nil if none is null.
func (c *Column) validity() (bitmap *memory.Buffer, nulls int) {
	if len(c.Nulls) == 0 {
		return nil, 0
	}
	rows := c.Len()
	bits := make([]byte, (rows+7)/8)
	bitutil.SetBitsTo(bits, 0, int64(rows), true)
	for row, null := range c.Nulls[:min(rows, len(c.Nulls))] {
		if null {
			bitutil.ClearBit(bits, row)
			nulls++
		}
	}
	return share(bits), nulls
}

func packBools(values []int64) []byte {
	bits := make([]byte, (len(values)+7)/8)
	for row, value := range values {
		bits[row/8] |= byte(value&1) << (row % 8)
	}
	return bits
}

func share[T arrow.FixedWidthType](values []T) *memory.Buffer {
	return memory.NewBufferBytes(arrow.GetBytes(values))
}

type number interface {
	~int8 | ~int16 | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~float32 | ~float64
}

func convert[To, From number](values []From) []To {
	converted := make([]To, len(values))
	for i, value := range values {
		converted[i] = To(value)
	}
	return converted
}

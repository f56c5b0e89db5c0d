package tablefile

import (
	"errors"
	"slices"

	"github.com/apache/arrow/go/v17/arrow"
	"github.com/parquet-go/parquet-go/deprecated"
	parquet "github.com/parquet-go/parquet-go/format"

	"github.com/varve-stream/varve/columnar"
)

// level is a definition level, which counts the optional and repeated fields above
// a value that are present, and a repetition level, which tells which list it continues.
type level struct{ defined, repeated uint8 }

// node is a scalar, a struct or a list in a Parquet file's schema.
type node struct {
	name string
	kind arrow.DataType
	// level is that of a value that is not null. A list's elements are one deeper in both ways.
	level    level
	children []*node
	// leaves are the stored columns under it, in the file's order.
	leaves []*leaf
	// positions has where the fields of the struct that it is read into are among its children.
	positions []int
}

func (n *node) fields() []arrow.Field {
	fields := make([]arrow.Field, len(n.children))
	for i, child := range n.children {
		fields[i] = arrow.Field{Name: child.name, Type: child.kind}
	}
	return fields
}

// element is a schema as it is stored, in which a list may take one, two or three levels.
type element struct {
	parquet.SchemaElement
	children []element
}

func parseSchema(stored []parquet.SchemaElement) (*node, error) {
	var next func(depth int) (element, error)
	next = func(depth int) (element, error) {
		if len(stored) == 0 {
			return element{}, damaged(errors.New("its schema ends early"))
		} else if depth > 2*(maxOwnDepth+1) { // This also keeps a level within a byte.
			return element{}, errTooDeep
		}
		e := element{SchemaElement: stored[0]}
		stored = stored[1:]
		for range e.NumChildren.V {
			child, err := next(depth + 1)
			if err != nil {
				return e, err
			}
			if child.Type.Valid || len(child.children) > 0 { // An empty group stores nothing.
				e.children = append(e.children, child)
			}
		}
		return e, nil
	}
	root, err := next(0)
	if err == nil && len(stored) > 0 {
		err = damaged(errors.New("its schema has fields that belong to no group"))
	}
	if err != nil {
		return nil, err
	}
	return root.asStruct(level{}), nil
}

func (e element) isRepeated() bool { return e.RepetitionType.V == parquet.Repeated }

func (e element) isMarked(old ...deprecated.ConvertedType) bool {
	return e.ConvertedType.Valid && slices.Contains(old, e.ConvertedType.V)
}

// asField reads an element under a parent that is present. A bare repeated field is a list.
func (e element) asField(at level) *node {
	if e.isRepeated() {
		return listOf(e.Name, at, e.asValue(at.inList()))
	}
	if e.RepetitionType.V == parquet.Optional {
		at.defined++
	}
	return e.asValue(at)
}

func (l level) inList() level { return level{l.defined + 1, l.repeated + 1} }

// asValue reads an element whose own repetition is counted in the level. It follows
// the rules for older writers in Parquet's LogicalTypes.md.
func (e element) asValue(at level) *node {
	if len(e.children) == 0 {
		column := &leaf{physical: e.Type.V, width: int(e.TypeLength.V), kind: leafType(e), full: at}
		return &node{name: e.Name, kind: column.kind, level: at, leaves: []*leaf{column}}
	}
	_, isList := e.LogicalType.Value.(*parquet.ListType)
	_, isMap := e.LogicalType.Value.(*parquet.MapType)
	isList = isList || e.isMarked(deprecated.List)
	isMap = isMap || e.isMarked(deprecated.Map, deprecated.MapKeyValue)
	inner := e.children[0]
	switch {
	case !isList && !isMap || len(e.children) > 1 || !inner.isRepeated():
		return e.asStruct(at)
	case isMap && len(inner.children) == 2:
		pair := inner.asStruct(at.inList())
		key, value := pair.children[0], pair.children[1]
		key.name, value.name = "key", "value"
		pairs := listOf(e.Name, at, pair)
		pairs.kind = arrow.MapOf(key.kind, value.kind)
		return pairs
	case len(inner.children) != 1 || inner.children[0].isRepeated() || inner.Name == "array" || inner.Name == e.Name+"_tuple":
		return listOf(e.Name, at, inner.asValue(at.inList()))
	}
	return listOf(e.Name, at, inner.children[0].asField(at.inList()))
}

func (e element) asStruct(at level) *node {
	n := &node{name: e.Name, level: at}
	for _, child := range e.children {
		field := child.asField(at)
		n.children = append(n.children, field)
		n.leaves = append(n.leaves, field.leaves...)
	}
	n.kind = arrow.StructOf(n.fields()...)
	return n
}

func listOf(name string, at level, item *node) *node {
	return &node{name: name, kind: arrow.ListOf(item.kind), level: at, children: []*node{item}, leaves: item.leaves}
}

// leafType goes by the physical type where the logical one is unknown, or does not suit it.
func leafType(e element) arrow.DataType {
	physical := e.Type.V
	switch logical := logicalType(e).(type) {
	case *parquet.NullType:
		return arrow.Null
	case *parquet.StringType:
		if physical == parquet.ByteArray {
			return arrow.BinaryTypes.String
		}
	case *parquet.Float16Type:
		if physical == parquet.FixedLenByteArray && e.TypeLength.V == 2 {
			return arrow.FixedWidthTypes.Float16
		}
	case *parquet.DecimalType:
		if logical.Precision > columnar.MaxPrecision {
			return &arrow.Decimal256Type{Precision: logical.Precision, Scale: logical.Scale}
		}
		return &arrow.Decimal128Type{Precision: logical.Precision, Scale: logical.Scale}
	case *parquet.DateType:
		if physical == parquet.Int32 {
			return arrow.FixedWidthTypes.Date32
		}
	case *parquet.TimestampType:
		if unit, known := timeUnit(logical.Unit); known && physical == parquet.Int64 {
			return &arrow.TimestampType{Unit: unit, TimeZone: "UTC"}
		}
	case *parquet.TimeType:
		if unit, known := timeUnit(logical.Unit); known && physical == parquet.Int64 {
			return &arrow.Time64Type{Unit: unit}
		} else if known && physical == parquet.Int32 {
			return &arrow.Time32Type{Unit: unit}
		}
	case *parquet.IntType:
		if !logical.IsSigned && physical == parquet.Int64 {
			return arrow.PrimitiveTypes.Uint64
		} else if !logical.IsSigned && physical == parquet.Int32 && logical.BitWidth == 32 {
			return arrow.PrimitiveTypes.Uint32
		}
	}
	if known := physicalTypes[physical]; known != nil {
		return known
	}
	return &arrow.FixedSizeBinaryType{ByteWidth: int(e.TypeLength.V)}
}

var physicalTypes = map[parquet.Type]arrow.DataType{
	parquet.Boolean: arrow.FixedWidthTypes.Boolean, parquet.Int32: arrow.PrimitiveTypes.Int32, parquet.Int64: arrow.PrimitiveTypes.Int64,
	parquet.Int96: arrow.FixedWidthTypes.Timestamp_ns, parquet.Float: arrow.PrimitiveTypes.Float32, parquet.Double: arrow.PrimitiveTypes.Float64,
	parquet.ByteArray: arrow.BinaryTypes.Binary,
}

var (
	millis = parquet.TimeUnit{Value: &parquet.MilliSeconds{}}
	micros = parquet.TimeUnit{Value: &parquet.MicroSeconds{}}
	nanos  = parquet.TimeUnit{Value: &parquet.NanoSeconds{}}
)

// convertedTypes are the marks that came before logical types.
var convertedTypes = map[deprecated.ConvertedType]parquet.LogicalTypeValue{
	deprecated.UTF8: &parquet.StringType{}, deprecated.Date: &parquet.DateType{},
	deprecated.TimestampMillis: &parquet.TimestampType{Unit: millis}, deprecated.TimestampMicros: &parquet.TimestampType{Unit: micros},
	deprecated.TimeMillis: &parquet.TimeType{Unit: millis}, deprecated.TimeMicros: &parquet.TimeType{Unit: micros},
	deprecated.Uint32: &parquet.IntType{BitWidth: 32}, deprecated.Uint64: &parquet.IntType{BitWidth: 64},
}

func logicalType(e element) parquet.LogicalTypeValue {
	switch {
	case e.LogicalType.Value != nil || !e.ConvertedType.Valid:
		return e.LogicalType.Value
	case e.isMarked(deprecated.Decimal):
		return &parquet.DecimalType{Precision: e.Precision.V, Scale: e.Scale.V}
	}
	return convertedTypes[e.ConvertedType.V]
}

func timeUnit(unit parquet.TimeUnit) (_ arrow.TimeUnit, known bool) {
	switch unit.Value.(type) {
	case *parquet.MilliSeconds:
		return arrow.Millisecond, true
	case *parquet.MicroSeconds:
		return arrow.Microsecond, true
	}
	return arrow.Nanosecond, unit.Value != nil
}

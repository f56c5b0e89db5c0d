package protobuf

import (
	"fmt"
	"slices"
	"strconv"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// kinds gives each scalar its wire type and column. Kinds of one family may replace each other as a schema evolves.
var kinds = [...]struct {
	wire   protowire.Type
	column columnar.Kind
	family string
}{
	protoreflect.BoolKind:     {protowire.VarintType, columnar.Bool, "varint"},
	protoreflect.EnumKind:     {protowire.VarintType, columnar.String, "varint"},
	protoreflect.Int32Kind:    {protowire.VarintType, columnar.Int32, "varint"},
	protoreflect.Uint32Kind:   {protowire.VarintType, columnar.Int64, "varint"},
	protoreflect.Int64Kind:    {protowire.VarintType, columnar.Int64, "varint"},
	protoreflect.Uint64Kind:   {protowire.VarintType, columnar.Uint64, "varint"},
	protoreflect.Sint32Kind:   {protowire.VarintType, columnar.Int32, "zigzag"},
	protoreflect.Sint64Kind:   {protowire.VarintType, columnar.Int64, "zigzag"},
	protoreflect.Sfixed32Kind: {protowire.Fixed32Type, columnar.Int32, "fixed32"},
	protoreflect.Fixed32Kind:  {protowire.Fixed32Type, columnar.Int64, "fixed32"},
	protoreflect.Sfixed64Kind: {protowire.Fixed64Type, columnar.Int64, "fixed64"},
	protoreflect.Fixed64Kind:  {protowire.Fixed64Type, columnar.Uint64, "fixed64"},
	protoreflect.FloatKind:    {protowire.Fixed32Type, columnar.Float64, "float"},
	protoreflect.DoubleKind:   {protowire.Fixed64Type, columnar.Float64, "double"},
	protoreflect.StringKind:   {protowire.BytesType, columnar.String, "text"},
	protoreflect.BytesKind:    {protowire.BytesType, columnar.Bytes, "text"},
	protoreflect.MessageKind:  {protowire.BytesType, columnar.Struct, "message"},
	protoreflect.GroupKind:    {protowire.StartGroupType, columnar.Struct, "group"},
}

// meaning says which single value a well-known message stands for.
type meaning uint8

const (
	ordinary meaning = iota
	wrapper
	timestamp
	date
	decimal
	variableDecimal
)

var wellKnown = map[protoreflect.FullName]struct {
	meaning meaning
	fields  []protoreflect.Kind
}{
	"google.protobuf.Timestamp":   {timestamp, []protoreflect.Kind{protoreflect.Int64Kind, protoreflect.Int32Kind}},
	"google.type.Date":            {date, []protoreflect.Kind{protoreflect.Int32Kind, protoreflect.Int32Kind, protoreflect.Int32Kind}},
	"confluent.type.Decimal":      {decimal, []protoreflect.Kind{protoreflect.BytesKind, protoreflect.Uint32Kind, protoreflect.Int32Kind}},
	debeziumDecimal:               {variableDecimal, []protoreflect.Kind{protoreflect.Int32Kind, protoreflect.BytesKind}},
	"google.protobuf.BoolValue":   {wrapper, []protoreflect.Kind{protoreflect.BoolKind}},
	"google.protobuf.Int32Value":  {wrapper, []protoreflect.Kind{protoreflect.Int32Kind}},
	"google.protobuf.Int64Value":  {wrapper, []protoreflect.Kind{protoreflect.Int64Kind}},
	"google.protobuf.UInt32Value": {wrapper, []protoreflect.Kind{protoreflect.Uint32Kind}},
	"google.protobuf.UInt64Value": {wrapper, []protoreflect.Kind{protoreflect.Uint64Kind}},
	"google.protobuf.FloatValue":  {wrapper, []protoreflect.Kind{protoreflect.FloatKind}},
	"google.protobuf.DoubleValue": {wrapper, []protoreflect.Kind{protoreflect.DoubleKind}},
	"google.protobuf.StringValue": {wrapper, []protoreflect.Kind{protoreflect.StringKind}},
	"google.protobuf.BytesValue":  {wrapper, []protoreflect.Kind{protoreflect.BytesKind}},
}

// debeziumDecimal has no one full name: Confluent's converter nests it in each message that uses it.
const debeziumDecimal = "VariableScaleDecimal"

func knownName(message protoreflect.MessageDescriptor) protoreflect.FullName {
	if message.Name() == debeziumDecimal {
		return debeziumDecimal
	}
	return message.FullName()
}

// meaningOf checks the fields too, since any file may define a message of a well-known name.
func meaningOf(field protoreflect.FieldDescriptor) meaning {
	if field.Kind() != protoreflect.MessageKind {
		return ordinary
	}
	known := wellKnown[knownName(field.Message())]
	for i, kind := range known.fields {
		if f := part(field, i); f == nil || f.Kind() != kind || f.IsList() {
			return ordinary
		}
	}
	return known.meaning
}

// part returns a field of a well-known message or a map's entry, which number theirs from 1.
func part(field protoreflect.FieldDescriptor, index int) protoreflect.FieldDescriptor {
	return field.Message().Fields().ByNumber(protowire.Number(index + 1))
}

func isRepeated(field protoreflect.FieldDescriptor) bool {
	return field.Cardinality() == protoreflect.Repeated
}

// spell writes a field's type as a .proto file does.
func spell(field protoreflect.FieldDescriptor) string {
	name := field.Kind().String()
	switch {
	case field.IsMap():
		return "map<" + spell(field.MapKey()) + ", " + spell(field.MapValue()) + ">"
	case field.Message() != nil:
		name = string(field.Message().FullName())
	case field.Enum() != nil:
		name = string(field.Enum().FullName())
	}
	if field.IsList() {
		return "repeated " + name
	}
	return name
}

func (s *schema) Columns() (columnar.Schema, error) {
	if s.message.Fields().Len() == 0 {
		return nil, fmt.Errorf("message %s has no fields: declare `columns`", s.Name())
	}
	return new(columnWalk).fields(s.message, "", 1)
}

type columnWalk struct {
	inside  []protoreflect.FullName
	columns int
}

func (w *columnWalk) fields(message protoreflect.MessageDescriptor, path string, depth int) (columnar.Schema, error) {
	switch {
	case slices.Contains(w.inside, message.FullName()):
		return nil, refuse(path, fmt.Sprintf("is recursive, as %s contains itself", message.FullName()))
	case message.Fields().Len() == 0:
		return nil, refuse(path, "is a message with no fields")
	}
	w.inside = append(w.inside, message.FullName())
	columns := make(columnar.Schema, message.Fields().Len())
	for i := range columns {
		field, itemDepth := message.Fields().Get(i), depth
		if isRepeated(field) {
			w.columns++
			itemDepth++
		}
		t, err := w.item(field, codec.Join(path, string(field.Name())), itemDepth)
		switch {
		case err != nil:
			return nil, err
		case field.IsMap():
			t = columnar.MapOf(t.Fields[0].Type, t.Fields[1].Type)
		case field.IsList():
			t = columnar.ListOf(t)
		}
		columns[i] = columnar.Field{Name: string(field.Name()), Type: t}
	}
	w.inside = w.inside[:len(w.inside)-1]
	return columns, nil
}

func (w *columnWalk) item(field protoreflect.FieldDescriptor, path string, depth int) (columnar.Type, error) {
	switch w.columns++; {
	case depth > codec.MaxDepth:
		return columnar.Type{}, refuse(path, fmt.Sprintf("nests more than %d deep", codec.MaxDepth))
	case w.columns > codec.MaxColumns:
		return columnar.Type{}, refuse(path, fmt.Sprintf("takes the message past %d columns", codec.MaxColumns))
	case field.Message() == nil || meaningOf(field) != ordinary:
		return scalarType(field), nil
	}
	fields, err := w.fields(field.Message(), path, depth+1)
	return columnar.Type{Kind: columnar.Struct, Fields: fields}, err
}

func refuse(path, reason string) error {
	return fmt.Errorf("field %q %s: declare `columns` without it", path, reason)
}

// scalarType is the column for one value of a scalar or a well-known message.
func scalarType(field protoreflect.FieldDescriptor) columnar.Type {
	switch meaningOf(field) {
	case wrapper:
		return scalarType(part(field, 0))
	case timestamp:
		return columnar.Type{Kind: columnar.Timestamp}
	case date:
		return columnar.Type{Kind: columnar.Date}
	case decimal, variableDecimal:
		t, _ := decimalType(field)
		return t
	}
	return columnar.Type{Kind: kinds[field.Kind()].column}
}

// decimalType reads the params of the option confluent.field_meta.
func decimalType(field protoreflect.FieldDescriptor) (t columnar.Type, declared bool) {
	const fieldMeta, params, key, value = 1088, 2, 1, 2
	t = columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision}
	options, _ := proto.Marshal(field.Options()) // Options that cannot be read declare nothing.
	for _, entry := range occurrences(slices.Concat(occurrences(options, fieldMeta)...), params) {
		number, err := strconv.Atoi(string(slices.Concat(occurrences(entry, value)...)))
		switch name := string(slices.Concat(occurrences(entry, key)...)); {
		case err == nil && name == "precision":
			t.Precision, declared = min(number, columnar.MaxPrecision), true
		case err == nil && name == "scale":
			t.Scale, declared = number, true
		}
	}
	if !declared || t.Precision < 1 || t.Scale < 0 || t.Scale > t.Precision {
		return columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision, Scale: 9}, false
	}
	return t, true
}

func occurrences(message []byte, wanted protowire.Number) (values [][]byte) {
	for {
		number, wire, size := protowire.ConsumeField(message)
		if size < 0 {
			return values
		}
		if number == wanted && wire == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(message)
			value, _ := protowire.ConsumeBytes(message[tagSize:])
			values = append(values, value)
		}
		message = message[size:]
	}
}

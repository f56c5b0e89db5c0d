// Package columnar holds rows as typed columns in Arrow's layout.
//
// A [Batch] is what flows between the nodes of a topology. Its columns are
// plain Go slices that are reused from batch to batch, and [Batch.Record]
// shows them as an Arrow record.
package columnar

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// Kind is the family of a [Type].
type Kind uint8

// The kinds of column. [Column] says which slice holds each.
const (
	Bool Kind = iota + 1
	Int32
	Int64
	Uint64
	Float64
	Decimal
	String
	Bytes
	Date
	Timestamp
	List
	Struct
)

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

var kindNames = [...]string{
	Bool: "bool", Int32: "int32", Int64: "int64", Uint64: "uint64", Float64: "float64",
	Decimal: "decimal", String: "string", Bytes: "bytes", Date: "date", Timestamp: "timestamp",
	List: "list", Struct: "struct",
}

var unitNames = map[time.Duration]string{
	time.Second: "s", time.Millisecond: "ms", time.Microsecond: "us", time.Nanosecond: "ns",
}

// day is the Unit of a date that input spells as a number.
const day = 24 * time.Hour

// Type is the type of a column. Every type is nullable.
type Type struct {
	Kind Kind
	// Precision and Scale are a decimal's digits, in all and after the point.
	Precision, Scale int
	// Unit is set when input spells a timestamp or date as a number, and for a
	// date is 24 hours. Layout (as in [time.Parse]) is set when it spells one as
	// text that is not year first. Neither changes how values are held.
	Unit   time.Duration
	Layout string
	// Fields are a struct's fields, or a list's one element.
	Fields Schema
}

// ListOf returns the type of a list of element.
func ListOf(element Type) Type {
	return Type{Kind: List, Fields: Schema{{Name: "item", Type: element}}}
}

// MapOf returns the type of a map. It is held as a [List] of key and value pairs, as in Arrow.
func MapOf(key, value Type) Type {
	pair := Type{Kind: Struct, Fields: Schema{{Name: "key", Type: key}, {Name: "value", Type: value}}}
	return Type{Kind: List, Fields: Schema{{Name: "entries", Type: pair}}}
}

// IsMap reports whether the type is one that [MapOf] returns. A map's keys are never null.
func (t Type) IsMap() bool {
	return t.Kind == List && len(t.Fields) == 1 && t.Fields[0].Name == "entries"
}

// Equal reports whether two types hold the same values, however input spells them.
func (t Type) Equal(other Type) bool {
	return t.Kind == other.Kind && t.Precision == other.Precision && t.Scale == other.Scale &&
		t.Fields.Equal(other.Fields)
}

// String spells the type as [ParseType] reads it.
func (t Type) String() string {
	switch {
	case t.Kind < Bool || t.Kind > Struct:
		return "invalid"
	case t.Kind == Decimal:
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	case t.IsMap():
		pair := t.Fields[0].Type.Fields
		return "map<" + pair[0].Type.String() + ", " + pair[1].Type.String() + ">"
	case t.Kind == List && len(t.Fields) == 1:
		return "list<" + t.Fields[0].Type.String() + ">"
	case t.Kind == Struct:
		return "struct<" + t.Fields.String() + ">"
	case t.Kind == Date && t.Unit != 0:
		return "date(days)"
	case t.Unit != 0:
		return "timestamp(" + unitNames[t.Unit] + ")"
	case t.Layout != "":
		return kindNames[t.Kind] + "(" + t.Layout + ")"
	}
	return kindNames[t.Kind]
}

// Field is a named column.
type Field struct {
	Name string
	Type Type
}

// Schema is the columns of a batch, in order.
type Schema []Field

// Index returns the position of the named column, or -1.
func (s Schema) Index(name string) int {
	return slices.IndexFunc(s, func(f Field) bool { return f.Name == name })
}

// Names returns the columns' names, in order.
func (s Schema) Names() []string {
	names := make([]string, len(s))
	for i, f := range s {
		names[i] = f.Name
	}
	return names
}

// Equal reports whether two schemas have the same names and types in the same order.
func (s Schema) Equal(other Schema) bool {
	return slices.EqualFunc(s, other, func(a, b Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

// String spells the schema as [ParseSchema] reads it.
func (s Schema) String() string {
	parts := make([]string, len(s))
	for i, f := range s {
		parts[i] = f.Name + ": " + f.Type.String()
	}
	return strings.Join(parts, ", ")
}

// Package rowtype maps Go values to columns and back. Reflection looks at a
// type once, and leaves a function for each field.
package rowtype

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"time"
	"unsafe"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

// Type is a Go type as a row: a struct's fields, or any other type as one column.
type Type struct {
	Schema columnar.Schema
	fields []field
}

type field struct {
	index []int // nil for the whole value
	value
	// isInt64 marks the commonest field, which is reached by its offset, for a fraction of what reflect takes.
	isInt64 bool
	offset  uintptr
}

// value moves one Go value in and out of a column.
type value struct {
	write func(from reflect.Value, to *columnar.Column) error
	// reader returns nil for a column that cannot be read into the type. Null reads as zero.
	reader func(from columnar.Type) reader
}

type reader func(from *columnar.Column, row int, to reflect.Value) error

var timeType = reflect.TypeFor[time.Time]()

// IsStruct reports whether a type's fields are its columns.
func IsStruct(t reflect.Type) bool { return t.Kind() == reflect.Struct && t != timeType }

// Of returns the row type of t. A type that is no struct has one column, with the given name.
func Of(t reflect.Type, name string) (*Type, error) {
	if IsStruct(t) {
		return structOf(t, 0)
	}
	columnType, v, err := valueOf(t, 0)
	return &Type{columnar.Schema{{Name: name, Type: columnType}}, []field{newField(t, v)}}, err
}

func structOf(t reflect.Type, depth int) (*Type, error) {
	row := &Type{}
	for i := range t.NumField() {
		f := t.Field(i)
		tagged, _, _ := strings.Cut(cmp.Or(f.Tag.Get("varve"), f.Tag.Get("json")), ",")
		if tagged == "-" || f.Name == "_" {
			continue
		}
		if !f.IsExported() && !isFlattened(f, tagged) {
			return nil, fmt.Errorf("%s has the unexported field %s, whose value would be lost: export it, or tag it `varve:\"-\"`", t, f.Name)
		}
		schema, fields, err := fieldOf(f, tagged, depth)
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", t, f.Name, err)
		}
		for j, column := range schema {
			if row.Schema.Index(column.Name) >= 0 {
				return nil, fmt.Errorf("%s has two fields for the column %q: rename or tag one", t, column.Name)
			}
			inner := fields[j]
			inner.index, inner.offset = append([]int{i}, inner.index...), f.Offset+inner.offset
			row.Schema, row.fields = append(row.Schema, column), append(row.fields, inner)
		}
	}
	return row, nil
}

func isFlattened(f reflect.StructField, tagged string) bool {
	return f.Anonymous && tagged == "" && IsStruct(f.Type)
}

// fieldOf gives an embedded struct's columns, or the field's own one.
func fieldOf(f reflect.StructField, tagged string, depth int) (columnar.Schema, []field, error) {
	if isFlattened(f, tagged) {
		inner, err := structOf(f.Type, depth+1)
		if err != nil {
			return nil, nil, err
		}
		return inner.Schema, inner.fields, nil
	}
	columnType, v, err := valueOf(f.Type, depth+1)
	return columnar.Schema{{Name: cmp.Or(tagged, f.Name), Type: columnType}}, []field{newField(f.Type, v)}, err
}

func newField(t reflect.Type, v value) field {
	return field{value: v, isInt64: t.Kind() == reflect.Int64 || t.Kind() == reflect.Int && t.Size() == 8}
}

// addressOf returns nil for a value that has no address.
func addressOf(row reflect.Value) unsafe.Pointer {
	if !row.CanAddr() {
		return nil
	}
	return unsafe.Pointer(row.UnsafeAddr())
}

func (f *field) in(row reflect.Value) reflect.Value {
	for _, i := range f.index {
		row = row.Field(i)
	}
	return row
}

// Write appends an addressable value to columns that match Schema. After an
// error some columns may have the row, and the caller truncates them.
func (t *Type) Write(from reflect.Value, to []*columnar.Column) error {
	base := addressOf(from)
	for i := range t.fields {
		if f := &t.fields[i]; f.isInt64 && base != nil {
			to[i].Ints = append(to[i].Ints, *(*int64)(unsafe.Add(base, f.offset)))
		} else if err := t.fields[i].write(t.fields[i].in(from), to[i]); err != nil {
			return fmt.Errorf("%s: %w", t.Schema[i].Name, err)
		}
	}
	return nil
}

// Reader reads rows of one schema into a Go type.
type Reader struct {
	of      *Type
	columns []int
	readers []reader
}

// NewReader finds the type's columns in a schema by name. Its error names every one that is missing or of another type.
func (t *Type) NewReader(schema columnar.Schema) (*Reader, error) {
	r := &Reader{of: t}
	var faults []string
	for i, f := range t.Schema {
		at := schema.Index(f.Name)
		if at < 0 {
			faults = append(faults, fmt.Sprintf("no column %q: %s", f.Name, suggest.Among(f.Name, schema.Names())))
			continue
		}
		read := t.fields[i].reader(schema[at].Type)
		if read == nil {
			faults = append(faults, fmt.Sprintf("column %q is %s, and its Go field takes %s", f.Name, schema[at].Type, f.Type))
		}
		r.columns, r.readers = append(r.columns, at), append(r.readers, read)
	}
	if len(faults) > 0 {
		return nil, errors.New(strings.Join(faults, "; "))
	}
	return r, nil
}

// Read sets an addressable value, which must be zero, from a row. It shares no memory with the columns.
func (r *Reader) Read(from []*columnar.Column, row int, to reflect.Value) error {
	base := addressOf(to)
	for i, read := range r.readers {
		column := from[r.columns[i]]
		if f := &r.of.fields[i]; f.isInt64 && column.Type.Kind == columnar.Int64 {
			*(*int64)(unsafe.Add(base, f.offset)) = column.Ints[row] // a null holds zero
		} else if !column.IsNull(row) {
			if err := read(column, row, r.of.fields[i].in(to)); err != nil {
				return fmt.Errorf("%s: %w", r.of.Schema[i].Name, err)
			}
		}
	}
	return nil
}

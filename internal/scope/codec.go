package scope

import (
	"reflect"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/rowtype"
)

// CodecOf maps T to columns: a struct's fields, or one column with the given name.
// With a schema it reads that; without, it reads the columns that it writes.
func CodecOf[T any](name string, reads columnar.Schema) (Codec[T], columnar.Schema, error) {
	row, err := rowtype.Of(reflect.TypeFor[T](), name)
	if err != nil {
		return Codec[T]{}, nil, err
	}
	if reads == nil {
		reads = row.Schema
	}
	reader, err := row.NewReader(reads)
	return Codec[T]{
		Write: func(from *T, to []*columnar.Column) error { return row.Write(reflect.ValueOf(from).Elem(), to) },
		Read:  func(from []*columnar.Column, to *T) error { return reader.Read(from, 0, reflect.ValueOf(to).Elem()) },
	}, row.Schema, err
}

// refers reports whether a copy of a value can change the original.
func refers(t reflect.Type) bool {
	switch t.Kind() {
	case reflect.Map, reflect.Slice, reflect.Pointer, reflect.Interface:
		return true
	case reflect.Array:
		return refers(t.Elem())
	case reflect.Struct:
		for field := range t.Fields() {
			if t != reflect.TypeFor[time.Time]() && refers(field.Type) {
				return true
			}
		}
	}
	return false
}

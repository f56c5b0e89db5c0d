package scope

import (
	"cmp"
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

// references counts a value's maps, slices and pointers. Several may share memory, so that the value differs
// from its stored form. One that is behind another counts as several, and so does what is not stored: a zone, or a field that is left out.
func references(t reflect.Type, isBehind bool) (count int) {
	const several = 2
	switch t.Kind() {
	case reflect.Interface:
		return several
	case reflect.Map, reflect.Slice, reflect.Pointer:
		if isBehind {
			return several
		}
		return 1 + references(t.Elem(), true)
	case reflect.Array:
		return t.Len() * references(t.Elem(), isBehind)
	case reflect.Struct:
		for field := range t.Fields() {
			if t == reflect.TypeFor[time.Time]() || cmp.Or(field.Tag.Get("varve"), field.Tag.Get("json")) == "-" {
				return several
			}
			count += references(field.Type, isBehind)
		}
	}
	return count
}

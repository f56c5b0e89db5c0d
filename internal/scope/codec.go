package scope

import (
	"reflect"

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

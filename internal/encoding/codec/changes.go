package codec

import (
	"bytes"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// DeletedColumn marks a delete among Debezium's flattened events.
const DeletedColumn = "__deleted"

// MayHave reports whether a reader can ask for a field beside the format's columns. It is null where a record lacks it.
func (f *Format) MayHave(field columnar.Field) bool {
	return f.framed || f.schema == nil && f.spec.Type == JSON || f.schema != nil && f.knows(field)
}

// knows reports that the format's own schema can give a field.
func (f *Format) knows(field columnar.Field) bool {
	others := slices.DeleteFunc(slices.Clone(f.Columns), func(other columnar.Field) bool { return other.Name == field.Name })
	_, err := f.schema.NewDecoder(f.schema, append(others, field))
	return err == nil
}

// extraDecoder reads a last DeletedColumn that the reader's schema lacks, by its name in the writer's. Extra is nil if that lacks it too.
type extraDecoder struct {
	rest, extra Decoder
	place       int
	one         *columnar.Batch
}

// newDecoder is for the records of one writer's schema.
func (f *Format) newDecoder(writer Schema, columns columnar.Schema) (_ Decoder, err error) {
	last := len(columns) - 1
	if f.schema == nil || last < 0 || columns[last].Name != DeletedColumn || f.knows(columns[last]) {
		return writer.NewDecoder(f.schema, columns)
	}
	d := &extraDecoder{place: last, one: columnar.NewBatch(columns[last:])}
	if d.rest, err = writer.NewDecoder(f.schema, columns[:last]); err != nil {
		return nil, err
	}
	if written, _ := writer.Columns(); written.Index(columns[last].Name) >= 0 { // one that gives no columns has not this one
		d.extra, err = writer.NewDecoder(nil, columns[last:])
	}
	return d, err
}

func (d *extraDecoder) Decode(value []byte, into *columnar.Batch) error {
	d.one.Truncate(0)
	if d.extra == nil {
		d.one.Columns[0].AppendNull()
	} else if err := d.extra.Decode(value, d.one); err != nil {
		return err
	}
	err := d.rest.Decode(value, into)
	if err == nil {
		into.Columns[d.place].AppendRange(d.one.Columns[0], 0, 1)
	}
	return err
}

// FramedKey returns the format of keys that are written as its values are, or nil if those have no registry.
func (f *Format) FramedKey(columns columnar.Schema) *Format {
	if !f.framed {
		return nil
	}
	return &Format{
		Part: Part{Topic: f.Topic, IsKey: true, Columns: columns}, spec: Spec{Type: f.spec.Type, Decimals: f.spec.Decimals},
		registry: f.registry, language: f.language, framed: true,
	}
}

// HasFrame reports whether a record's key names a schema.
func (f *Format) HasFrame(r *record.In) bool {
	return f.frameIn(r.Headers) != nil || bytes.HasPrefix(r.Key, []byte{0})
}

// NewJSONDecoder reads some columns of the rows that a Transcoder takes.
func (f *Format) NewJSONDecoder(columns columnar.Schema) *jsoncodec.Decoder {
	return jsoncodec.Options{Decimals: f.spec.Decimals}.NewDecoder(columns)
}

// EventAdvice is for a record that has none of the columns, and has the fields op and after.
const EventAdvice = jsoncodec.EventAdvice

// AllowUnavailable lets JSON have Debezium's placeholder, which is a string, for a nested column.
func (r *Reader) AllowUnavailable() {
	if r.json != nil {
		r.json.AllowsUnavailable = true
	}
}

// Unread returns the cells that the last record has left null for that reason.
func (r *Reader) Unread() []jsoncodec.Cell {
	if r.json == nil {
		return nil
	}
	return r.json.Unread
}

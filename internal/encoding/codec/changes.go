package codec

import (
	"bytes"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// MayHave reports whether a reader can ask for a field beside the format's columns. It is null where a record lacks it.
func (f *Format) MayHave(field columnar.Field) bool {
	if f.schema == nil {
		return f.framed || f.spec.Type == JSON
	}
	_, err := f.schema.NewDecoder(f.schema, append(slices.Clip(f.Columns), field))
	return err == nil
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

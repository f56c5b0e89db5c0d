package jsoncodec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// The bounds on the schemas that a decoder remembers.
const (
	maxSchemas     = 256
	maxSchemaBytes = 2 << 20
)

// ErrNullPayload says that a record is Connect's envelope around null, which stands for a null value or key.
var ErrNullPayload = errors.New("the payload of Connect's envelope is null")

// knownSchema is the schema member of an envelope.
type knownSchema struct {
	text   []byte
	schema *connectSchema
	// err is why the text is not a schema.
	err error
	// namesColumn is whether it has a field that is declared, other than schema and payload.
	namesColumn bool
}

// envelopes is what a decoder keeps for Connect's {"schema": ..., "payload": ...}.
type envelopes struct {
	schema, payload *field
	// declared is whether schema or payload is a declared column.
	declared bool

	known      map[string]*knownSchema
	knownBytes int
	last       *knownSchema
	// bound is the schema that the fields are set to read by, or nil.
	bound *connectSchema
}

// EnvelopeColumns returns the columns that the schema in Connect's envelope describes, and false for any other record.
// A payload that is not a struct is one column, named value.
func EnvelopeColumns(record []byte) (columns columnar.Schema, ok bool) {
	d := NewDecoder(nil)
	if !d.marksOf(record).mayBeEnvelope() {
		return nil, false
	}
	schema, err := parseConnectSchema(d.scanner.text(d.envelopes.schema.found))
	if err != nil {
		return nil, false
	}
	if schema.isRow() {
		return schema.columnType().Fields, len(schema.Fields) > 0
	}
	return columnar.Schema{{Name: bareColumn, Type: schema.columnType()}}, true
}

// IsChangeEvent reports whether a record without a schema has the names of Debezium's events, flattened or not.
// A string for a decimal in it is refused until [Options.Decimals] is chosen.
func IsChangeEvent(record []byte) bool { return NewDecoder(nil).marksOf(record).fromDebezium() }

// marksOf scans a record. It has no marks unless it starts with an object.
func (d *Decoder) marksOf(record []byte) marks {
	s := &d.scanner
	s.load(record)
	if pos := skipSpace(s.data, 0); s.data[pos] == '{' {
		if end, _ := d.record.scan(s, pos); end != invalid {
			return d.record.marks
		}
	}
	return 0
}

// appendEnvelope adds the object at pos, which has been scanned and has only the members schema and payload.
func (d *Decoder) appendEnvelope(pos int, into *columnar.Batch) error {
	e, s := &d.envelopes, &d.scanner
	known, payload := d.lookUp(s.text(e.schema.found)), e.payload.found
	switch {
	case e.declared && !known.namesColumn:
		// The user reads the envelope itself. A table can have a column named payload too, as an outbox does.
		d.bind(nil)
		return d.appendScanned(pos, known.schema != nil, into)
	case known.err != nil:
		return fmt.Errorf(`the record has "schema" and "payload" as Connect's envelope does, but the schema is not Connect's (%w): to read them as they are, declare those columns`, known.err)
	case s.data[payload.Start] == 'n':
		return ErrNullPayload
	}
	return d.appendPayload(known.schema, payload, into)
}

// appendPayload adds a row, an array of them, a row as JSON text, or the value of the only column.
func (d *Decoder) appendPayload(schema *connectSchema, payload token, into *columnar.Batch) error {
	s, only := &d.scanner, columnar.Field{}
	if len(d.declared) == 1 {
		only = d.declared[0]
	}
	text := s.text(payload)
	switch {
	case schema != nil && schema.isRow() && text[0] == '{':
		return d.appendObject(schema, payload.Start, into)
	case only.Name == bareColumn && (schema != nil || text[0] != '{'):
	case text[0] == '{' && (schema == nil || schema.Type == "map"):
		return d.appendObject(schema, payload.Start, into)
	case text[0] == '[' && d.options.Arrays && (schema == nil || schema.Type == "array" && schema.Items.isRow()):
		return d.eachRow(payload.Start, func(pos int) error { return d.appendObject(schema.item(), pos, into) })
	case bytes.HasPrefix(text, []byte(`"{`)):
		inner, err := d.enter(d.envelopes.payload, payload)
		defer d.leave(d.envelopes.payload)
		if err != nil {
			return fmt.Errorf("the payload of Connect's envelope: %w", err)
		}
		return d.appendObject(schema, inner.Start, into)
	case len(d.declared) > 1:
		return fmt.Errorf("the payload of Connect's envelope is one value, %q: declare one column for it", excerpt(text))
	}
	d.bind(nil)
	d.connectWrote = schema != nil
	if len(d.record.fields) == 0 {
		into.Rows++
		return nil
	}
	f := d.record.fields[0]
	f.bind(schema)
	defer f.bind(nil)
	return cell.EndRow(into, 1, d.appendValue(f, payload, into.Columns[0]))
}

// appendObject adds the row at pos in a payload.
func (d *Decoder) appendObject(schema *connectSchema, pos int, into *columnar.Batch) error {
	d.bind(schema)
	d.record.scan(&d.scanner, pos) // It cannot fail: the whole record has been checked.
	return d.appendScanned(pos, schema != nil, into)
}

// lookUp returns a schema by its text, which has been checked as JSON.
func (d *Decoder) lookUp(text []byte) *knownSchema {
	e := &d.envelopes
	if e.last != nil && bytes.Equal(e.last.text, text) {
		return e.last
	}
	if e.last = e.known[string(text)]; e.last == nil {
		if e.known == nil || len(e.known) == maxSchemas || e.knownBytes+len(text) > maxSchemaBytes {
			e.known, e.knownBytes = map[string]*knownSchema{}, 0
		}
		e.last = d.compile(text)
		e.known[string(text)] = e.last
		e.knownBytes += len(text)
	}
	if text[0] == '{' {
		d.scanner.checked = e.last.text
	}
	return e.last
}

func (d *Decoder) compile(text []byte) *knownSchema {
	known := &knownSchema{text: bytes.Clone(text)}
	if text[0] == 'n' { // Connect writes null for data that has no schema.
		return known
	}
	schema, err := parseConnectSchema(text)
	if err != nil {
		known.err = err
		return known
	}
	known.schema = schema
	known.namesColumn = slices.ContainsFunc(d.declared, func(f columnar.Field) bool {
		return f.Name != "schema" && f.Name != "payload" && schema.byField[f.Name] != nil
	})
	return known
}

// bind sets the fields to read a row that was written with schema, which may be nil.
func (d *Decoder) bind(schema *connectSchema) {
	if d.envelopes.bound != schema {
		d.envelopes.bound = schema
		d.record.bind(schema)
	}
}

func (o *object) bind(schema *connectSchema) {
	for _, f := range o.fields {
		f.bind(schema.member(f.name))
	}
}

// bind makes f read values as the writer's schema spells them, whatever unit or layout it was declared with.
func (f *field) bind(writer *connectSchema) {
	f.writer, f.spelling, f.convertsTime = writer, f.typ, false
	switch kind := f.typ.Kind; {
	case f.members != nil:
		f.members.bind(writer)
	case f.key != nil:
		f.key.bind(writer.key())
		f.element.bind(writer.item())
	case f.element != nil:
		f.element.bind(writer.item())
	case writer == nil || writer.time.Kind == 0:
	case writer.time.Kind == kind:
		f.spelling = writer.time
	case kind == columnar.Date, kind == columnar.Timestamp, kind == columnar.String && writer.time.Unit != 0:
		f.spelling, f.convertsTime = columnar.Type{Kind: kind}, true
	}
	f.choosePlain()
}

// convertTime adds a date or timestamp of the writer's to a column of another kind, by way of its text.
func (d *Decoder) convertTime(f *field, text []byte, c *columnar.Column) error {
	from := &f.writer.time
	if d.times[from.Kind] == nil {
		d.times[from.Kind] = columnar.NewColumn(columnar.Type{Kind: from.Kind})
	}
	held := d.times[from.Kind]
	held.Truncate(0)
	if err := cell.AppendText(from, text, held); err != nil {
		return err
	}
	d.spelt = cell.Spell(d.spelt[:0], held, 0)
	return cell.AppendText(&f.spelling, d.spelt, c)
}

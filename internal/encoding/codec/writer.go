package codec

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// Writer encodes a format's columns. It belongs to one goroutine at a time, and
// the bytes that it returns are valid until its next call.
type Writer struct {
	format     *Format
	compressor compressor
	json       *jsoncodec.Encoder
	encoder    Encoder
	schema     Schema
	document   Document
	// buffer starts with the framing, which takes frameSize bytes.
	buffer    []byte
	frameSize int
}

// NewWriter returns a writer, which needs Prepare before its first row.
func (f *Format) NewWriter() (w *Writer, err error) {
	w = &Writer{format: f, compressor: compressor{kind: f.spec.Compression}, schema: f.schema, document: f.document, buffer: []byte{}}
	if f.spec.Type == JSON {
		w.json = jsoncodec.NewEncoder(f.Columns)
	}
	if f.isNumber() && len(f.Columns) == 1 {
		w.encoder = newNumber(f.spec.Type)
	}
	if f.language == nil {
		return w, nil
	}
	if w.schema == nil {
		name := f.Name
		if f.spec.Message != "" {
			name = f.spec.Message
		}
		if w.document.Text, err = f.language.Derive(name, f.Columns); err == nil {
			w.schema, err = f.parse(w.document)
		}
		if err != nil {
			return nil, fmt.Errorf("making a schema from the columns: %w", err)
		}
	}
	w.encoder, err = w.schema.NewEncoder(f.Columns)
	return w, err
}

// Prepare finds the schema's id, which may register it. After one success it does nothing.
func (w *Writer) Prepare(ctx context.Context) error {
	f := w.format
	if !f.framed || w.frameSize > 0 {
		return nil
	}
	if err := f.Check(); err != nil {
		return err
	}
	id := f.id
	if id == 0 {
		subject, err := f.subject(f.Topic, w.schema.Name())
		if err == nil {
			id, err = f.identify(ctx, subject, w.document)
		}
		if err != nil {
			return err
		}
	}
	w.buffer = appendFrame(w.buffer[:0], id, w.schema.Indexes())
	w.frameSize = len(w.buffer)
	return nil
}

// Row returns nil for a key or a bare value whose only column is null. An error is the row's fault.
func (w *Writer) Row(columns []*columnar.Column, row int) ([]byte, error) {
	isBare := w.json == nil && w.encoder == nil
	if len(columns) == 1 && columns[0].IsNull(row) && (isBare || w.format.IsKey || w.format.isNumber()) {
		return nil, nil
	}
	switch dst := w.buffer[:w.frameSize]; {
	case w.json != nil:
		w.buffer = w.json.AppendRow(dst, columns, row)
	case isBare:
		w.buffer, _ = jsoncodec.AppendKey(dst, columns, row)
	default:
		encoded, err := w.encoder.AppendRow(dst, columns, row)
		if err != nil {
			return nil, err
		}
		w.buffer = encoded
	}
	return w.compressor.pack(w.buffer), nil
}

// Rows writes a record of a format that HasManyRows.
func (w *Writer) Rows(batch *columnar.Batch) (_ []byte, err error) {
	if w.buffer, err = arrowipc.Append(w.buffer[:0], batch); err != nil {
		return nil, err
	}
	return w.compressor.pack(w.buffer), nil
}

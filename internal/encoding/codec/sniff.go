package codec

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
)

// Guess is what one record looks like.
type Guess struct {
	Spec Spec
	// Plain is the record without its compression, and Columns its own, unless it is JSON.
	Plain   []byte
	Columns columnar.Schema
	// Message is the full name of its schema's record, if it has one.
	Message string
}

// SniffRecord tells the format of a key or value from its headers and first bytes. The registry may be nil.
func SniffRecord(ctx context.Context, registry Registry, part Part, headers []record.Header, data []byte) (guess Guess, err error) {
	for magic, kind := range map[string]string{"\x1f\x8b\x08": "gzip", "\x28\xb5\x2f\xfd": "zstd"} {
		if bytes.HasPrefix(data, []byte(magic)) {
			guess.Spec.Compression = kind
		}
	}
	if guess.Plain, err = (&compressor{kind: guess.Spec.Compression}).unpack(data); err != nil {
		return guess, err
	}
	data = guess.Plain
	f := &Format{Part: part, registry: registry, framed: true}
	if header := f.frameIn(headers); header != nil {
		return guess, guess.ask(ctx, f, header)
	}
	// Real ids are small, which tells them from binary data that starts with a zero.
	if nameSize(data) == idEnd && data[1] == 0 && schemaID(data).Number > 0 {
		// A Java long may have this look too, but seldom holds a record of the schema that it seems to name.
		if err := guess.ask(ctx, f, data); len(data) != 8 || registry == nil || IsUnavailable(err) || err == nil && f.reads(ctx, guess) {
			return guess, err
		}
		guess.Message = ""
	}
	switch {
	case len(data) == 8 && (data[0] == 0 || bytes.HasPrefix(data, []byte("\xff\xff"))):
		guess.setBare(Long)
	case len(data) == 4 && data[0] == 0:
		guess.setBare(Int)
	case bytes.HasPrefix(data, []byte("\xff\xff\xff\xff")) || bytes.HasPrefix(data, []byte("ARROW1")):
		guess.Spec.Type = Arrow
		guess.Columns, err = arrowipc.Columns(data)
	case holdsObjects(data, !part.IsKey):
		guess.Spec.Type = JSON
	case utf8.Valid(data):
		guess.setBare(String)
	default:
		guess.setBare(Bytes)
	}
	return guess, err
}

// holdsObjects reports whether data is a JSON object, or if that may be so an array that starts with one.
func holdsObjects(data []byte, mayBeArray bool) bool {
	start := bytes.TrimSpace(data)
	if mayBeArray {
		start = bytes.TrimSpace(bytes.TrimPrefix(start, []byte("[")))
	}
	return bytes.HasPrefix(start, []byte("{")) && json.Valid(data)
}

func (g *Guess) setBare(format string) {
	g.Spec.Type, g.Columns = format, columnar.Schema{{Name: "value", Type: columnar.Type{Kind: bareKinds[format]}}}
}

func (f *Format) reads(ctx context.Context, g Guess) bool {
	f.Columns = g.Columns
	reader, err := f.NewReader(g.Columns)
	return err == nil && reader.Row(ctx, g.Plain, columnar.NewBatch(g.Columns)) == nil
}

var errNeedsRegistry = errors.New("its records have Confluent's framing: give --schema-registry URL")

// ask gives f the language of the schema that framed names.
func (g *Guess) ask(ctx context.Context, f *Format, framed []byte) error {
	if f.registry == nil {
		return errNeedsRegistry
	}
	if nameSize(framed) == 0 {
		return fmt.Errorf("its header %s names no schema", f.schemaHeader())
	}
	return Patiently(ctx, func() error {
		entry, err := f.writersSchema(ctx, f.Topic, framed)
		if err != nil {
			return fmt.Errorf("schema %s: %w", schemaID(framed), err)
		}
		for name, language := range languages.Range {
			if language := language.(Language); language.RegistryType == entry.Type {
				g.Spec.Type, f.language = name.(string), &language
			}
		}
		if f.language == nil {
			return fmt.Errorf("schema %s has the unknown type %s", schemaID(framed), entry.Type)
		}
		document, err := f.documentOf(ctx, entry)
		if err == nil {
			_, document.Indexes, err = f.frameOf(framed, nil)
		}
		if err != nil {
			return err
		}
		schema, err := f.parse(document)
		if err == nil {
			g.Message = schema.Name()
			g.Columns, err = schema.Columns()
		}
		return err
	})
}

package codec

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
)

// Guess is what one record looks like.
type Guess struct {
	Spec Spec
	// Plain is the record without its compression, and Columns its own, unless it is JSON.
	Plain   []byte
	Columns columnar.Schema
}

// Sniff tells a record's format from its first bytes. The registry may be nil.
func Sniff(ctx context.Context, registry Registry, data []byte) (guess Guess, err error) {
	for magic, kind := range map[string]string{"\x1f\x8b\x08": "gzip", "\x28\xb5\x2f\xfd": "zstd"} {
		if bytes.HasPrefix(data, []byte(magic)) {
			guess.Spec.Compression = kind
		}
	}
	if guess.Plain, err = (&compressor{kind: guess.Spec.Compression}).unpack(data); err != nil {
		return guess, err
	}
	data = guess.Plain
	// Real ids are small, which tells them from binary data that starts with a zero.
	switch id, framed := framedID(data); {
	case framed && id > 0 && data[1] == 0:
		return guess, guess.ask(ctx, registry, id)
	case bytes.HasPrefix(data, []byte("\xff\xff\xff\xff")) || bytes.HasPrefix(data, []byte("ARROW1")):
		guess.Spec.Type = Arrow
		guess.Columns, err = arrowipc.Columns(data)
	case bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Valid(data):
		guess.Spec.Type = JSON
	case utf8.Valid(data):
		guess.Spec.Type, guess.Columns = String, columnar.Schema{{Name: "value", Type: columnar.Type{Kind: columnar.String}}}
	default:
		guess.Spec.Type, guess.Columns = Bytes, columnar.Schema{{Name: "value", Type: columnar.Type{Kind: columnar.Bytes}}}
	}
	return guess, err
}

var errNeedsRegistry = errors.New("its records have Confluent's framing: give --schema-registry URL")

func (g *Guess) ask(ctx context.Context, registry Registry, id int) error {
	if registry == nil {
		return errNeedsRegistry
	}
	return Patiently(ctx, func() error {
		entry, err := registry.ByID(ctx, id)
		if err != nil {
			return fmt.Errorf("schema %d: %w", id, err)
		}
		f := &Format{registry: registry}
		for name, language := range languages.Range {
			if language := language.(Language); language.RegistryType == entry.Type {
				g.Spec.Type, f.language = name.(string), &language
			}
		}
		if f.language == nil {
			return fmt.Errorf("schema %d has the unknown type %s", id, entry.Type)
		}
		_, indexes, err := f.frameOf(g.Plain, nil)
		if err != nil {
			return err
		}
		schema, err := f.writerOf(ctx, entry, indexes)
		if err == nil {
			g.Columns, err = schema.Columns()
		}
		return err
	})
}

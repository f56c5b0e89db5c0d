// Package avrocodec reads Avro into columns and writes rows as Avro.
//
// A library parses schemas. Records go through plans, which are closures compiled
// once for a set of schemas and columns, and do not allocate once the columns have grown.
package avrocodec

import (
	"cmp"
	"fmt"

	"github.com/twmb/avro"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

// Language is Avro's schema language.
var Language = codec.Language{RegistryType: "AVRO", Parse: parse, Derive: derive, SameMessage: sameMessage, Suits: suits}

type schema struct {
	root *node
	// column holds the root when that is not a record.
	column string
	// union is the document's own root, if root is only the branch of it that a message picked.
	union *node
	// unsized says that a record is bytes with no length before them, as Confluent's serializers write that one type.
	unsized bool
}

func parse(document codec.Document) (codec.Schema, error) {
	s, err := parseSchema(document)
	if err != nil {
		return nil, err
	}
	return s, nil
}

func parseSchema(document codec.Document) (*schema, error) {
	var cache avro.SchemaCache
	types := graph{named: map[string]*node{}}
	add := func(text string) (*node, error) {
		// Registries hold names that the specification forbids, such as namespaces with hyphens.
		parsed, err := cache.Parse(hideDefaults(text), avro.WithLaxNames(nil))
		if err != nil {
			return nil, err
		}
		return types.add(parsed.Root())
	}
	seen := map[string]bool{}
	for _, reference := range document.References {
		if seen[reference.Text] {
			continue
		}
		seen[reference.Text] = true
		if _, err := add(reference.Text); err != nil {
			return nil, fmt.Errorf("invalid Avro schema in reference %q: %w", reference.Name, err)
		}
	}
	root, err := add(document.Text)
	if err != nil {
		return nil, fmt.Errorf("invalid Avro schema: %w", err)
	}
	s := &schema{root: root, column: cmp.Or(document.Column, "value"), unsized: document.Framed && root.kind == kindBytes}
	if root.kind == kindUnion && document.Message != "" {
		return s, s.pick(document.Message)
	}
	return s, nil
}

func (s *schema) Name() string {
	if s.root.kind != kindRecord {
		return ""
	}
	return s.root.name
}

func (s *schema) Indexes() []int { return nil }

// row returns the record whose fields are the schema's columns.
func (s *schema) row() *node {
	if s.root.kind == kindRecord {
		return s.root
	}
	return recordOf(s.column, s.root)
}

// recordOf wraps a type in a record, which changes no byte of its encoding.
func recordOf(name string, n *node) *node {
	return &node{kind: kindRecord, fields: []field{{name: name, typ: n}}}
}

var mapKey = &node{kind: kindString}

// entryOf returns the record that is encoded as a map's entries are.
func entryOf(m *node) *node {
	return &node{kind: kindRecord, fields: []field{{name: "key", typ: mapKey}, {name: "value", typ: m.item}}}
}

// errorAt says which field an error is about. The empty path is the whole record.
func errorAt(path, format string, args ...any) error {
	err := fmt.Errorf(format, args...)
	if path == "" {
		return err
	}
	return fmt.Errorf("field %q: %w", path, err)
}

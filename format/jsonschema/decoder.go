package jsonschema

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// isBare reports whether a record is the value of one column, rather than an object of columns.
func (s *schema) isBare(columns columnar.Schema) bool {
	root, at := shapeOf(s.root), columns.Index(s.column)
	switch root.jsonType() {
	case "object":
		return at >= 0 && !root.hasProperties() && columns[at].Type.IsMap()
	case "":
		for _, part := range root {
			if branches := choices(part); len(branches) > 1 {
				return at >= 0 && !shapeOf(branches...).hasProperties()
			}
		}
		return false
	}
	return true
}

func (s *schema) NewDecoder(reader codec.Schema, columns columnar.Schema) (codec.Decoder, error) {
	if reader != nil {
		var ok bool
		if s, ok = reader.(*schema); !ok {
			return nil, errors.New("the record has a JSON Schema, and the reader's schema is of another kind")
		}
	}
	options := s.reading
	if len(options.Declared) == 0 {
		options.Declared, _ = s.Columns() // A schema without columns has no names to judge records by.
	}
	if !s.isBare(columns) {
		return options.NewDecoder(columns), nil
	}
	opening := []byte("{" + quote(s.column) + ":")
	return &bareDecoder{options.NewDecoder(columns), opening, len(opening)}, nil
}

// bareDecoder reads a value as the only field of an object.
type bareDecoder struct {
	object  *jsoncodec.Decoder
	text    []byte
	opening int
}

func (d *bareDecoder) Decode(value []byte, into *columnar.Batch) error {
	if !json.Valid(value) { // Otherwise `1,"a":2` would pass.
		return fmt.Errorf("the record is not one JSON value: %.48q", value)
	}
	d.text = append(append(d.text[:d.opening], value...), '}')
	return d.object.Decode(d.text, into)
}

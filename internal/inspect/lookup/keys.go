package lookup

import (
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// KeysOf reads keys, each with a value for every column: nil, anything that encodes as the
// column's JSON, or that JSON's text, as people type it.
func KeysOf(schema columnar.Schema, keys [][]any) (*columnar.Batch, error) {
	batch, decoder := columnar.NewBatch(schema), jsoncodec.NewDecoder(schema)
	for _, key := range keys {
		if len(key) != len(schema) {
			return nil, fmt.Errorf("its key is (%s), and %d values were given: give one for each column, in that order", schema, len(key))
		}
		row := map[string]any{}
		for i, f := range schema {
			text, isText := key[i].(string)
			switch kind := f.Type.Kind; {
			case isText && !utf8.ValidString(text):
				return nil, fmt.Errorf("the key's %s is not UTF-8", f.Name)
			case isText && (kind == columnar.Bool || kind == columnar.List || kind == columnar.Struct) && json.Valid([]byte(text)):
				row[f.Name] = json.RawMessage(text)
			default:
				row[f.Name] = key[i]
			}
		}
		value, err := json.Marshal(row)
		if err == nil {
			err = decoder.Decode(value, batch)
		}
		if err != nil {
			return nil, fmt.Errorf("its key is (%s): %w", schema, err)
		}
	}
	return batch, nil
}

// KeysOfTexts parts the values of one key after another, for KeysOf. Columns named in nulls are null in every key, and have no text.
func KeysOfTexts(schema columnar.Schema, texts, nulls []string) (keys [][]any, err error) {
	isNull := map[string]bool{}
	for _, name := range nulls {
		isNull[name] = true
		if schema.Index(name) < 0 {
			return nil, fmt.Errorf("its key is (%s), and has no column %q to be null", schema, name)
		}
	}
	given := len(schema) - len(isNull)
	if given == 0 && len(texts) > 0 || given > 0 && (len(texts) == 0 || len(texts)%given != 0) {
		return nil, fmt.Errorf("its key is (%s), and %d values were given: give one for each column that is not null, in that order", schema, len(texts))
	}
	for len(texts) > 0 || keys == nil {
		key := make([]any, len(schema))
		for i, f := range schema {
			if !isNull[f.Name] {
				key[i], texts = texts[0], texts[1:]
			}
		}
		keys = append(keys, key)
	}
	return keys, nil
}

package tablefile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"regexp"

	"github.com/varve-stream/varve/columnar"
	filetext "github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// bareFloats matches what DuckDB and Python write, without quotes, for the floats that JSON lacks.
var bareFloats = regexp.MustCompile(`NaN|-?Infinity`)

// readJSONLines does without jsoncodec's decoder, to which a misspelt name is a null.
func readJSONLines(file *os.File, t *table) error {
	lines := textfile.NewLines(bufio.NewReader(filetext.NewReader(file)), maxRowBytes)
	return t.addLines(func() (int, error) {
		text, err := lines.Next()
		if err == nil {
			err = checkJSON(text)
		}
		if err == nil {
			err = appendObject(t.batch.Columns, t.schema, t.optional, bytes.TrimSpace(text))
		}
		return lines.Line, err
	})
}

func checkJSON(text []byte) error {
	if _, err := filetext.Check(string(text)); err != nil || json.Valid(text) {
		return err
	}
	if err := json.Unmarshal(bareFloats.ReplaceAll(text, []byte(" 0 ")), new(json.RawMessage)); err != nil {
		return fmt.Errorf("not one whole JSON value: %w", err)
	}
	return nil
}

// appendObject adds the members of checked JSON to columns.
func appendObject(columns []*columnar.Column, schema columnar.Schema, optional []string, object []byte) error {
	if object[0] != '{' {
		return fmt.Errorf("%.60q is not a JSON object", object)
	}
	parts := textfile.SplitJSON(object)
	names := make([]string, len(parts)/2)
	for i := range names {
		names[i] = textfile.Unquote(parts[2*i])
	}
	positions, err := locate(names, schema, optional)
	if err != nil {
		return err
	}
	return fill(columns, schema, positions, func(c *columnar.Column, at int) error { return appendJSON(c, parts[2*at+1]) })
}

// appendJSON adds a value whose syntax has been checked.
func appendJSON(c *columnar.Column, value []byte) error {
	switch kind, first := c.Type.Kind, value[0]; {
	case first == 'n':
		c.AppendNull()
		return nil
	case kind == columnar.Struct:
		return appendObject(c.Children, c.Type.Fields, nil, value)
	case c.Type.IsMap() && first == '{':
		pairs := c.Children[0]
		for i, part := range textfile.SplitJSON(value) {
			if err := appendJSON(pairs.Children[i%2], part); err != nil {
				return err
			}
		}
		c.Offsets = append(c.Offsets, int32(pairs.Len()))
		return nil
	case c.Type.IsMap():
		return unreadable(c, value, errors.New("not a JSON object"))
	case kind == columnar.List && first == '[':
		for _, element := range textfile.SplitJSON(value) {
			if err := appendJSON(c.Children[0], element); err != nil {
				return err
			}
		}
		c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
		return nil
	case kind == columnar.List:
		return unreadable(c, value, errors.New("not a JSON array"))
	case first == '"':
		return appendSpelt(c, []byte(textfile.Unquote(value)))
	case kind == columnar.String, kind == columnar.Bytes, kind == columnar.Date, kind == columnar.Timestamp:
		return unreadable(c, value, errors.New("not a JSON string"))
	}
	return appendSpelt(c, value)
}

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
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// bareFloats matches what DuckDB and Python write, without quotes, for the floats that JSON lacks.
var bareFloats = regexp.MustCompile(`NaN|-?Infinity`)

// lineEncoder writes a format that has a line for each row.
type lineEncoder struct {
	out       *bufio.Writer
	appendRow func(dst []byte, columns []*columnar.Column, row int) []byte
	line      []byte
}

func (e *lineEncoder) write(rows *columnar.Batch) error {
	for row := range rows.Rows {
		if e.line = append(e.appendRow(e.line[:0], rows.Columns, row), '\n'); len(e.line) >= maxRowBytes {
			return errLongRow
		}
		if _, err := e.out.Write(e.line); err != nil {
			return err
		}
	}
	return nil
}

func (e *lineEncoder) finish() error { return e.out.Flush() }

func startJSONLines(file *os.File, schema columnar.Schema) (encoder, error) {
	return &lineEncoder{out: bufio.NewWriter(file), appendRow: jsoncodec.NewEncoder(schema).AppendRow}, nil
}

// readJSONLines does without jsoncodec's decoder, to which a misspelt name is a null.
func readJSONLines(file *os.File, t *table) error {
	lines := bufio.NewScanner(filetext.NewReader(file))
	lines.Buffer(nil, maxRowBytes)
	line := 1
	for ; lines.Scan(); line++ {
		text := bytes.TrimSpace(bytes.TrimPrefix(lines.Bytes(), []byte("\ufeff")))
		if len(text) == 0 {
			continue
		}
		err := checkJSON(text)
		if err == nil {
			err = appendObject(t.batch.Columns, t.schema, t.optional, text)
		}
		if err != nil {
			return fmt.Errorf("row %d (line %d): %w", t.rows+1, line, err)
		}
		if err := t.endRow(); err != nil {
			return err
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("line %d: %w", line, errLongRow)
	}
	return lines.Err()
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
	parts := SplitJSON(object)
	names := make([]string, len(parts)/2)
	for i := range names {
		name, err := unquote(parts[2*i])
		if err != nil {
			return err
		}
		names[i] = string(name)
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
		for i, part := range SplitJSON(value) {
			if err := appendJSON(pairs.Children[i%2], part); err != nil {
				return err
			}
		}
		c.Offsets = append(c.Offsets, int32(pairs.Len()))
		return nil
	case c.Type.IsMap():
		return unreadable(c, value, errors.New("not a JSON object"))
	case kind == columnar.List && first == '[':
		for _, element := range SplitJSON(value) {
			if err := appendJSON(c.Children[0], element); err != nil {
				return err
			}
		}
		c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
		return nil
	case kind == columnar.List:
		return unreadable(c, value, errors.New("not a JSON array"))
	case first == '"':
		text, err := unquote(value)
		if err != nil {
			return err
		}
		return appendSpelt(c, text)
	case kind == columnar.String, kind == columnar.Bytes, kind == columnar.Date, kind == columnar.Timestamp:
		return unreadable(c, value, errors.New("not a JSON string"))
	}
	return appendSpelt(c, value)
}

// SplitJSON returns the elements of a checked array, or the names and values of an object in turn.
func SplitJSON(text []byte) (parts [][]byte) {
	start, depth, quoted := 1, 0, false
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			depth++
		case depth > 0 && (c == ']' || c == '}'):
			depth--
		case depth == 0 && (c == ',' || c == ':' || c == ']' || c == '}'):
			if part := bytes.TrimSpace(text[start:i]); len(part) > 0 {
				parts = append(parts, part)
			}
			start = i + 1
		}
	}
	return parts
}

func unquote(quoted []byte) ([]byte, error) {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1], nil
	}
	var text string
	err := json.Unmarshal(quoted, &text)
	return []byte(text), err
}

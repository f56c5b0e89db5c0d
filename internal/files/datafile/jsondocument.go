package datafile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/files/textfile"
)

var (
	jsonStart = regexp.MustCompile(`^\s*(\{|\[\s*(\{|\]|$))`)
	// jsonDocument matches an array of objects, or an object spread over lines.
	jsonDocument = regexp.MustCompile(`^\s*(\[\s*(\{|\]|$)|\{[ \t]*[\r\n]\s*")`)
)

// readJSON tells by how a file begins whether it has one record a line.
func (in input) readJSON(schema columnar.Schema) error {
	each, checked := in.each, false
	in.each = func(line int, value []byte) error {
		if !checked {
			if err := checkNames(value, schema); err != nil {
				return in.errorAt(line, err)
			}
			checked = true
		}
		return each(line, value)
	}
	start := bytes.TrimSpace(textfile.Arrived(in.text))
	var first json.RawMessage
	if jsonDocument.Match(start) || json.NewDecoder(bytes.NewReader(start)).Decode(&first) == nil && bytes.ContainsAny(first, "\n") {
		return in.readJSONDocuments()
	}
	return in.readJSONLines()
}

// checkNames looks at a file's first record for what would turn whole columns into nulls without a word.
func checkNames(record []byte, schema columnar.Schema) error {
	if record = bytes.TrimSpace(record); len(schema) == 0 || !bytes.HasPrefix(record, []byte("{")) || !json.Valid(record) {
		return nil
	}
	names, members := membersOf([][]byte{record})
	for _, name := range names {
		if at := fieldFor(name, schema); at >= 0 && !slices.Contains(names, schema[at].Name) {
			return fmt.Errorf("the record has %q, but the column is %q, and names in JSON must match exactly: declare it as %[1]q", name, schema[at].Name)
		}
	}
	if declaredAmong(names, schema) > 0 {
		return nil
	}
	for _, name := range names {
		if values := members[name]; len(values) > 0 && bytes.HasPrefix(bytes.Join(bytes.Fields(values[0][:min(len(values[0]), 64)]), nil), []byte("[{")) {
			return fmt.Errorf("this object has none of the declared columns, and seems to wrap the records: take them out, as with jq -c '.[%q][]'", name)
		}
	}
	return nil
}

// readJSONDocuments streams the elements of arrays, and objects that follow one another.
// It only finds where each ends, so that a fault inside one costs only that record.
func (in input) readJSONDocuments() error {
	var (
		value                    []byte
		compact                  bytes.Buffer
		line, start, depth       = 1, 0, 0
		inArray, quoted, escaped bool
		previous                 byte
	)
	emit := func() error {
		if len(value) == 0 {
			return nil
		}
		record := value
		compact.Reset()
		if json.Compact(&compact, record) == nil {
			record = compact.Bytes()
		}
		value = value[:0]
		return in.emit(start, record)
	}
	for {
		c, err := in.text.ReadByte()
		if errors.Is(err, io.EOF) && (inArray || len(value) > 0) {
			return in.errorAt(line, errors.New("the JSON ends before its brackets close: the file may be cut short"))
		} else if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return in.readError(line, err)
		}
		if c == '\r' || c == '\n' && previous != '\r' {
			line++
		}
		previous = c
		outside, ended := depth == 0 && !quoted, false
		switch {
		case outside && len(value) == 0 && (c == ' ' || c == '\t' || c == '\r' || c == '\n' || c == ctrlZ[0]):
			continue
		case outside && (c == ',' || c == ']' && inArray):
			inArray = inArray && c == ','
			if err := emit(); err != nil {
				return err
			}
			continue
		case outside && !inArray && c == '[':
			inArray = true
			continue
		case outside && (!inArray && c != '{' || c == '}'):
			return in.errorAt(line, fmt.Errorf("%q stands where a record should start: give one array of objects, or objects one after another", c))
		case escaped:
			escaped = false
		case quoted && c < ' ':
			return in.errorAt(start, errors.New(`a string in this record is not closed on its line: write a quote inside it as \", and a line break as \n`))
		case quoted:
			quoted, escaped = c != '"', c == '\\'
		case c == '"':
			quoted = true
		case c == '{' || c == '[':
			depth++
		case c == '}' || c == ']':
			depth--
			ended = depth == 0
		}
		if len(value) == 0 {
			start = line
		}
		if value = append(value, c); len(value) > MaxRowBytes {
			return in.errorAt(start, fmt.Errorf(`the record is over %d MiB: if it wraps the records, take them out, as with jq -c '.items[]'`, MaxRowBytes>>20))
		}
		if ended {
			if err := emit(); err != nil {
				return err
			}
		}
	}
}

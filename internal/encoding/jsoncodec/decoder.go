// Package jsoncodec reads JSON objects into columns and writes rows as JSON.
//
// Numbers are exact: a value that does not fit its column is an error, never
// rounded. Once their buffers have grown, neither direction allocates.
package jsoncodec

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// maxExcerptBytes bounds how much of a record an error repeats.
const maxExcerptBytes = 48

// Decoder reads records that each hold one JSON object. It learns the order of
// their fields, so keep one per goroutine and reuse it.
type Decoder struct {
	options Options
	scanner scanner
	record  *object
	// unescaped is room for a string that has escapes.
	unescaped []byte
	// values counts what the record's lists and maps have added.
	values int
}

// The ways in which a string can spell a decimal.
const (
	DecimalsBase64 = "base64"
	DecimalsText   = "text"
)

// Options says how a producer's records are read.
type Options struct {
	// Declared is every column of the record, if the decoder fills only some.
	Declared columnar.Schema
	// Decimals is DecimalsBase64, DecimalsText, or empty if the user did not choose.
	Decimals string
	// Arrays lets a record be an array of rows.
	Arrays bool
}

// NewDecoder returns a decoder of the given columns. Other fields are checked and ignored.
func NewDecoder(schema columnar.Schema) *Decoder { return Options{}.NewDecoder(schema) }

// NewDecoder is [NewDecoder] with options.
func (o Options) NewDecoder(schema columnar.Schema) *Decoder {
	return &Decoder{options: o, record: newObject(schema, "")}
}

// Decode adds value as a row to the first columns of into, which match the
// decoder's schema and hold into.Rows rows. On an error into is unchanged.
//
// The value must be one JSON object in UTF-8, nested at most 512 deep. A missing
// field is null, and the last of a repeated field counts.
func (d *Decoder) Decode(value []byte, into *columnar.Batch) error {
	s := &d.scanner
	s.load(value)
	d.values = 0
	pos := skipSpace(s.data, 0)
	if s.data[pos] != '{' {
		return fmt.Errorf("the record is not a JSON object: %q", excerpt(value))
	}
	pos, culprit := d.record.scan(s, pos)
	if pos == invalid {
		return d.syntaxError(value, culprit)
	}
	if pos = skipSpace(s.data, pos); pos != len(value) {
		s.fail(pos, "nothing after the object")
		return d.syntaxError(value, nil)
	}
	return cell.EndRow(into, len(d.record.fields), d.appendFields(d.record.fields, into.Columns))
}

func (d *Decoder) syntaxError(value []byte, culprit *field) error {
	at := d.scanner.failedAt
	where, found := "", "the end of the record"
	if culprit != nil {
		where = fmt.Sprintf("column %q: ", culprit.path)
	}
	if at < len(value) {
		found = strconv.Quote(excerpt(value[at:]))
	}
	return fmt.Errorf("%sinvalid JSON at byte %d: expected %s after %q, found %s",
		where, at, d.scanner.expected, value[max(0, at-maxExcerptBytes/2):at], found)
}

func excerpt(text []byte) string {
	if len(text) <= maxExcerptBytes {
		return string(text)
	}
	end := maxExcerptBytes
	for end > maxExcerptBytes-utf8.UTFMax && !utf8.RuneStart(text[end]) {
		end--
	}
	return string(text[:end]) + "..."
}

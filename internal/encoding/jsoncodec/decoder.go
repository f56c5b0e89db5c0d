// Package jsoncodec reads JSON objects into columns and writes rows as JSON.
//
// Numbers are exact: a value that does not fit its column is an error, never
// rounded. Once their buffers have grown, neither direction allocates.
package jsoncodec

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// maxExcerptBytes bounds how much of a record an error repeats.
const maxExcerptBytes = 48

// Decoder reads records that each hold one JSON object. It learns the order of
// their fields, so keep one per goroutine and reuse it.
type Decoder struct {
	// FromDebezium says that something beside the next record's bytes shows who wrote it.
	FromDebezium bool
	// AllowsUnavailable reads the string Unavailable as null for a list, a map or a struct, and adds the cell to Unread.
	AllowsUnavailable bool
	Unread            []Cell

	scanner scanner
	record  *object
	// values counts what the record's lists and maps have added.
	values int
	// connectWrote is set while reading what Connect or Debezium is known to have written.
	connectWrote bool
	envelopes    envelopes
	runs         runs
	// nests says that a list or a struct is read.
	nests bool

	options Options
	// declared is every column of a record, and width the values in a row of them.
	declared columnar.Schema
	width    int

	// These are room to work in.
	unescaped, unscaled, digits, spelt []byte
	times                              [columnar.Timestamp + 1]*columnar.Column
	entries                            cell.Entries
}

// Unavailable is what Debezium sends for a long value that an update left alone.
const Unavailable = "__debezium_unavailable_value"

// IsDebeziums tells the headers that Debezium gives all its records by default, flattened ones too.
func IsDebeziums(headers []record.Header) bool {
	return slices.ContainsFunc(headers, func(h record.Header) bool { return strings.HasPrefix(h.Key, "__debezium.") })
}

// Cell is a row of a column.
type Cell struct {
	Column *columnar.Column
	Row    int
}

// The ways in which a string can spell a decimal.
const (
	DecimalsBase64 = "base64"
	DecimalsText   = "text"
)

// Options says how a producer's records are read.
type Options struct {
	// Declared is every column of a record, of which the decoder may fill only some. If it is set, a
	// record is refused if it has fields and none of these, or has one of these only in another case.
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
	d := &Decoder{options: o, declared: schema, record: newObject(schema, "", len(o.Declared) > 0)}
	if len(o.Declared) > 0 {
		d.declared = o.Declared
		d.record.declare(o.Declared.Names())
	}
	d.nests = slices.ContainsFunc(schema, func(f columnar.Field) bool { return len(f.Type.Fields) > 0 })
	d.width = cell.Width(columnar.Type{Kind: columnar.Struct, Fields: d.declared})
	d.envelopes = envelopes{
		schema: d.record.watch("schema"), payload: d.record.watch("payload"),
		declared: d.declared.Index("schema") >= 0 || d.declared.Index("payload") >= 0,
	}
	return d
}

// Decode adds value as a row to the first columns of into, which match the
// decoder's schema and hold into.Rows rows. On an error into is unchanged.
//
// The value must be one JSON object in UTF-8, nested at most 512 deep. A missing
// field is null, and the last of a repeated field counts. Connect's envelope gives
// its payload. With [Options.Arrays], an array gives a row for each of its objects.
func (d *Decoder) Decode(value []byte, into *columnar.Batch) error {
	s := &d.scanner
	s.load(value)
	d.values = 0
	start := skipSpace(s.data, 0)
	if s.data[start] != '{' {
		return d.decodeArray(value, start, into)
	}
	pos, culprit := d.record.scan(s, start)
	if pos == invalid {
		return d.syntaxError(value, culprit)
	}
	if pos = skipSpace(s.data, pos); pos != len(value) {
		s.fail(pos, "nothing after the object")
		return d.syntaxError(value, nil)
	}
	if d.record.marks == usualMarks && d.envelopes.bound == nil {
		// The usual record needs none of appendRecord's checks.
		d.connectWrote = d.FromDebezium
		return cell.EndRow(into, len(d.record.fields), d.appendFields(d.record.fields, into.Columns))
	}
	before := into.Rows
	return d.allOrNone(into, before, d.appendRecord(start, into))
}

func (d *Decoder) decodeArray(value []byte, start int, into *columnar.Batch) error {
	s := &d.scanner
	if s.data[start] != '[' || !d.options.Arrays {
		return fmt.Errorf("the record is not a JSON object: %q", excerpt(value))
	}
	end := s.value(start, 0)
	if end != invalid && skipSpace(s.data, end) != len(value) {
		end = s.fail(skipSpace(s.data, end), "nothing after the array")
	}
	if end == invalid {
		return d.syntaxError(value, nil)
	}
	before := into.Rows
	return d.allOrNone(into, before, d.eachRow(start, func(pos int) error {
		d.record.scan(s, pos)
		err := d.appendRecord(pos, into)
		if errors.Is(err, ErrNullPayload) {
			return errNotObject // One row cannot make its whole record null.
		}
		return err
	}))
}

// eachRow calls add with the position of each object in the checked array at pos.
func (d *Decoder) eachRow(pos int, add func(pos int) error) error {
	s := &d.scanner
	pos = skipSpace(s.data, pos+1)
	for number := 1; s.data[pos] != ']'; number++ {
		var row token
		if row, pos = s.item(pos); s.data[row.Start] != '{' {
			return fmt.Errorf("item %d of the record's array is not a JSON object: %q", number, excerpt(s.text(row)))
		}
		if d.values += d.width; d.values > cell.MaxPerRecord {
			return cell.ErrTooMany
		}
		if err := add(row.Start); err != nil {
			return fmt.Errorf("item %d of the record's array: %w", number, err)
		}
	}
	return nil
}

// allOrNone takes back, after an error, the rows that a record has added.
func (d *Decoder) allOrNone(into *columnar.Batch, before int, err error) error {
	if err == nil {
		return nil
	}
	into.Rows = before
	return cell.EndRow(into, len(d.record.fields), err)
}

// appendRecord adds the object at pos, which has been scanned.
func (d *Decoder) appendRecord(pos int, into *columnar.Batch) error {
	if d.record.marks.mayBeEnvelope() {
		return d.appendEnvelope(pos, into)
	}
	d.bind(nil)
	return d.appendScanned(pos, false, into)
}

// appendScanned adds the row at pos, which has been scanned, if its names allow.
func (d *Decoder) appendScanned(pos int, hasSchema bool, into *columnar.Batch) error {
	o := d.record
	if o.marks&miscasedName != 0 {
		if err := o.checkCase(&d.scanner, pos); err != nil {
			return err
		}
	}
	if o.marks&declaredName == 0 && o.marks != 0 && len(o.declared) > 0 {
		return o.noMatch(&d.scanner, pos)
	}
	d.connectWrote = hasSchema || d.FromDebezium || o.marks.fromDebezium()
	return cell.EndRow(into, len(o.fields), d.appendFields(o.fields, into.Columns))
}

func (d *Decoder) syntaxError(value []byte, culprit *token) error {
	at := d.scanner.failedAt
	where, found := "", "the end of the record"
	for _, f := range d.record.fields {
		if &f.found == culprit && f.path != "" {
			where = fmt.Sprintf("column %q: ", f.path)
		}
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

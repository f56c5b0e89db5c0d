package tablefile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	filetext "github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// sampleBytes is how much of a header is looked at to choose the delimiter.
const sampleBytes = 64 << 10

// thousands matches a number whose point may be a thousands separator.
var thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}\.\d{3}$`)

func startCSV(file *os.File, schema columnar.Schema) (encoder, error) {
	var header, value []byte
	for _, f := range schema {
		header = append(appendCell(header, guard([]byte(f.Name))), ',')
	}
	header[len(header)-1] = '\n'
	out := bufio.NewWriter(file)
	_, err := out.Write(header)
	encoders := make([]*jsoncodec.Encoder, len(schema))
	for i, f := range schema {
		encoders[i] = jsoncodec.NewEncoder(columnar.Schema{{Type: f.Type}})
	}
	appendRow := func(dst []byte, columns []*columnar.Column, row int) []byte {
		for i, c := range columns {
			switch {
			case c.IsNull(row):
			case c.Type.Kind == columnar.String:
				dst = appendCell(dst, guard(c.Bytes(row)))
			case c.Type.Kind == columnar.Bytes:
				value = base64.StdEncoding.AppendEncode(value[:0], c.Bytes(row))
				dst = appendCell(dst, guard(value))
			default: // As in JSON, without the object around the value or the quotes of a time.
				value = encoders[i].AppendRow(value[:0], columns[i:i+1], row)
				dst = appendCell(dst, bytes.Trim(value[len(`{"":`):len(value)-1], `"`))
			}
			dst = append(dst, ',')
		}
		return dst[:len(dst)-1]
	}
	return &lineEncoder{out: out, appendRow: appendRow}, err
}

func readCSV(file *os.File, t *table) error {
	text := bufio.NewReaderSize(filetext.NewReader(file), sampleBytes)
	sample, _ := text.Peek(sampleBytes) // The next read meets any error again.
	in := &cellReader{text: text, delimiter: chooseDelimiter(sample, t.schema)}
	names, err := in.header()
	positions, missing := locate(names, t.schema, t.optional)
	// A zero byte may stand in a name, so it is a fault only if the header fails.
	if _, cause := filetext.Check(string(in.data)); err != nil || missing != nil || errors.Is(cause, filetext.ErrNotUTF8) {
		return fmt.Errorf("the header: %w", cmp.Or(cause, err, missing))
	}
	for {
		line := in.lines + 1
		cells, err := in.next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
		case len(names) > 1 && blank(cells): // With one column, an empty line is a null.
			continue
		case len(cells) != len(names):
			err = fmt.Errorf("it has %d cells, but the header has %d: add those that are missing, or quote any that holds %q", len(cells), len(names), in.delimiter)
		default:
			err = fill(t.batch.Columns, t.schema, positions, func(c *columnar.Column, at int) error { return in.appendValue(c, cells[at]) })
		}
		if err != nil {
			return fmt.Errorf("row %d (line %d): %w", t.rows+1, line, err)
		}
		if err := t.endRow(); err != nil {
			return err
		}
	}
}

// chooseDelimiter picks the one with which the header names the most columns.
func chooseDelimiter(sample []byte, schema columnar.Schema) byte {
	best, most := byte(','), 0
	for _, delimiter := range []byte(",;\t|") {
		in := cellReader{text: bufio.NewReader(bytes.NewReader(sample)), delimiter: delimiter}
		names, _ := in.header() // A fault is met again when the file is read.
		names = slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(schema, func(f columnar.Field) bool { return alike(name, f.Name) })
		})
		if len(names) > most {
			best, most = delimiter, len(names)
		}
	}
	return best
}

func (in *cellReader) appendValue(c *columnar.Column, from cell) error {
	kind := c.Type.Kind
	if kind == columnar.String || kind == columnar.Bytes {
		if len(from.text) == 0 && !from.quoted {
			c.AppendNull()
			return nil
		}
		return appendText(c, unguard(from.text))
	}
	text := bytes.TrimSpace(from.text)
	switch string(text) {
	case "", "NA", "N/A", "NULL", "null":
		c.AppendNull()
		return nil
	}
	if in.delimiter == ';' && thousands.Match(text) {
		return unreadable(c, text, errors.New("its point may separate thousands: save the file with commas between cells"))
	}
	return appendSpelt(c, text)
}

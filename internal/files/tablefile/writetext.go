package tablefile

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/base64"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

// lineEncoder writes a format that has a line for each row.
type lineEncoder struct {
	out       *bufio.Writer
	appendRow func(dst []byte, columns []*columnar.Column, row int) []byte
	line      []byte
}

func (e *lineEncoder) write(rows *columnar.Batch) error {
	for row := range rows.Rows {
		e.line = append(e.appendRow(e.line[:0], rows.Columns, row), '\n')
		if len(e.line) >= maxRowBytes {
			return fmt.Errorf("the row is over %d MiB, which only Parquet and Arrow can hold", maxRowBytes>>20)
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

func startCSV(file *os.File, schema columnar.Schema) (encoder, error) { return newCSV(file, schema) }

// WriteCSV writes a header and some rows, as a file has them.
func WriteCSV(to io.Writer, rows *columnar.Batch) error {
	e, err := newCSV(to, rows.Schema)
	return cmp.Or(err, e.write(rows), e.finish())
}

func newCSV(to io.Writer, schema columnar.Schema) (*lineEncoder, error) {
	var header []byte
	spellers := make([]func(*columnar.Column, int) []byte, len(schema))
	for i, f := range schema {
		header, spellers[i] = append(appendCell(header, guard([]byte(f.Name))), ','), Speller(f.Type)
	}
	header[len(header)-1] = '\n'
	out := bufio.NewWriter(to)
	_, err := out.Write(header)
	appendRow := func(dst []byte, columns []*columnar.Column, row int) []byte {
		for i, c := range columns {
			switch {
			case c.IsNull(row):
			case c.Type.Kind == columnar.String || c.Type.Kind == columnar.Bytes:
				dst = appendCell(dst, guard(spellers[i](c, row)))
			default:
				dst = appendCell(dst, spellers[i](c, row))
			}
			dst = append(dst, ',')
		}
		return dst[:len(dst)-1]
	}
	return &lineEncoder{out: out, appendRow: appendRow}, err
}

// Speller returns what gives the text of a value that is not null, which is valid until the next call.
func Speller(of columnar.Type) func(c *columnar.Column, row int) []byte {
	var value []byte
	encoder, columns := jsoncodec.NewEncoder(columnar.Schema{{Type: of}}), make([]*columnar.Column, 1)
	return func(c *columnar.Column, row int) []byte {
		switch of.Kind {
		case columnar.String:
			return c.Bytes(row)
		case columnar.Bytes:
			value = base64.StdEncoding.AppendEncode(value[:0], c.Bytes(row))
			return value
		}
		// As in JSON, without the object around the value or the quotes of a time.
		columns[0] = c
		value = encoder.AppendRow(value[:0], columns, row)
		return bytes.Trim(value[len(`{"":`):len(value)-1], `"`)
	}
}

// runsAsFormula looks past apostrophes, so that text which seems guarded is guarded again.
func runsAsFormula(text []byte) bool {
	text = bytes.TrimLeft(text, "'")
	return len(text) > 0 && strings.IndexByte("=+-@\t\r", text[0]) >= 0
}

// guard keeps a spreadsheet from running text, and unguard undoes it.
func guard(text []byte) []byte {
	if runsAsFormula(text) {
		return append([]byte{'\''}, text...)
	}
	return text
}

func unguard(text []byte) []byte {
	if runsAsFormula(text) {
		return bytes.TrimPrefix(text, []byte{'\''})
	}
	return text
}

// appendCell writes a cell that is not null, in quotes if any reader could change it.
func appendCell(dst, text []byte) []byte {
	if len(text) > 0 && len(bytes.TrimSpace(text)) == len(text) && !bytes.ContainsAny(text, ",;|\t\"\r\n\ufeff") {
		return append(dst, text...)
	}
	dst = append(dst, '"')
	for _, c := range text {
		dst = append(dst, c)
		if c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

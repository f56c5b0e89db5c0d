package tablefile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	filetext "github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// sampleBytes is how much of a header is looked at to choose the delimiter.
const sampleBytes = 64 << 10

// thousands matches a number whose point may be a thousands separator.
var thousands = regexp.MustCompile(`^[+-]?[1-9]\d{0,2}\.\d{3}$`)

func readCSV(file *os.File, t *table) error {
	text := bufio.NewReaderSize(filetext.NewReader(file), sampleBytes)
	sample, _ := text.Peek(sampleBytes) // The next read meets any error again.
	in := &textfile.CSV{Text: text, Delimiter: chooseDelimiter(sample, t.schema), MaxBytes: maxRowBytes}
	names, err := readHeader(in)
	positions, missing := locate(names, t.schema, t.optional)
	// A zero byte may stand in a name, so it is a fault only if the header fails.
	if _, cause := filetext.Check(strings.Join(names, ",")); err != nil || missing != nil || errors.Is(cause, filetext.ErrNotUTF8) {
		return fmt.Errorf("the header: %w", cmp.Or(cause, err, missing))
	}
	return t.addLines(func() (int, error) {
		row, err := nextRow(in, len(names) > 1) // With one column, an empty line is a null.
		if err != nil {
			return row.Line, err
		}
		if len(row.Cells) != len(names) {
			return row.Line, fmt.Errorf("it has %d cells, but the header has %d: add those that are missing, or quote any that holds %q", len(row.Cells), len(names), in.Delimiter[0])
		}
		return row.Line, fill(t.batch.Columns, t.schema, positions, func(c *columnar.Column, at int) error {
			return appendFromCell(c, row.Cells[at], row.Quoted[at], in.Delimiter)
		})
	})
}

// nextRow takes a quote in a cell that is not quoted as text.
func nextRow(in *textfile.CSV, skipBlank bool) (textfile.Row, error) {
	row, err := in.Next()
	for err == nil && skipBlank && row.Blank() {
		row, err = in.Next()
	}
	if errors.Is(row.Flaw, textfile.ErrBareQuote) {
		return row, err
	}
	return row, cmp.Or(err, row.Flaw)
}

func readHeader(in *textfile.CSV) (names []string, err error) {
	row, err := nextRow(in, true)
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty: start it with a row of column names")
	}
	in.Padded = len(row.Cells) > 1
	for i, name := range row.Cells {
		in.Padded = in.Padded && (i == 0 || !row.Quoted[i] && strings.HasPrefix(name, " "))
		names = append(names, string(unguard([]byte(name))))
	}
	return names, err
}

// chooseDelimiter picks the one with which the header names the most columns.
func chooseDelimiter(sample []byte, schema columnar.Schema) string {
	best, most := ",", 0
	for _, delimiter := range []string{",", ";", "\t", "|"} {
		// A fault is met again when the file is read.
		names, _ := readHeader(&textfile.CSV{Text: bufio.NewReader(bytes.NewReader(sample)), Delimiter: delimiter, MaxBytes: maxRowBytes})
		names = slices.DeleteFunc(names, func(name string) bool {
			return !slices.ContainsFunc(schema, func(f columnar.Field) bool { return textfile.SameName(name, f.Name) })
		})
		if len(names) > most {
			best, most = delimiter, len(names)
		}
	}
	return best
}

func appendFromCell(c *columnar.Column, cell string, quoted bool, delimiter string) error {
	isText, trimmed := c.Type.Kind == columnar.String || c.Type.Kind == columnar.Bytes, strings.TrimSpace(cell)
	switch {
	case isText && (cell != "" || quoted):
		return appendText(c, unguard([]byte(cell)))
	case textfile.IsNull(trimmed):
		c.AppendNull()
		return nil
	case delimiter == ";" && thousands.MatchString(trimmed):
		return unreadable(c, []byte(trimmed), errors.New("its point may separate thousands: save the file with commas between cells"))
	}
	return appendSpelt(c, []byte(trimmed))
}

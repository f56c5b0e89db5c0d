package tablefile

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"strings"
)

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
		if dst = append(dst, c); c == '"' {
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

type cell struct {
	text   []byte
	quoted bool
}

func blank(cells []cell) bool {
	return len(cells) == 1 && !cells[0].quoted && len(bytes.TrimSpace(cells[0].text)) == 0
}

// cellReader cuts CSV into cells. encoding/csv would not tell "" from an empty
// cell, and would drop empty lines and the CR of a quoted CRLF.
type cellReader struct {
	text      *bufio.Reader
	delimiter byte
	// padded is set when a space follows every delimiter of the header.
	padded bool
	lines  int
	data   []byte
	cells  []cell
}

func (in *cellReader) header() (names []string, err error) {
	cells, err := in.next()
	for err == nil && blank(cells) {
		cells, err = in.next()
	}
	if errors.Is(err, io.EOF) {
		return nil, errors.New("the file is empty: start it with a row of column names")
	} else if err != nil {
		return nil, err
	}
	in.padded = len(cells) > 1 && !slices.ContainsFunc(cells[1:], func(c cell) bool { return c.quoted || !bytes.HasPrefix(c.text, []byte(" ")) })
	for _, c := range cells {
		names = append(names, string(unguard(c.text)))
	}
	return names, nil
}

// next returns a row that is valid until the next call, or io.EOF.
func (in *cellReader) next() ([]cell, error) {
	if _, err := in.text.Peek(1); err != nil {
		return nil, err
	}
	in.data, in.cells = in.data[:0], in.cells[:0]
	for {
		start, quoted := len(in.data), in.skip('"')
		if quoted {
			if err := in.readQuoted(); err != nil {
				return nil, err
			}
		}
		closed := len(in.data)
		last, err := in.readBare()
		if err != nil {
			return nil, err
		}
		if quoted {
			if len(bytes.TrimSpace(in.data[closed:])) > 0 {
				return nil, errors.New(`text follows a closing quote: double the quotes inside a cell, as in "5"" disk"`)
			}
			in.data = in.data[:closed]
		}
		if in.cells = append(in.cells, cell{in.data[start:], quoted}); last {
			in.lines++
			return in.cells, nil
		}
		if in.padded {
			in.skip(' ')
		}
	}
}

func (in *cellReader) readQuoted() error {
	for len(in.data) < maxRowBytes {
		c, err := in.text.ReadByte()
		switch {
		case errors.Is(err, io.EOF):
			return errors.New("a quote is never closed: the file may be cut short")
		case err != nil:
			return err
		case c == '"' && !in.skip('"'):
			return nil
		case c == '\n':
			in.lines++
		}
		in.data = append(in.data, c)
	}
	return errLongRow
}

// readBare reads to the end of a cell, and reports whether the row ends there.
func (in *cellReader) readBare() (last bool, err error) {
	for len(in.data)+len(in.cells) < maxRowBytes {
		c, err := in.text.ReadByte()
		switch {
		case errors.Is(err, io.EOF), c == '\n':
			return true, nil
		case err != nil, c == in.delimiter:
			return false, err
		case c == '\r':
			in.skip('\n')
			return true, nil
		}
		in.data = append(in.data, c)
	}
	return false, errLongRow
}

// skip consumes the next byte if it is c.
func (in *cellReader) skip(c byte) bool {
	next, err := in.text.Peek(1)
	if err != nil || next[0] != c {
		return false
	}
	_, _ = in.text.Discard(1) // It is buffered.
	return true
}

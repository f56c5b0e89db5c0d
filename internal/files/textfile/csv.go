package textfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
)

// maxCells bounds a row, since a cell takes far more memory than its delimiter.
const maxCells = 2 << 20

// endsRun has the bytes that end a run of plain text in a cell, but for the delimiter.
var endsRun = [256]bool{'\n': true, '\r': true, '"': true}

const howToQuote = `put the whole cell in quotes and double those inside it, as in "5"" disk"`

// The flaws that a row can have.
var (
	ErrBareQuote = errors.New("a cell that is not quoted holds a quote: " + howToQuote)
	errOpenQuote = errors.New("a quoted cell is never closed, or has text after its closing quote: " + howToQuote)
)

// Row is one row of CSV. Its slices are valid until the next is read.
type Row struct {
	// Line is where it starts, even if it could not be read.
	Line   int
	Cells  []string
	Quoted []bool
	// Flaw is its worst misuse of quotes. That ends no read, since a title follows no rules.
	Flaw error
}

// Blank reports whether the row is a line of white space.
func (r Row) Blank() bool {
	return len(r.Cells) == 1 && !r.Quoted[0] && strings.TrimSpace(r.Cells[0]) == ""
}

// CSV cuts text into rows. encoding/csv would not tell "" from an empty
// cell, and would drop empty lines and the CR of a quoted CRLF.
type CSV struct {
	Text      *bufio.Reader
	Delimiter string
	// Padded says that a space follows each delimiter, and that white space may stand before a quote.
	Padded   bool
	MaxBytes int
	// Lines counts those that are behind.
	Lines int

	row Row
	// data is the row's text, and ends is where each cell ends in it.
	data []byte
	ends []int
}

// Next returns a row, or io.EOF.
func (r *CSV) Next() (Row, error) {
	r.row = Row{Line: r.Lines + 1, Cells: r.row.Cells[:0], Quoted: r.row.Quoted[:0]}
	r.data, r.ends = r.data[:0], r.ends[:0]
	r.skip(byteOrderMark)
	_, err := r.Text.Peek(1)
	for last := false; !last && err == nil; {
		last, err = r.readCell()
	}
	if err != nil {
		return r.row, err
	}
	r.Lines++
	text, start := string(r.data), 0
	for _, end := range r.ends {
		r.row.Cells = append(r.row.Cells, text[start:end])
		start = end
	}
	return r.row, nil
}

// readCell reports whether the row ends with the cell.
func (r *CSV) readCell() (last bool, err error) {
	if len(r.ends) == maxCells {
		return false, fmt.Errorf("no row ends in the next %d delimiters: look for a quote that is never closed", maxCells)
	}
	if r.Padded && len(r.ends) > 0 {
		r.skip(" ")
	}
	start := len(r.data)
	stop, err := r.readBare(true)
	lead := r.data[start:]
	quoted := stop == '"' && (len(lead) == 0 || r.Padded && len(bytes.TrimSpace(lead)) == 0)
	switch {
	case quoted:
		r.data = r.data[:start]
		stop, err = r.readQuoted()
	case stop == '"':
		r.row.Flaw = cmp.Or(r.row.Flaw, ErrBareQuote)
		r.data = append(r.data, stop)
		stop, err = r.readBare(false)
	}
	r.ends = append(r.ends, len(r.data))
	r.row.Quoted = append(r.row.Quoted, quoted)
	return stop == '\n', err
}

// readBare reads to the end of the cell, or to a quote if asked. It returns where it stopped, which is LF for any end of a row.
func (r *CSV) readBare(toQuote bool) (stop byte, err error) {
	delimiter := r.Delimiter[0]
	for len(r.data) <= r.MaxBytes {
		ahead, plain := Arrived(r.Text), 0
		for plain < len(ahead) && ahead[plain] != delimiter && !endsRun[ahead[plain]] {
			plain++
		}
		r.data = append(r.data, ahead[:plain]...)
		_, _ = r.Text.Discard(plain) // It is buffered.
		c, err := r.Text.ReadByte()
		switch {
		case err != nil && !errors.Is(err, io.EOF):
			return 0, err
		case len(r.data) > r.MaxBytes:
		case err != nil, c == '\n':
			return '\n', nil
		case c == '\r':
			r.skip("\n")
			return '\n', nil
		case c == delimiter && r.skip(r.Delimiter[1:]), c == '"' && toQuote:
			return c, nil
		}
		r.data = append(r.data, c)
	}
	return 0, fmt.Errorf("no row ends in the next %d MiB: look for a quote that is never closed", r.MaxBytes>>20)
}

// readQuoted is readBare for a cell whose opening quote is behind.
func (r *CSV) readQuoted() (stop byte, err error) {
	for previous := byte(0); len(r.data) <= r.MaxBytes; {
		c, err := r.Text.ReadByte()
		if errors.Is(err, io.EOF) {
			r.row.Flaw = errOpenQuote
			return '\n', nil
		} else if err != nil {
			return 0, err
		}
		if c == '"' && !r.skip(`"`) {
			break
		}
		if c == '\r' || c == '\n' && previous != '\r' {
			r.Lines++
		}
		r.data = append(r.data, c)
		previous = c
	}
	closed := len(r.data)
	stop, err = r.readBare(false)
	if len(bytes.TrimSpace(r.data[closed:])) > 0 {
		r.row.Flaw = errOpenQuote
	} else {
		r.data = r.data[:closed]
	}
	return stop, err
}

// skip consumes text if it comes next.
func (r *CSV) skip(text string) bool {
	next, _ := r.Text.Peek(len(text)) // The next read meets any error again.
	if string(next) != text {
		return false
	}
	_, _ = r.Text.Discard(len(text)) // It is buffered.
	return true
}

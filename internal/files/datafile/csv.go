package datafile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/text"
)

var errLongRow = fmt.Errorf("no row ends in the next %d MiB: look for a quote that is never closed", MaxRowBytes>>20)

// maxRowDelimiters counts those in quotes too, and exceeds what is buffered ahead.
const maxRowDelimiters = 2 * sampleBytes

var errWideRow = fmt.Errorf("no row ends in the next %d delimiters: look for a quote that is never closed", maxRowDelimiters)

// readCSV tries the delimiters in the order given.
func (in input) readCSV(schema columnar.Schema, delimiters string) error {
	feed := &lineFeeder{from: in.text}
	buffered := bufio.NewReaderSize(feed, sampleBytes)
	sample, err := buffered.Peek(sampleBytes)
	if err == nil {
		// Half a cell would be false evidence of how numbers are written.
		sample = sample[:bytes.LastIndexByte(sample, '\n')+1]
	} else if !errors.Is(err, io.EOF) {
		return in.readError(0, err)
	}
	if i, err := text.Check(strings.Split(string(sample), "\n")...); err != nil {
		return in.errorAt(i+1, err) // It would otherwise show as a header that lacks its columns.
	}
	layout, found := findLayout(sample, schema, delimiters)
	if !found && err == nil {
		return in.errorAt(0, fmt.Errorf("the first %d KiB hold no header: start the file with a row of column names", sampleBytes>>10))
	} else if !found {
		return nil
	}

	feed.delimiter = string(layout.delimiter)[0]
	ahead := layout.reader(bytes.NewReader(sample[layout.headerOffset:]))
	header, err := ahead.Read()
	if err != nil {
		return in.csvError(layout, layout.headerLine, err)
	}
	header = slices.Clone(header)
	columns, err := matchHeader(header, schema)
	if err != nil {
		return in.errorAt(layout.headerLine, err)
	}
	encoder := rowEncoder{columns: columns, trimText: layout.padded, numbers: numberStyle{semicolons: layout.delimiter == ';'}}
	if _, err := buffered.Discard(layout.headerOffset); err != nil {
		return in.readError(0, err)
	}
	// Whatever is wrong in the sample is met again below, and reported in its turn.
	for cells, err := ahead.Read(); err == nil; cells, err = ahead.Read() {
		encoder.observe(cells)
	}

	in.found.semicolons = encoder.numbers.semicolons
	for _, c := range columns {
		if !c.unnamed {
			in.found.header = append(in.found.header, c.name)
		}
	}

	queue := rowQueue{in: in, encoder: &encoder, sums: make([]float64, len(columns))}
	rows := layout.reader(buffered)
	for line, first := layout.headerLine, true; ; first = false {
		cells, err := rows.Read()
		if errors.Is(err, io.EOF) {
			return queue.finish()
		} else if err != nil {
			return in.csvError(layout, line+1, err)
		}
		feed.sinceRow, feed.delimiters = 0, 0
		line, _ = rows.FieldPos(0)
		line += layout.headerLine - 1
		if _, err := text.Check(cells...); err != nil {
			return in.errorAt(line, err)
		}
		// Files that were joined end to end repeat their header, and perhaps their BOM.
		cells[0] = strings.TrimPrefix(cells[0], "\ufeff")
		cells[len(cells)-1] = strings.TrimSuffix(cells[len(cells)-1], string(rune(ctrlZ)))
		if width := filledCells(cells); first || width == 0 || width == 1 && isDebris(cells[0]) || width > 1 && slices.Equal(cells, header) {
			continue
		}
		if err := queue.add(line, cells); err != nil {
			return err
		}
	}
}

func (in input) csvError(layout layout, line int, err error) error {
	var broken *csv.ParseError
	if !errors.As(err, &broken) {
		return in.readError(line, err)
	}
	problem := "a quoted cell is never closed, or has text after its closing quote"
	if errors.Is(err, csv.ErrBareQuote) {
		problem = "a cell that is not quoted holds a quote"
	}
	return in.errorAt(layout.headerLine-1+broken.StartLine,
		fmt.Errorf(`%s: put the whole cell in quotes and double those inside it, as in "5"" disk"`, problem))
}

func filledCells(cells []string) int {
	filled := 0
	for _, cell := range cells {
		if strings.TrimSpace(cell) != "" {
			filled++
		}
	}
	return filled
}

// lineFeeder turns CRLF and bare CR into LF, and bounds what one row can take.
type lineFeeder struct {
	from     io.Reader
	afterCR  bool
	sinceRow int
	// delimiters counts those since the last row, since encoding/csv spends far more on a cell than its byte.
	delimiter  byte
	delimiters int
}

func (f *lineFeeder) Read(p []byte) (int, error) {
	if f.sinceRow > MaxRowBytes {
		return 0, errLongRow
	}
	if f.delimiters > maxRowDelimiters {
		return 0, errWideRow
	}
	n, err := f.from.Read(p)
	kept := p[:0]
	for _, c := range p[:n] {
		if c == '\r' {
			kept = append(kept, '\n')
		} else if c != '\n' || !f.afterCR {
			kept = append(kept, c)
		}
		f.afterCR = c == '\r'
	}
	f.sinceRow += len(kept)
	f.delimiters += bytes.Count(kept, []byte{f.delimiter})
	return len(kept), err
}

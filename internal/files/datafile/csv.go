package datafile

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/text"
	"github.com/varve-stream/varve/internal/files/textfile"
)

var plainLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readCSV tries the delimiters in the order given.
func (in input) readCSV(schema columnar.Schema, delimiters string) error {
	start, err := in.text.Peek(sampleBytes)
	if err == nil {
		// Half a cell would be false evidence of how numbers are written.
		start = start[:bytes.LastIndexAny(start, "\r\n")+1]
	} else if !errors.Is(err, io.EOF) {
		return in.readError(0, err)
	}
	sample := plainLineEnds.Replace(string(start))
	if i, err := text.Check(strings.Split(sample, "\n")...); err != nil {
		return in.errorAt(i+1, err) // It would otherwise show as a header that lacks its columns.
	}
	layout, found := findLayout(sample, schema, delimiters)
	if !found && err == nil {
		return in.errorAt(0, fmt.Errorf("the first %d KiB hold no header: start the file with a row of column names", sampleBytes>>10))
	} else if !found {
		return nil
	}

	rows := layout.reader(in.text)
	row, err := in.nextRow(rows)
	if err != nil {
		return err
	}
	header := slices.Clone(row.Cells)
	columns, err := matchHeader(header, schema)
	if err != nil {
		return in.errorAt(row.Line, err)
	}
	encoder := rowEncoder{columns: columns, trimText: layout.padded, numbers: numberStyle{semicolons: layout.delimiter == ";"}}
	// Whatever is wrong in the sample is met again below, and reported in its turn.
	for ahead := range layout.rowsOf(sample) {
		if ahead.Line > row.Line && ahead.Flaw == nil {
			encoder.observe(ahead.Cells)
		}
	}
	in.found.semicolons = encoder.numbers.semicolons
	for _, c := range columns {
		if !c.unnamed {
			in.found.header = append(in.found.header, c.name)
		}
	}

	queue := rowQueue{in: in, encoder: &encoder, sums: make([]float64, len(columns))}
	for {
		row, err := in.nextRow(rows)
		if errors.Is(err, io.EOF) {
			return queue.finish()
		} else if err != nil {
			return err
		}
		// Files that were joined end to end repeat their header.
		if width := filledCells(row.Cells); width == 0 || width == 1 && isDebris(row.Cells[0]) || width > 1 && slices.Equal(row.Cells, header) {
			continue
		}
		if err := queue.add(row.Line, row.Cells); err != nil {
			return err
		}
	}
}

// nextRow returns a row of sound text, whose line ends are LF. Its errors are placed, but for io.EOF.
func (in input) nextRow(rows *textfile.CSV) (textfile.Row, error) {
	row, err := rows.Next()
	if errors.Is(err, io.EOF) {
		return row, err
	}
	_, notText := text.Check(row.Cells...)
	if err := cmp.Or(err, row.Flaw, notText); err != nil {
		return row, in.readError(row.Line, err)
	}
	for i, cell := range row.Cells {
		if row.Quoted[i] && strings.Contains(cell, "\r") {
			row.Cells[i] = plainLineEnds.Replace(cell)
		}
	}
	last := &row.Cells[len(row.Cells)-1]
	*last = strings.TrimSuffix(*last, ctrlZ)
	return row, nil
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

package datafile

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// rowEncoder writes CSV rows as JSON objects.
type rowEncoder struct {
	columns  []column
	trimText bool
	numbers  numberStyle
	dates    dateOrder
	value    []byte
}

func (c column) numeric() bool {
	switch c.declared.Kind {
	case columnar.Int32, columnar.Int64, columnar.Uint64, columnar.Float64, columnar.Decimal:
		return true
	}
	return c.declared.Unit != 0
}

// timed columns take any common spelling of a date. One with a layout takes only that.
func (c column) timed() bool {
	return (c.declared.Kind == columnar.Date || c.declared.Kind == columnar.Timestamp) && c.declared.Unit == 0 && c.declared.Layout == ""
}

func (c column) text() bool {
	return c.declared.Kind == 0 || c.declared.Kind == columnar.String || c.declared.Kind == columnar.Bytes
}

// observe learns from a row how the file writes numbers and dates.
func (e *rowEncoder) observe(cells []string) {
	for i, cell := range cells[:min(len(cells), len(e.columns))] {
		if e.columns[i].numeric() {
			bare, _ := undress(strings.TrimSpace(cell))
			e.numbers.observe(bare)
		} else if e.columns[i].timed() {
			e.dates.observe(strings.TrimSpace(cell))
		}
	}
}

// encode returns a buffer that the next call reuses. A short row ends in nulls.
func (e *rowEncoder) encode(cells []string) ([]byte, error) {
	for i := len(e.columns); i < len(cells); i++ {
		if strings.TrimSpace(cells[i]) != "" {
			return nil, fmt.Errorf("cell %d holds %.40q, but the header ends at column %d: quote any cell that holds the delimiter, or name the column in the header",
				i+1, cells[i], len(e.columns))
		}
	}
	e.value = append(e.value[:0], '{')
	for i := range e.columns {
		c, cell := &e.columns[i], ""
		if i < len(cells) {
			cell = cells[i]
		}
		if c.unnamed && cell == "" {
			continue
		}
		if len(e.value) > 1 {
			e.value = append(e.value, ',')
		}
		e.value = append(e.value, c.key...)
		if err := e.appendCell(c, cell); err != nil {
			return nil, fmt.Errorf("column %q: %w", c.name, err)
		}
	}
	e.value = append(e.value, '}')
	return e.value, nil
}

func (e *rowEncoder) appendCell(c *column, cell string) (err error) {
	if e.trimText || !c.text() {
		cell = strings.TrimSpace(cell)
	}
	var literal string
	switch kind := c.declared.Kind; {
	case cell == "" || !c.text() && textfile.IsNull(cell):
		literal = "null"
	case c.numeric():
		if literal, err = c.number(cell, &e.numbers); err != nil {
			return err
		}
	case c.timed():
		if cell, err = e.dates.iso(cell, kind); err != nil {
			return err
		}
	case kind == columnar.Bool:
		literal = textfile.Bool(cell)
	case (kind == columnar.List || kind == columnar.Struct) && json.Valid([]byte(cell)):
		literal = cell
	}
	if literal == "" {
		e.value = jsoncodec.AppendQuoted(e.value, []byte(cell))
	} else {
		e.value = append(e.value, literal...)
	}
	return nil
}

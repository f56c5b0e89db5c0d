package sqlstate

import (
	"bytes"
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// unfitError says that a table holds what the state's type cannot.
type unfitError struct{ error }

// Fits implements scope.External.
func (t *table) Fits(key, values columnar.Schema) error {
	if t.db == nil {
		return errors.New("its database is nil")
	}
	for i, f := range slices.Concat(key, values) {
		switch kind := f.Type.Kind; {
		case i < len(key) && (t.types[kind] == "" || kind == columnar.Float64 || kind == columnar.Timestamp):
			return fmt.Errorf("a table's key is made of integers, strings, bytes and bools, and %q is %s", f.Name, f.Type)
		case t.types[kind] == "":
			return fmt.Errorf("a table's columns are numbers, strings, bytes, bools and times, and %q is %s", f.Name, f.Type)
		}
	}
	return nil
}

// Accept implements scope.External. It holds both databases to what either can store.
func (*table) Accept(columns []*columnar.Column, row int) error {
	for _, c := range columns {
		switch kind := c.Type.Kind; {
		case kind == columnar.String && (bytes.IndexByte(c.Bytes(row), 0) >= 0 || !utf8.Valid(c.Bytes(row))):
			return fmt.Errorf("%.100q is not text that a table can hold: it has a NUL, or is not UTF-8", c.Bytes(row))
		case kind == columnar.Uint64 && c.Ints[row] < 0:
			return fmt.Errorf("%d is too large for a table's integers", uint64(c.Ints[row]))
		case kind == columnar.Float64 && math.IsNaN(c.Floats[row]):
			return errors.New("a table cannot hold NaN")
		case kind == columnar.Timestamp:
			roundToMicros(c, row)
		}
	}
	return nil
}

func roundToMicros(c *columnar.Column, row int) {
	t := c.Time(row)
	if t.Year() > 1677 && !c.IsClamped(row) {
		c.Ints[row] = t.UnixMicro() * 1000
		return
	}
	rest := columnar.NewColumn(c.Type)
	rest.AppendRange(c, row+1, c.Len())
	c.Truncate(row)
	c.AppendTime(t.Truncate(time.Microsecond))
	c.AppendRange(rest, 0, rest.Len())
}

// AcceptKey implements scope.External. PostgreSQL's index entries have 2,704 bytes, with their headers and padding.
func (t *table) AcceptKey(key []*columnar.Column, row int) error {
	const mostBytes, perColumn = 2680, 16
	size := 0
	for _, c := range key {
		size += perColumn
		if c.Type.Kind == columnar.String || c.Type.Kind == columnar.Bytes {
			size += len(c.Bytes(row))
		}
	}
	if size > mostBytes && !t.isSQLite {
		return fmt.Errorf("its key takes %d bytes in an index, and PostgreSQL's hold %d: key the table by a hash of it", size, mostBytes)
	}
	return nil
}

// arguments returns some rows as a statement's parameters.
func (d dialect) arguments(from *columnar.Batch, start, end int) (args []any) {
	for row := start; row < end; row++ {
		for _, c := range from.Columns {
			args = append(args, d.argument(c, row))
		}
	}
	return args
}

func (d dialect) argument(c *columnar.Column, row int) any {
	switch kind := c.Type.Kind; {
	case c.IsNull(row):
		return nil
	case kind == columnar.Bool:
		return c.Ints[row] != 0
	case kind == columnar.Float64:
		return c.Floats[row]
	case kind == columnar.String:
		return string(c.Bytes(row))
	case kind == columnar.Bytes:
		return append([]byte{}, c.Bytes(row)...)
	case kind == columnar.Timestamp && d.isSQLite:
		// The form that SQLite's own date functions read.
		return c.Time(row).Format("2006-01-02 15:04:05.000000Z")
	case kind == columnar.Timestamp:
		return c.Time(row)
	}
	return c.Ints[row]
}

// columnScanner appends what it is given to a column.
type columnScanner struct{ *columnar.Column }

// Scan implements sql.Scanner.
func (c columnScanner) Scan(value any) (err error) {
	switch kind := c.Type.Kind; {
	case value == nil:
		c.AppendNull()
	case kind == columnar.Bool:
		var set bool
		set, err = convert[bool](value)
		c.Ints = append(c.Ints, 0)
		if set {
			c.Ints[len(c.Ints)-1] = 1
		}
	case kind == columnar.Float64:
		var f float64
		f, err = convert[float64](value)
		c.Floats = append(c.Floats, f)
	case kind == columnar.String || kind == columnar.Bytes:
		var data []byte
		data, err = convert[[]byte](value)
		c.AppendBytes(data)
	case kind == columnar.Timestamp:
		err = c.scanTime(value)
	default:
		var n int64
		if n, err = convert[int64](value); n < 0 && kind == columnar.Uint64 {
			err = fmt.Errorf("%d is negative", n)
		}
		c.Ints = append(c.Ints, n)
	}
	if err != nil {
		return unfitError{err}
	}
	return nil
}

func (c columnScanner) scanTime(value any) error {
	if text, ok := value.(string); ok {
		return cell.AppendText(&columnar.Type{Kind: columnar.Timestamp}, []byte(text), c.Column)
	}
	t, err := convert[time.Time](value)
	return cmp.Or(err, cell.AppendInstant(t, c.Column))
}

func convert[T any](value any) (T, error) {
	var converted sql.Null[T]
	err := converted.Scan(value)
	return converted.V, err
}

package tablefile

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
)

const (
	// Rows are gathered into groups, which are Parquet's row groups and Arrow's record batches.
	groupRows  = 64 << 10
	groupBytes = 16 << 20
	// stepRows is how many rows join a group between checks of its size.
	stepRows = 64
	// The days of 0000-01-01 and 9999-12-31, between which a date has a spelling.
	firstSpeltDay, lastSpeltDay = -719528, 2932896
)

// Writer writes one table. It belongs to one goroutine at a time.
type Writer struct {
	file    *os.File
	format  format
	encoder encoder
	group   *columnar.Batch
	// stored is the schema with the units that the file has: see [widen].
	stored columnar.Schema
	rows   int
	// err is the first failure, after which nothing more is written.
	err    error
	closed bool
}

// Create starts a file that must not exist yet. Its extension chooses the format.
func Create(path string, schema columnar.Schema) (*Writer, error) {
	format, err := formatOf(path)
	if err != nil {
		return nil, err
	}
	if err := checkNames(schema); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	file, err := create(path)
	if err != nil {
		return nil, err
	}
	w := &Writer{file: file, format: format, group: columnar.NewBatch(schema), stored: inNanos(schema)}
	if w.try(func() (err error) { w.encoder, err = format.start(file, w.stored); return err }) != nil {
		return nil, w.Close()
	}
	return w, nil
}

func create(path string) (*os.File, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
}

// Write adds rows, which have the schema and may be reused after the call.
func (w *Writer) Write(rows *columnar.Batch) error {
	if w.closed {
		return fmt.Errorf("%s: %w", w.file.Name(), os.ErrClosed)
	}
	return w.try(func() error {
		if !rows.Schema.Equal(w.group.Schema) {
			return fmt.Errorf("the rows have the columns (%s), but the table has (%s)", rows.Schema, w.group.Schema)
		}
		if wider, changed := widen(w.stored, rows.Columns); changed && !w.format.text {
			if err := w.rewrite(wider); err != nil {
				return err
			}
		}
		return w.addAll(rows)
	})
}

func (w *Writer) addAll(rows *columnar.Batch) error {
	for start := 0; start < rows.Rows; start += stepRows {
		if err := w.add(rows, start, min(start+stepRows, rows.Rows)); err != nil {
			return err
		}
	}
	return nil
}

// Close completes the file and syncs it. After any failure it removes the file,
// which could pass for a whole table, and returns the failure.
func (w *Writer) Close() error {
	if w.closed {
		return w.err
	}
	w.closed = true
	err := cmp.Or(w.try(w.flush), w.try(func() error { return w.encoder.finish() }), w.try(w.file.Sync))
	w.err = cmp.Or(err, w.file.Close())
	if w.err != nil {
		w.err = errors.Join(w.err, os.Remove(w.file.Name()))
	}
	return w.err
}

func (w *Writer) try(do func() error) error {
	if w.err == nil {
		if err := safely(do); err != nil {
			w.err = fmt.Errorf("%s: %w", w.file.Name(), err)
		}
	}
	return w.err
}

func (w *Writer) add(rows *columnar.Batch, start, end int) error {
	for i, c := range rows.Columns {
		for row := start; row < end; row++ {
			if err := w.check(c, &w.stored[i].Type, row); err != nil {
				return fmt.Errorf("row %d: column %q: %w", w.rows+row-start+1, rows.Schema[i].Name, err)
			}
		}
		w.group.Columns[i].AppendRange(c, start, end)
	}
	w.rows += end - start
	w.group.Rows += end - start
	if w.group.Rows >= groupRows || heldBytes(w.group.Columns) >= groupBytes {
		return w.flush()
	}
	return nil
}

func (w *Writer) flush() error {
	if w.group.Rows == 0 {
		return nil
	}
	defer w.group.Truncate(0)
	return w.encoder.write(w.group)
}

// check refuses a value that would not read back as it is.
func (w *Writer) check(c *columnar.Column, stored *columnar.Type, row int) (err error) {
	switch kind := c.Type.Kind; {
	case kind == columnar.String && !utf8.Valid(c.Bytes(row)):
		return fmt.Errorf("%.40q is not UTF-8: only a bytes column can hold it in a file", c.Bytes(row))
	case kind == columnar.Decimal && !c.Decimals[row].FitsInPrecision(int32(c.Type.Precision)):
		return fmt.Errorf("the value has too many digits for %s", c.Type)
	case kind == columnar.Date && w.format.text && (c.Ints[row] < firstSpeltDay || c.Ints[row] > lastSpeltDay):
		return errors.New("the date is outside the years 0 to 9999: use Parquet or Arrow")
	case stored.Unit != 0 && c.Time(row).Nanosecond()%int(stored.Unit) != 0:
		return fmt.Errorf("%s needs nanoseconds, and a column with times outside 1677 to 2262 has only microseconds in Parquet and Arrow: use the format csv or jsonl, which hold both",
			c.Time(row).Format(time.RFC3339Nano))
	case kind == columnar.List:
		for i := c.Offsets[row]; i < c.Offsets[row+1] && err == nil; i++ {
			err = w.check(c.Children[0], &stored.Fields[0].Type, int(i))
		}
	case kind == columnar.Struct:
		for i, child := range c.Children {
			err = cmp.Or(err, w.check(child, &stored.Fields[i].Type, row))
		}
	}
	return err
}

func checkNames(schema columnar.Schema) error {
	if len(schema) == 0 {
		return errors.New("a table needs at least one column")
	}
	for i, f := range schema {
		switch {
		case !utf8.ValidString(f.Name):
			return fmt.Errorf("the name %q is not UTF-8", f.Name)
		case schema.Index(f.Name) != i:
			return fmt.Errorf("two columns are named %q", f.Name)
		case len(f.Type.Fields) > 0:
			if err := checkNames(f.Type.Fields); err != nil {
				return fmt.Errorf("column %q: %w", f.Name, err)
			}
		}
	}
	return nil
}

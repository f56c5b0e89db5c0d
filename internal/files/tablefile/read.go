package tablefile

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// A batch is handed over when it reaches either bound.
const (
	batchRows  = 4096
	batchBytes = 4 << 20
)

// Read calls each with the file's rows, in batches of the schema that are valid during the call.
// Columns are found by name, in any order. Others are ignored. One that is missing is an error that
// names it, unless it is listed in optional, when it is null.
//
// An error from each ends the read and is returned as it is. A fault in the file
// may be found after earlier rows have been handed over.
func Read(ctx context.Context, path string, schema columnar.Schema, optional []string, each func(*columnar.Batch) error) error {
	format, err := formatOf(path)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	t := &table{schema: schema, optional: optional, batch: columnar.NewBatch(schema)}
	stopped := ctx.Err()
	if stopped != nil {
		return stopped
	}
	t.handOver = func() error {
		if stopped = ctx.Err(); stopped == nil && t.batch.Rows > 0 {
			stopped = each(t.batch)
		}
		t.batch.Truncate(0)
		return stopped
	}
	if err := format.read(file, t); stopped != nil {
		return stopped
	} else if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return t.handOver()
}

// table gathers the rows that a format reads.
type table struct {
	schema   columnar.Schema
	optional []string
	batch    *columnar.Batch
	handOver func() error
	// review is set when the file gives the schema.
	review func(columnar.Schema) error
	rows   int
}

// endRow follows a value in every column.
func (t *table) endRow() error {
	t.rows++
	t.batch.Rows++
	if t.batch.Rows < batchRows && heldBytes(t.batch.Columns) < batchBytes {
		return nil
	}
	return t.handOver()
}

// addLines calls add, which gives every column a value and returns their line, until it returns io.EOF.
func (t *table) addLines(add func() (line int, err error)) error {
	for {
		if line, err := add(); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return fmt.Errorf("row %d (line %d): %w", t.rows+1, line, err)
		}
		if err := t.endRow(); err != nil {
			return err
		}
	}
}

// fill adds a value to each column, from its position in the file as locate found it.
func fill(columns []*columnar.Column, schema columnar.Schema, positions []int, add func(c *columnar.Column, position int) error) error {
	for i, c := range columns {
		if positions[i] < 0 {
			c.AppendNull()
		} else if err := add(c, positions[i]); err != nil {
			return fmt.Errorf("column %q: %w", schema[i].Name, err)
		}
	}
	return nil
}

// locate returns where each of the schema's columns is among names, or -1 for a
// missing optional one. The exact spelling wins, since a schema may have both "id" and "ID".
func locate(names []string, schema columnar.Schema, optional []string) ([]int, error) {
	positions := make([]int, len(schema))
	for i, f := range schema {
		matches := func(name string) bool { return name == f.Name }
		if !slices.Contains(names, f.Name) {
			matches = func(name string) bool { return textfile.SameName(name, f.Name) && schema.Index(name) < 0 }
		}
		at := slices.IndexFunc(names, matches)
		switch {
		case at < 0 && !slices.Contains(optional, f.Name):
			return nil, fmt.Errorf("there is no column %q among %.40q: add it, or correct its name", f.Name, names[:min(len(names), 50)])
		case at >= 0 && slices.ContainsFunc(names[at+1:], matches):
			return nil, fmt.Errorf("more than one column is named %q: rename or remove the others", f.Name)
		case at >= 0 && slices.Contains(positions[:i], at):
			return nil, fmt.Errorf("the column %q could be %q or %q: spell it exactly", names[at], schema[slices.Index(positions, at)].Name, f.Name)
		}
		positions[i] = at
	}
	return positions, nil
}

package datafile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/avrocodec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/internal/files/textfile"
)

// maxSpoolBytes bounds the temporary copy of a Parquet or Arrow file that is gzipped or piped.
const maxSpoolBytes = 32 << 30

const avroMagic = "Obj\x01"

// typedMagics are how Arrow files, Arrow streams and Avro containers begin.
var typedMagics = []string{"ARROW1\x00", "\xff\xff\xff\xff", avroMagic}

func isTyped(start string) bool {
	// A CSV file may start with PARENT. What follows in Parquet is a page, the footer, or the length of an encrypted part.
	if len(start) == longestMagic && (start[:4] == "PAR1" || start[:4] == "PARE") {
		return start[4] == 0x15 || start[4] == 0x19 || start[6] == 0
	}
	return slices.ContainsFunc(typedMagics, func(magic string) bool { return strings.HasPrefix(start, magic) })
}

// typedReader turns the batches of a file that has its own types into records, numbered from 1.
type typedReader struct {
	in       input
	declared columnar.Schema
	columns  []column
	rows     int
	value    []byte
	// stopped is the caller's error, which goes back as it is.
	stopped error
}

func (in input) readTyped(schema columnar.Schema) error {
	r := &typedReader{in: in, declared: schema}
	read := r.readTable
	if bytes.HasPrefix(textfile.Arrived(in.text), []byte(avroMagic)) {
		read = r.readAvro
	}
	err := read()
	if r.stopped != nil {
		return r.stopped
	} else if err != nil && in.ctx.Err() != nil {
		return in.ctx.Err()
	} else if err != nil {
		return in.errorAt(0, err)
	}
	return nil
}

func (r *typedReader) readAvro() error {
	return avrocodec.ReadContainer(r.in.text, func(batch *columnar.Batch) error {
		if r.columns == nil {
			if err := r.match(batch.Schema); err != nil {
				return err
			}
		}
		return r.add(batch)
	})
}

// readTable reads formats that need random access.
func (r *typedReader) readTable() error {
	file := r.in.seekable
	if file == nil {
		spool, err := os.CreateTemp("", "varve-*")
		if err != nil {
			return fmt.Errorf("%w: set TMPDIR to a folder with room for the file", err)
		}
		// Where an open file can be removed, not even a kill leaves it behind.
		if os.Remove(spool.Name()) != nil {
			defer func() { _ = os.Remove(spool.Name()) }()
		}
		defer spool.Close()
		if _, err := io.CopyN(spool, r.in.text, maxSpoolBytes+1); err == nil {
			return fmt.Errorf("it unpacks to over %d GiB: save it as a plain file, and give its path", maxSpoolBytes>>30)
		} else if !errors.Is(err, io.EOF) {
			return fmt.Errorf("cannot copy it to a temporary file: %w", err)
		}
		file = spool
	}
	err := tablefile.ReadOwn(file, func(own columnar.Schema) error {
		if err := r.match(own); err != nil {
			return err
		}
		for i, c := range r.columns {
			// As text, a time that no column can hold, such as DuckDB's infinity, costs at most its record.
			if own[i].Type.Kind == columnar.Timestamp && c.declared.Unit == 0 && c.declared.Layout == "" {
				own[i].Type = tablefile.AsText
			}
		}
		return nil
	}, r.add)
	if err == nil && r.in.seekable != nil {
		r.in.stored.finish()
	}
	return err
}

func (r *typedReader) match(own columnar.Schema) (err error) {
	if r.columns, err = matchHeader(own.Names(), r.declared); err != nil {
		// Such a file cannot lack its header.
		return errors.New(strings.TrimSuffix(err.Error(), "\n  "+noHeaderHint))
	}
	for i, c := range r.columns {
		r.in.found.own = append(r.in.found.own, columnar.Field{Name: c.name, Type: own[i].Type})
	}
	return nil
}

func (r *typedReader) add(batch *columnar.Batch) (err error) {
	schema, columns := make(columnar.Schema, len(r.columns)), make([]*columnar.Column, len(r.columns))
	for i, c := range r.columns {
		if columns[i], err = respellColumn(batch.Columns[i], c.declared); err != nil {
			row, err := firstFault(batch.Columns[i], c.declared, err)
			return fmt.Errorf("row %d: column %q: %w", r.rows+row+1, c.name, err)
		}
		schema[i] = columnar.Field{Name: c.name, Type: columns[i].Type}
	}
	encoder := jsoncodec.NewEncoder(schema)
	for row := range batch.Rows {
		r.rows++
		r.value = encoder.AppendRow(r.value[:0], columns, row)
		if len(r.value) > MaxRowBytes {
			return fmt.Errorf("row %d is over %d MiB as JSON: leave out its largest columns", r.rows, MaxRowBytes>>20)
		}
		r.stopped = r.in.emit(r.rows, r.value)
		if r.stopped != nil {
			return r.stopped
		}
	}
	return nil
}

// firstFault finds the row for which respellColumn refused a whole column.
func firstFault(c *columnar.Column, declared columnar.Type, whole error) (row int, err error) {
	one := columnar.NewColumn(c.Type)
	for row := range c.Len() {
		one.Truncate(0)
		one.AppendRange(c, row, row+1)
		if _, err := respellColumn(one, declared); err != nil {
			return row, err
		}
	}
	return 0, whole
}

package tablefile

import (
	"cmp"
	"errors"
	"os"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// A column of Parquet or Arrow has one unit, and nanoseconds reach only from 1677 to 2262. A table
// is streamed, so each column starts in nanoseconds and goes over to microseconds if it has to.

// inNanos copies a schema without the units that its input had.
func inNanos(schema columnar.Schema) columnar.Schema {
	schema = slices.Clone(schema)
	for i := range schema {
		schema[i].Type.Unit, schema[i].Type.Fields = 0, inNanos(schema[i].Type.Fields)
	}
	return schema
}

// widen returns a schema that has microseconds wherever the columns need them. It leaves stored alone.
func widen(stored columnar.Schema, columns []*columnar.Column) (wider columnar.Schema, changed bool) {
	wider = slices.Clone(stored)
	for i, c := range columns {
		switch t := &wider[i].Type; {
		case !c.HasClamped():
		case t.Kind == columnar.Timestamp:
			changed = changed || t.Unit == 0
			t.Unit = time.Microsecond
		default:
			fields, within := widen(t.Fields, c.Children)
			t.Fields, changed = fields, changed || within
		}
	}
	return wider, changed
}

// rewrite starts the file again in other units, with the rows that it has. That happens at most once for a column.
func (w *Writer) rewrite(stored columnar.Schema) (err error) {
	path := w.file.Name()
	if err := cmp.Or(w.flush(), w.encoder.finish(), w.file.Close()); err != nil {
		return err
	}
	aside := path + ".old"
	if err := os.Rename(path, aside); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.Remove(aside)) }()
	old, err := os.Open(aside)
	if err != nil {
		return err
	}
	defer old.Close()
	file, err := create(path)
	if err != nil {
		return err
	}
	w.file, w.stored, w.rows = file, stored, 0
	if w.encoder, err = w.format.start(file, stored); err != nil {
		return err
	}
	t := &table{schema: stored, batch: columnar.NewBatch(stored)}
	t.handOver = func() error {
		defer t.batch.Truncate(0)
		return w.addAll(t.batch)
	}
	if err := w.format.read(old, t); err != nil {
		return err
	}
	return t.handOver()
}

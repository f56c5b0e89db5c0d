package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// batchRows bounds a batch, so that its columns stay in cache.
const batchRows = 2048

// rows is a batch on its way along an edge. It is valid only during the call
// that receives it, which must not change it.
type rows struct {
	columnar.Batch
	// origin holds each row's index among the records being processed. It is
	// nil once rows no longer stand for records.
	origin []int32
	// places says where each row came from, once its record is gone. It is empty when no row has one source.
	places []place
	// deleted marks the tombstones among updates. It is empty when there are none.
	deleted []bool
	batchKind
}

type batchKind struct {
	// final says that the rows are their keys' last updates.
	final bool
	// tombstones says that the rows are a source's tombstones, which go only towards a table.
	tombstones bool
}

func newRows(schema columnar.Schema) *rows { return &rows{Batch: *columnar.NewBatch(schema)} }

func (r *rows) isDeleted(row int) bool {
	return r.tombstones || row < len(r.deleted) && r.deleted[row]
}

func (r *rows) deletedRows() (found []columnar.RowError) {
	for row, deleted := range r.deleted {
		if deleted {
			found = append(found, columnar.RowError{Row: row})
		}
	}
	return found
}

// view shows some of a batch's columns under another schema, without copying.
type view struct {
	rows
	picks []int
}

// newView picks the columns of to from batches of from.
func newView(from, to columnar.Schema) *view {
	v := &view{picks: make([]int, len(to))}
	v.Schema, v.Columns = to, make([]*columnar.Column, len(to))
	for i, f := range to {
		v.picks[i] = from.Index(f.Name)
	}
	return v
}

// of leaves alone the columns that from lacks, for the caller to fill.
func (v *view) of(from *rows) *rows {
	for i, pick := range v.picks {
		if pick >= 0 {
			v.Columns[i] = from.Columns[pick]
		}
	}
	v.Rows, v.origin, v.places, v.deleted, v.batchKind = from.Rows, from.origin, from.places, from.deleted, from.batchKind
	return &v.rows
}

// sieve copies chosen rows into buffers that it reuses.
type sieve struct {
	kept   *rows
	chosen []int32
}

// keep returns the chosen rows, which must be ascending.
func (s *sieve) keep(from *rows, chosen []int32) *rows {
	if len(chosen) == from.Rows {
		return from
	}
	if s.kept == nil {
		s.kept = newRows(from.Schema)
	}
	s.kept.Truncate(0)
	s.kept.batchKind = from.batchKind
	s.kept.AppendRows(&from.Batch, chosen)
	s.kept.origin = pick(s.kept.origin, from.origin, chosen)
	s.kept.places = pick(s.kept.places, from.places, chosen)
	s.kept.deleted = pick(s.kept.deleted, from.deleted, chosen)
	return s.kept
}

// without returns all rows but the failed ones, which must be ascending.
func (s *sieve) without(from *rows, failed []columnar.RowError) *rows {
	if len(failed) == 0 {
		return from
	}
	s.chosen = s.chosen[:0]
	for row := range from.Rows {
		if len(failed) > 0 && failed[0].Row == row {
			failed = failed[1:]
		} else {
			s.chosen = append(s.chosen, int32(row))
		}
	}
	return s.keep(from, s.chosen)
}

func pick[T any](reuse, from []T, chosen []int32) []T {
	if len(from) == 0 {
		return nil
	}
	reuse = reuse[:0]
	for _, row := range chosen {
		reuse = append(reuse, from[row])
	}
	return reuse
}

// firstPerRow orders errors by row and keeps each row's first.
func firstPerRow(failed []columnar.RowError) []columnar.RowError {
	slices.SortStableFunc(failed, func(a, b columnar.RowError) int { return a.Row - b.Row })
	return slices.CompactFunc(failed, func(a, b columnar.RowError) bool { return a.Row == b.Row })
}

// resize returns a slice of length n that reuses s. Its contents are stale.
func resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// columnBytes counts the variable-length bytes in columns.
func columnBytes(columns []*columnar.Column) (size int) {
	for _, c := range columns {
		size += len(c.Data) + 8*len(c.Ints) + 8*len(c.Floats) + 16*len(c.Decimals) + columnBytes(c.Children)
	}
	return size
}

// rangeBytes is about the size of a column's rows from start up to end.
func rangeBytes(c *columnar.Column, start, end int) int {
	size := 8 * (end - start)
	if len(c.Offsets) > 0 {
		start, end = int(c.Offsets[start]), int(c.Offsets[end])
	}
	if len(c.Data) > 0 {
		size += end - start
	}
	for _, child := range c.Children {
		size += rangeBytes(child, start, end)
	}
	return size
}

// appendRange adds the rows of from that are at least start and below end.
func (r *rows) appendRange(from *rows, start, end int) {
	for i, column := range r.Columns {
		column.AppendRange(from.Columns[i], start, end)
	}
	r.Rows += end - start
	if len(from.places) > 0 {
		r.places = append(r.places, from.places[start:end]...)
	}
}

// reset empties the rows, and keeps their memory.
func (r *rows) reset() {
	r.Truncate(0)
	r.places = r.places[:0]
}

// inHalves calls each with a copy of one half of the rows, and then of the other.
func (r *rows) inHalves(each func(*rows) error) error {
	for _, bounds := range [][2]int{{0, r.Rows / 2}, {r.Rows / 2, r.Rows}} {
		half := newRows(r.Schema)
		half.batchKind = r.batchKind
		half.appendRange(r, bounds[0], bounds[1])
		if err := each(half); err != nil {
			return err
		}
	}
	return nil
}

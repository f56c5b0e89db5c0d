package op

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// BatchRows bounds a batch, so that its columns stay in cache.
const BatchRows = 2048

// Batch is a batch on its way along an edge. It is valid only during the call
// that receives it, which must not change it.
type Batch struct {
	columnar.Batch
	// Origin holds each row's index among the records being processed. It is
	// nil once rows no longer stand for records.
	Origin []int32
	// Places says where each row came from, once its record is gone. It is empty when no row has one source.
	Places []Place
	// Deleted marks the tombstones among updates. It is empty when there are none.
	Deleted []bool
	BatchKind
}

// BatchKind is what holds for all of a batch's rows.
type BatchKind struct {
	// Final says that the rows are their keys' last updates.
	Final bool
	// Recalled says that they are no news, but what a mend may have sent. They go to no sink, and take nothing back.
	Recalled bool
	// Tombstones says that the rows are a source's tombstones, which go only towards a table.
	Tombstones bool
}

// NewBatch returns an empty batch.
func NewBatch(schema columnar.Schema) *Batch { return &Batch{Batch: *columnar.NewBatch(schema)} }

// IsDeleted reports whether a row is a tombstone of either kind.
func (r *Batch) IsDeleted(row int) bool {
	return r.Tombstones || row < len(r.Deleted) && r.Deleted[row]
}

// Resize returns a slice of length n that reuses s. Its contents are stale.
func Resize[T any](s []T, n int) []T { return slices.Grow(s[:0], n)[:n] }

// ColumnBytes counts the variable-length bytes in columns.
func ColumnBytes(columns []*columnar.Column) (size int) {
	for _, c := range columns {
		size += len(c.Data) + 8*len(c.Ints) + 8*len(c.Floats) + 16*len(c.Decimals) + ColumnBytes(c.Children)
	}
	return size
}

// RangeBytes is about the size of a column's rows from start up to end.
func RangeBytes(c *columnar.Column, start, end int) int {
	size := 8 * (end - start)
	if len(c.Offsets) > 0 {
		start, end = int(c.Offsets[start]), int(c.Offsets[end])
	}
	if len(c.Data) > 0 {
		size += end - start
	}
	for _, child := range c.Children {
		size += RangeBytes(child, start, end)
	}
	return size
}

// AppendRange adds the rows of from that are at least start and below end.
func (r *Batch) AppendRange(from *Batch, start, end int) {
	for i, column := range r.Columns {
		column.AppendRange(from.Columns[i], start, end)
	}
	if len(from.Deleted) > 0 || len(r.Deleted) > 0 {
		r.Deleted = append(r.Deleted, make([]bool, r.Rows-len(r.Deleted))...)
		for row := start; row < end; row++ {
			r.Deleted = append(r.Deleted, from.IsDeleted(row))
		}
	}
	r.Rows += end - start
	if len(from.Places) > 0 {
		r.Places = append(r.Places, from.Places[start:end]...)
	}
}

// EndRemovals adds so many removals, whose keys have been appended. Deleted must have a place for each row before them.
func (r *Batch) EndRemovals(count int) {
	r.Rows += count
	for _, c := range r.Columns {
		for range r.Rows - c.Len() {
			c.AppendNull()
		}
	}
	for range count {
		r.Deleted = append(r.Deleted, true)
	}
}

// Reset empties the rows, and keeps their memory.
func (r *Batch) Reset() {
	r.Truncate(0)
	r.Places, r.Deleted = r.Places[:0], r.Deleted[:0]
}

// InHalves calls each with a copy of one half of the rows, and then of the other.
func (r *Batch) InHalves(each func(*Batch) error) error {
	for _, bounds := range [][2]int{{0, r.Rows / 2}, {r.Rows / 2, r.Rows}} {
		half := NewBatch(r.Schema)
		half.BatchKind = r.BatchKind
		half.AppendRange(r, bounds[0], bounds[1])
		if err := each(half); err != nil {
			return err
		}
	}
	return nil
}

// Reach lengthens a slice with zeros until it has the index.
func Reach[T any](s []T, index int32) []T {
	if missing := int(index) + 1 - len(s); missing > 0 {
		return append(s, make([]T, missing)...)
	}
	return s
}

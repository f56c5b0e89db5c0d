package op

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Projection shows some of a batch's columns under another schema, without copying.
type Projection struct {
	Batch
	picks []int
}

// NewProjection picks the columns of to from batches of from.
func NewProjection(from, to columnar.Schema) *Projection {
	v := &Projection{picks: make([]int, len(to))}
	v.Schema, v.Columns = to, make([]*columnar.Column, len(to))
	for i, f := range to {
		v.picks[i] = from.Index(f.Name)
	}
	return v
}

// Of leaves alone the columns that from lacks, for the caller to fill.
func (v *Projection) Of(from *Batch) *Batch {
	for i, pick := range v.picks {
		if pick >= 0 {
			v.Columns[i] = from.Columns[pick]
		}
	}
	v.Rows, v.Origin, v.Places, v.Deleted, v.BatchKind = from.Rows, from.Origin, from.Places, from.Deleted, from.BatchKind
	return &v.Batch
}

// Selection copies chosen rows into buffers that it reuses.
type Selection struct {
	kept   *Batch
	Chosen []int32
}

// Keep returns the chosen rows, which must be ascending.
func (s *Selection) Keep(from *Batch, chosen []int32) *Batch {
	if len(chosen) == from.Rows {
		return from
	}
	if s.kept == nil {
		s.kept = NewBatch(from.Schema)
	}
	s.kept.Truncate(0)
	s.kept.BatchKind = from.BatchKind
	s.kept.AppendRows(&from.Batch, chosen)
	s.kept.Origin = pick(s.kept.Origin, from.Origin, chosen)
	s.kept.Places = pick(s.kept.Places, from.Places, chosen)
	s.kept.Deleted = pick(s.kept.Deleted, from.Deleted, chosen)
	return s.kept
}

// Without returns all rows but the failed ones, which must be ascending.
func (s *Selection) Without(from *Batch, failed []columnar.RowError) *Batch {
	if len(failed) == 0 {
		return from
	}
	s.Chosen = s.Chosen[:0]
	for row := range from.Rows {
		if len(failed) > 0 && failed[0].Row == row {
			failed = failed[1:]
		} else {
			s.Chosen = append(s.Chosen, int32(row))
		}
	}
	return s.Keep(from, s.Chosen)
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

// FirstPerRow orders errors by row and keeps each row's first.
func FirstPerRow(failed []columnar.RowError) []columnar.RowError {
	slices.SortStableFunc(failed, func(a, b columnar.RowError) int { return a.Row - b.Row })
	return slices.CompactFunc(failed, func(a, b columnar.RowError) bool { return a.Row == b.Row })
}

// AppendNamed appends errors, saying which column each was computing.
func AppendNamed(all []columnar.RowError, column string, failed []columnar.RowError) []columnar.RowError {
	for _, f := range failed {
		all = append(all, columnar.RowError{Row: f.Row, Err: fmt.Errorf("%s: %w", column, f.Err)})
	}
	return all
}

// Pick returns the named columns.
func Pick(rows *columnar.Batch, names []string) []*columnar.Column {
	columns := make([]*columnar.Column, len(names))
	for i, name := range names {
		columns[i] = rows.Column(name)
	}
	return columns
}

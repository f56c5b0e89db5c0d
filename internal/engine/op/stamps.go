package op

import (
	"encoding/binary"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
)

// Stamps builds the hidden time columns for rows that a node makes itself. Such
// a row is late only if a later node has already fired past it.
type Stamps struct {
	Time, Watermark, Order *columnar.Column
	// Wanted is false when no later node reads any of them.
	Wanted bool
}

// NewStamps is for a node that carries some columns.
func NewStamps(carried columnar.Schema) *Stamps {
	columns := columnar.NewBatch(TimeSchema).Columns
	return &Stamps{columns[0], columns[1], columns[2], len(SharedFields(TimeSchema, carried)) > 0}
}

// Reset empties the columns.
func (s *Stamps) Reset() {
	s.Time.Truncate(0)
	s.Watermark.Truncate(0)
	s.Order.Truncate(0)
}

// Add stamps the next row. The ties order it among rows with the same time.
func (s *Stamps) Add(time int64, ties ...[]byte) {
	if !s.Wanted {
		return
	}
	s.Time.Ints, s.Watermark.Ints = append(s.Time.Ints, time), append(s.Watermark.Ints, eventtime.Never)
	s.Order.Data = AppendOrdered(s.Order.Data, time)
	for _, tie := range ties {
		s.Order.Data = append(s.Order.Data, tie...)
	}
	s.Order.AppendBytes(nil)
}

// AddTimeless stamps a row that has no time.
func (s *Stamps) AddTimeless() {
	if s.Wanted {
		s.Time.AppendNull()
		s.Watermark.AppendNull()
		s.Order.AppendBytes(nil)
	}
}

// Onto puts the stamps into a view that lacks them.
func (s *Stamps) Onto(out *Batch) *Batch {
	for i, column := range []*columnar.Column{s.Time, s.Watermark, s.Order} {
		if at := out.Schema.Index(TimeSchema[i].Name); at >= 0 {
			out.Columns[at] = column
		}
	}
	return out
}

// OrderedBytes is the size of what appendOrdered appends.
const OrderedBytes = 8

// AppendOrdered spells a number so that bytes compare as numbers do.
func AppendOrdered(dst []byte, n int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(n^eventtime.Never))
}

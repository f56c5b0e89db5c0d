package dataflow

import "github.com/varve-stream/varve/columnar"

// stamps builds the hidden time columns for rows that a node makes itself. Such
// a row is late only if a later node has already fired past it.
type stamps struct {
	time, watermark, order *columnar.Column
	// wanted is false when no later node reads any of them.
	wanted bool
}

func newStamps(at *site) *stamps {
	columns := columnar.NewBatch(timeSchema).Columns
	return &stamps{columns[0], columns[1], columns[2], len(sharedFields(timeSchema, at.carried)) > 0}
}

func (s *stamps) reset() {
	s.time.Truncate(0)
	s.watermark.Truncate(0)
	s.order.Truncate(0)
}

// add stamps the next row. The ties order it among rows with the same time.
func (s *stamps) add(time int64, ties ...[]byte) {
	if !s.wanted {
		return
	}
	s.time.Ints, s.watermark.Ints = append(s.time.Ints, time), append(s.watermark.Ints, never)
	s.order.Data = appendOrdered(s.order.Data, time)
	for _, tie := range ties {
		s.order.Data = append(s.order.Data, tie...)
	}
	s.order.AppendBytes(nil)
}

func (s *stamps) addTimeless() {
	if s.wanted {
		s.time.AppendNull()
		s.watermark.AppendNull()
		s.order.AppendBytes(nil)
	}
}

// onto puts the stamps into a view that lacks them.
func (s *stamps) onto(out *rows) *rows {
	for i, column := range []*columnar.Column{s.time, s.watermark, s.order} {
		if at := out.Schema.Index(timeSchema[i].Name); at >= 0 {
			out.Columns[at] = column
		}
	}
	return out
}

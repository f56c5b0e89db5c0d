package sink

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/arrowipc"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
)

// fullRecordBytes is about the size of a record of many rows, where its topic allows that.
const fullRecordBytes = 512 << 10

// batchSinkOperator writes many rows to a record.
type batchSinkOperator struct {
	writer
	values *codec.Writer
	value  *op.Projection
	held   *op.Batch
	places []op.Place
}

func (s *batchSinkOperator) Push(_ int, in *op.Batch) error {
	if len(in.Deleted) > 0 { // updates that failed, which a record of many rows cannot take back
		in = new(op.Selection).Without(in, deletedRows(in))
	}
	value := s.value.Of(in)
	s.places = s.AppendPlaces(s.places[:0], in, nil)
	value.Places = s.places
	for start := 0; start < in.Rows; start += op.BatchRows {
		s.held.AppendRange(value, start, min(in.Rows, start+op.BatchRows))
		if op.ColumnBytes(s.held.Columns) >= min(fullRecordBytes, s.limits.Bytes()/2) {
			if err := s.Flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s *batchSinkOperator) Flush() error {
	if s.held.Rows == 0 {
		return nil
	}
	defer s.held.Reset()
	return s.send(s.held)
}

// send halves a batch until its pieces fit the topic, and a reader.
func (s *batchSinkOperator) send(batch *op.Batch) error {
	if batch.Rows > 1 && (op.ColumnBytes(batch.Columns) > codec.MaxRecordBytes/2 || s.limits.NeedsKey) {
		return batch.InHalves(s.send)
	}
	value, err := s.values.Rows(&batch.Batch)
	switch {
	case errors.Is(err, arrowipc.ErrTimesTooWide) && batch.Rows > 1:
		return batch.InHalves(s.send)
	case errors.Is(err, arrowipc.ErrTimesTooWide):
		return s.SetAside(batch, 0, err)
	case err != nil:
		return fmt.Errorf("node %q: %w", s.Name, err)
	}
	r := record.Out{Partition: s.Partition, Value: value}
	if batch.Rows > 1 && r.Size() > s.limits.Bytes() {
		return batch.InHalves(s.send)
	}
	return s.writeRow(batch, 0, r)
}

func deletedRows(r *op.Batch) (found []columnar.RowError) {
	for row, deleted := range r.Deleted {
		if deleted {
			found = append(found, columnar.RowError{Row: row})
		}
	}
	return found
}

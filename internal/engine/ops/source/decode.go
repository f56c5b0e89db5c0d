package source

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
)

// maxBatchBytes ends a batch early when its records grow as they are decoded.
const maxBatchBytes = 16 << 20

type sourceOperator struct {
	*op.Context
	op.NoFlush
	// values is nil when the value has no columns, and keys when the key has none.
	values, keys       *codec.Reader
	manyRows, maySwell bool

	// batch has the value's columns, which are ownColumns unless a record lends it
	// its own; then, up to declared, those that only the key has; then hidden ones.
	batch      *op.Batch
	ownColumns []*columnar.Column
	declared   int
	carry      *op.Projection
	// key holds one record's key, and keyColumns its column, or nil, for each declared one.
	key        *columnar.Batch
	keyColumns []*columnar.Column
	// plainKeys is nil unless the source feeds a table, and has not said how its keys are spelt.
	plainKeys *plainKeys

	// timeFrom is the column of the event time, if it is not the record's timestamp.
	timeFrom   string
	recorded   *columnar.Column
	orderTimes []int64
	places     []op.Place
}

// Push turns the partition's current records into a batch, or, when it feeds a
// table, into one for each run of rows and of tombstones.
func (s *sourceOperator) Push(int, *op.Batch) error {
	out := s.batch
	for i := range s.Records {
		r := &s.Records[i]
		isTombstone := r.Value == nil && (s.values != nil || s.keys != nil && s.FeedsTable)
		if isTombstone {
			s.TombstonesRead++
			if !s.FeedsTable {
				continue
			}
		}
		if isTombstone != out.Tombstones || s.maySwell && (s.manyRows || op.ColumnBytes(s.ownColumns) > maxBatchBytes) {
			if err := s.send(); err != nil {
				return err
			}
			out.Tombstones = isTombstone
		}
		if cause := s.decode(r); cause != nil {
			if err := s.recover(i, cause); err != nil {
				return err
			}
		}
		for len(out.Origin) < out.Rows {
			out.Origin = append(out.Origin, int32(i))
		}
	}
	return s.send()
}

// recover waits out an outage of the registry, and sets a record aside only for a fault of its own.
func (s *sourceOperator) recover(index int, cause error) error {
	cause, stopped := s.Retry(cause, codec.IsUnavailable, func() error { return s.decode(&s.Records[index]) })
	if cause == nil || stopped != nil {
		return stopped
	}
	return s.SetAside(&op.Batch{Origin: []int32{int32(index)}}, 0, cause)
}

// decode adds a record's rows to the declared columns, or nothing.
func (s *sourceOperator) decode(r *record.In) error {
	out, firstOfKey := s.batch, len(s.ownColumns)
	if out.Tombstones {
		firstOfKey = 0
	} else if firstOfKey == s.declared {
		return s.decodeValue(r)
	}
	before := out.Rows
	if err := s.decodeKey(r); err != nil {
		return err
	}
	if out.Tombstones {
		out.Rows++
	} else if err := s.decodeValue(r); err != nil {
		return err
	}
	for i := firstOfKey; i < s.declared; i++ {
		for range out.Rows - before {
			if from := s.keyColumns[i]; from == nil || r.Key == nil {
				out.Columns[i].AppendNull()
			} else {
				out.Columns[i].AppendRange(from, 0, 1)
			}
		}
	}
	return nil
}

func (s *sourceOperator) decodeValue(r *record.In) error {
	switch out := s.batch; {
	case s.values == nil:
		out.Rows++
	case s.manyRows:
		lent, err := s.values.Rows(r.Value)
		if err != nil || lent.Rows == 0 {
			return err
		}
		out.Rows = lent.Rows
		copy(out.Columns, lent.Columns)
	default:
		return s.values.Row(s.Ctx(), r.Value, &out.Batch)
	}
	return nil
}

func (s *sourceOperator) decodeKey(r *record.In) error {
	switch {
	case r.Key == nil && s.batch.Tombstones:
		return errors.New("a tombstone needs a key")
	case s.keys == nil:
		return errors.New("a tombstone's key cannot be read: declare the columns of the Kafka key as partitioned_by or key_columns")
	case r.Key == nil:
		return nil
	}
	s.key.Truncate(0)
	if s.batch.Tombstones {
		return s.decodeTombstoneKey(r.Key)
	}
	if err := s.keys.Row(s.Ctx(), r.Key, s.key); err != nil {
		return fmt.Errorf("its key: %w", err)
	}
	return nil
}

func (s *sourceOperator) send() error {
	out := s.batch
	if out.Rows == 0 {
		return nil
	}
	if s.plainKeys != nil && !out.Tombstones {
		s.learnKeySpelling(out)
	}
	for i := s.declared; i < len(out.Columns); i++ {
		switch name := out.Schema[i].Name; name {
		case op.TimeColumn:
			s.stamp(out, out.Columns[i], out.Column(op.WatermarkColumn))
		case op.OrderColumn:
			s.fillOrder(out.Columns[i], out.Origin)
		default:
			s.fillMetadata(name, out.Columns[i], out.Origin)
		}
	}
	carried := s.carry.Of(out)
	if s.manyRows {
		// A bad row must not take its whole record aside.
		s.places = s.AppendPlaces(s.places[:0], out, nil)
		carried.Origin, carried.Places = nil, s.places
	}
	err := s.Emit(carried)
	copy(out.Columns, s.ownColumns)
	out.Truncate(0)
	out.Origin = out.Origin[:0]
	return err
}

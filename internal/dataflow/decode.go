package dataflow

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

// maxBatchBytes ends a batch early when its records grow as they are decoded.
const maxBatchBytes = 16 << 20

type sourceOperator struct {
	*site
	// values is nil when the value has no columns, and keys when the key has none.
	values, keys       *codec.Reader
	manyRows, maySwell bool

	// batch has the value's columns, which are ownColumns unless a record lends it
	// its own; then, up to declared, those that only the key has; then hidden ones.
	batch      *rows
	ownColumns []*columnar.Column
	declared   int
	carry      *view
	// key holds one record's key, and keyColumns its column, or nil, for each declared one.
	key        *columnar.Batch
	keyColumns []*columnar.Column
	// plainKeys is nil unless the source feeds a table, and has not said how its keys are spelt.
	plainKeys *plainKeys

	eventTime EventTime
	disorder  *disorder
	clocks    map[string]*inputClock // by topic; nil when no node uses time or a table
	// waiters are the nodes after it that wait for event time.
	waiters    []*site
	recorded   *columnar.Column
	orderTimes []int64
	places     []place
}

func (*sourceOperator) push(int, *rows) error { return errors.New("a source has no input") }

// read turns the partition's current records into a batch, or, when it feeds a
// table, into one for each run of rows and of tombstones.
func (s *sourceOperator) read() error {
	p, out := s.partition, s.batch
	for i := range p.records {
		r := &p.records[i]
		isTombstone := r.Value == nil && (s.values != nil || s.keys != nil && s.feedsTable)
		if isTombstone {
			if p.output.counts.Tombstones++; !s.feedsTable {
				continue
			}
		}
		if isTombstone != out.tombstones || s.maySwell && (s.manyRows || columnBytes(s.ownColumns) > maxBatchBytes) {
			if err := s.send(); err != nil {
				return err
			}
			out.tombstones = isTombstone
		}
		if cause := s.decode(r); cause != nil {
			if err := s.recover(r, cause); err != nil {
				return err
			}
		}
		for len(out.origin) < out.Rows {
			out.origin = append(out.origin, int32(i))
		}
	}
	return s.send()
}

// recover waits out an outage of the registry, and sets a record aside only for a fault of its own.
func (s *sourceOperator) recover(r *record.In, cause error) error {
	cause, stopped := s.retry(cause, codec.IsUnavailable, func() error { return s.decode(r) })
	if cause == nil || stopped != nil {
		return stopped
	}
	return s.setAside(s.aboutRecord(r), cause)
}

// decode adds a record's rows to the declared columns, or nothing.
func (s *sourceOperator) decode(r *record.In) error {
	out, firstOfKey := s.batch, len(s.ownColumns)
	if out.tombstones {
		firstOfKey = 0
	} else if firstOfKey == s.declared {
		return s.decodeValue(r)
	}
	before := out.Rows
	if err := s.decodeKey(r); err != nil {
		return err
	}
	if out.tombstones {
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
		return s.values.Row(s.partition.ctx, r.Value, &out.Batch)
	}
	return nil
}

func (s *sourceOperator) decodeKey(r *record.In) error {
	switch {
	case r.Key == nil && s.batch.tombstones:
		return errors.New("a tombstone needs a key")
	case s.keys == nil:
		return errors.New("a tombstone's key cannot be read: declare the columns of the Kafka key as partitioned_by or key_columns")
	case r.Key == nil:
		return nil
	}
	s.key.Truncate(0)
	if s.batch.tombstones {
		return s.decodeTombstoneKey(r.Key)
	}
	if err := s.keys.Row(s.partition.ctx, r.Key, s.key); err != nil {
		return fmt.Errorf("its key: %w", err)
	}
	return nil
}

func (s *sourceOperator) send() error {
	out := s.batch
	if out.Rows == 0 {
		return nil
	}
	if s.plainKeys != nil && !out.tombstones {
		s.learnKeySpelling(out)
	}
	for i := s.declared; i < len(out.Columns); i++ {
		switch name := out.Schema[i].Name; name {
		case timeColumn:
			s.stamp(out, out.Columns[i], out.Column(watermarkColumn))
		case orderColumn:
			s.fillOrder(out.Columns[i], out.origin)
		default:
			s.partition.fillMetadata(name, out.Columns[i], out.origin)
		}
	}
	carried := s.carry.of(out)
	if s.manyRows {
		// A bad row must not take its whole record aside.
		s.places = s.partition.appendPlaces(s.places[:0], out, nil)
		carried.origin, carried.places = nil, s.places
	}
	err := s.emit(carried)
	copy(out.Columns, s.ownColumns)
	out.Truncate(0)
	out.origin = out.origin[:0]
	return err
}

package source

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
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
	// isPlain says that the values are flat JSON, and give every declared column.
	isPlain bool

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
	// refusesTombstones says that to skip one would leave its row counted.
	refusesTombstones bool

	timePath   []string
	recorded   *columnar.Column
	orderTimes []int64
	speltOrder []byte
	// failed are the rows of the batch that go no further.
	failed []columnar.RowError
	kept   op.Selection
}

// Push turns the partition's current records into a batch, or, when it feeds a
// table, into one for each run of rows and of tombstones.
func (s *sourceOperator) Push(int, *op.Batch) error { return takeRecords(s.Context, s.batch, s) }

func (s *sourceOperator) takeUsual(records []record.In) int {
	if !s.isPlain || s.batch.Tombstones {
		return 0
	}
	return s.values.ReadUsual(records, &s.batch.Batch)
}

func (s *sourceOperator) take(index int) error {
	// For small records, the calls that this saves are a measurable share of the work.
	if r, out := &s.Records[index], s.batch; !s.isPlain || r.Value == nil || out.Tombstones || out.Rows >= op.BatchRows {
		return s.read(index, r.Value == nil && (s.values != nil || s.keys != nil && s.FeedsTable))
	} else if cause := s.values.Read(s.Ctx(), s.Topic, r, &out.Batch); cause != nil {
		return s.recover(index, cause)
	}
	return nil
}

func (s *sourceOperator) isSplit(rows int) bool { return rows > 1 || s.manyRows }

// read adds a record's rows to the batch. It waits out an outage of the registry, and sets the record aside only for a fault of its own.
func (s *sourceOperator) read(index int, isTombstone bool) error {
	out, r := s.batch, &s.Records[index]
	if isTombstone {
		if s.refusesTombstones && r.Key != nil { // one with no key deletes nothing
			if err := s.SetAside(&op.Batch{Origin: []int32{int32(index)}}, 0, errUnheededTombstone); err != nil || !s.FeedsTable {
				return err // otherwise it still deletes what it can
			}
		}
		s.TombstonesRead++
		if !s.FeedsTable {
			return nil
		}
	}
	if isTombstone != out.Tombstones || out.Rows >= op.BatchRows || s.maySwell && (s.manyRows || op.ColumnBytes(s.ownColumns) > maxBatchBytes) {
		if err := s.send(); err != nil {
			return err
		}
		out.Tombstones = isTombstone
	}
	if cause := s.decode(r); cause != nil {
		return s.recover(index, cause)
	}
	return nil
}

func (s *sourceOperator) recover(index int, cause error) error {
	cause, stopped := s.Retry(cause, codec.IsUnavailable, func() error { return s.decode(&s.Records[index]) })
	switch {
	case cause == nil || stopped != nil || errors.Is(cause, codec.ErrOtherMessage):
		return stopped
	case errors.Is(cause, jsoncodec.ErrNullPayload) && !s.batch.Tombstones:
		return s.read(index, true)
	}
	return s.SetAside(&op.Batch{Origin: []int32{int32(index)}}, 0, cause)
}

// decode adds a record's rows to the declared columns, or nothing.
func (s *sourceOperator) decode(r *record.In) error {
	out, firstOfKey := s.batch, len(s.ownColumns)
	before := out.Rows
	if out.Tombstones {
		firstOfKey = 0
		out.Rows++
	} else if err := s.decodeValue(r); err != nil || firstOfKey == s.declared || out.Rows == before {
		return err // the key of a record that gives no row may be of another type
	}
	if err := s.decodeKey(r); err != nil {
		out.Rows = before
		copy(out.Columns, s.ownColumns)
		for _, column := range s.ownColumns {
			column.Truncate(before)
		}
		return err
	}
	for i := firstOfKey; i < s.declared; i++ {
		for range out.Rows - before {
			if from := s.keyColumns[i]; from == nil || s.key.Rows == 0 {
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
		return s.values.Read(s.Ctx(), s.Topic, r, &out.Batch)
	}
	return nil
}

// decodeKey leaves key without a row for a null.
func (s *sourceOperator) decodeKey(r *record.In) error {
	switch {
	case r.Key == nil && s.batch.Tombstones:
		return errors.New("a tombstone needs a key")
	case s.keys == nil:
		return errors.New("a tombstone's key cannot be read: declare the columns of the Kafka key as partitioned_by or key_columns")
	}
	s.key.Truncate(0)
	switch {
	case r.Key == nil:
		return nil
	case s.batch.Tombstones:
		return s.decodeTombstoneKey(r)
	}
	if err := s.keys.Read(s.Ctx(), s.Topic, r, s.key); err != nil && !errors.Is(err, jsoncodec.ErrNullPayload) {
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
	err := s.Reject(carried, s.failed)
	if err == nil {
		err = s.Emit(s.kept.Without(carried, s.failed))
	}
	s.failed = s.failed[:0]
	copy(out.Columns, s.ownColumns)
	out.Truncate(0)
	out.Origin = out.Origin[:0]
	return err
}

package source

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/op"
)

func (r *records) Open(at *op.Context) (_ op.Operator, err error) {
	value, decoded := r.source.resolved.Value, r.fromValue
	keyInValue := op.NamesIn(r.key).Of(r.fromValue)
	mark := deletedField
	if i := value.Columns.Index(mark.Name); i >= 0 {
		mark = value.Columns[i]
	}
	if r.changes == upsert && decoded.Index(mark.Name) < 0 && value.MayHave(mark) {
		decoded = append(slices.Clip(decoded), mark)
	}
	out := op.NewBatch(slices.Concat(decoded, at.Out.Columns[len(r.fromValue):], changeSchema))
	o := &recordsOperator{
		Context: at, format: value, batch: out, carry: at.Carry(out.Schema), decoded: out.Columns[:len(decoded)],
		key: op.Pick(&out.Batch, r.primaryKey), keyNames: r.primaryKey, flags: out.Column(changeSchema[0].Name),
		fromValue: len(r.fromValue), fromKey: out.Columns[len(decoded) : len(out.Columns)-len(changeSchema)],
		maySwell: !value.IsPlain(codec.JSON) || slices.ContainsFunc(decoded, func(f columnar.Field) bool { return len(f.Type.Fields) > 0 }),
	}
	if len(keyInValue) == len(r.key) {
		o.lookInto = r.key
	}
	if r.changes == debezium {
		before := o.lookInto
		if len(before) == 0 {
			before = r.fromValue[:1] // a struct needs a field
		}
		decoded, o.lookInto = eventSchema(before, r.fromValue), eventSchema(before, before)
		o.event = columnar.NewBatch(decoded)
	} else {
		o.deleted = out.Column(deletedField.Name)
	}
	if o.values, err = value.NewReader(decoded); err != nil {
		return nil, err
	}
	o.values.AllowUnavailable()
	o.kafkaKey, err = newKafkaKey(r)
	return o, err
}

type recordsOperator struct {
	*op.Context
	op.NoFlush
	format   *codec.Format
	values   *codec.Reader
	maySwell bool
	// event holds one of Debezium's. It is nil for upserts, which are decoded straight into the batch.
	event *columnar.Batch
	// lookInto is what to read of a value whose row cannot be read, to find its key. looker and marks are made when first needed.
	lookInto      columnar.Schema
	looker, marks *codec.Reader
	kafkaKey      *kafkaKey

	// batch has the decoded columns, of which the first fromValue are the row's; then fromKey; then changeSchema.
	batch                 *op.Batch
	decoded, fromKey, key []*columnar.Column
	fromValue             int
	keyNames              []string
	flags, deleted        *columnar.Column
	carry                 *op.Projection
	// unread are the cells of the batch in which the decoder has put a null for an unavailable value.
	unread []cellAt
	// example is one more than the last row that may show how Kafka keys are spelt, or zero.
	example int
}

// leavesRow is the fault of a record that says nothing of any row.
type leavesRow struct{ error }

func (o *recordsOperator) Push(int, *op.Batch) error { return takeRecords(o.Context, o.batch, o) }

// takeUsual takes upserts whose values have their whole keys.
func (o *recordsOperator) takeUsual(records []record.In) int {
	if o.event != nil || o.maySwell || len(o.fromKey) > 0 {
		return 0
	}
	out := o.batch
	first := out.Rows
	o.values.ReadUsual(records, &out.Batch)
	for row := first; row < out.Rows; row++ {
		if firstNull(o.key, row) >= 0 {
			o.truncateTo(row)
			break
		}
		o.flags.Ints, o.example = append(o.flags.Ints, o.flagOf(row)), row+1
	}
	return out.Rows - first
}

func (o *recordsOperator) take(index int) error {
	if o.batch.Rows >= op.BatchRows || o.maySwell && op.ColumnBytes(o.decoded) > maxBatchBytes {
		if err := o.send(); err != nil {
			return err
		}
	}
	if cause := o.add(&o.Records[index]); cause != nil {
		return o.recover(index, cause)
	}
	return nil
}

func (o *recordsOperator) isSplit(rows int) bool { return rows > 1 && o.event == nil }

// add adds all of a record's changes to the batch, or none.
func (o *recordsOperator) add(r *record.In) (err error) {
	first := o.batch.Rows
	switch {
	case r.Value == nil:
		return o.addTombstone(r)
	case o.event != nil:
		err = o.addEvent(r)
	default:
		err = o.addUpserts(r)
	}
	if err == nil {
		return nil
	}
	o.truncateTo(first)
	if errors.Is(err, jsoncodec.ErrNullPayload) {
		return o.addTombstone(r)
	}
	return err
}

func (o *recordsOperator) truncateTo(rows int) {
	out := o.batch
	out.Rows = rows
	for _, column := range out.Columns[:len(out.Columns)-1] { // the last is filled when the batch is sent
		column.Truncate(rows)
	}
	o.unread = slices.DeleteFunc(o.unread, func(c cellAt) bool { return c.row >= rows })
}

func (o *recordsOperator) addUpserts(r *record.In) error {
	out := o.batch
	first := out.Rows
	if o.format.HasManyRows() {
		lent, err := o.values.Rows(r.Value)
		if err != nil || lent.Rows == 0 {
			return err
		}
		for i, column := range o.decoded {
			column.AppendRange(lent.Columns[i], 0, lent.Rows)
		}
		out.Rows += lent.Rows
	} else if err := o.values.Read(o.Ctx(), o.Topic, r, &out.Batch); err != nil {
		return err
	} else if err := o.noteUnread(o.decoded, 0); err != nil {
		return err
	}
	if o.deleted != nil && o.deleted.Len() < out.Rows { // Connect's envelope held one bare value
		o.deleted.AppendNull()
	}
	for row := first; row < out.Rows; row++ {
		if err := o.endRow(r, row, o.flagOf(row)); err != nil {
			return err
		}
	}
	if out.Rows == first+1 {
		o.example = out.Rows
	}
	return nil
}

// flagOf says what an upsert does.
func (o *recordsOperator) flagOf(row int) int64 {
	if o.deleted != nil && isTrue(o.deleted, row) {
		return removes
	}
	return replaces
}

func isTrue(c *columnar.Column, row int) bool {
	if c.IsNull(row) {
		return false
	}
	if c.Type.Kind == columnar.Bool {
		return c.Ints[row] != 0
	}
	return c.Type.Kind == columnar.String && bytes.EqualFold(c.Bytes(row), []byte("true"))
}

// endRow completes a row that has the value's columns.
func (o *recordsOperator) endRow(r *record.In, row int, flag int64) error {
	if len(o.fromKey) > 0 {
		key, err := o.readKafkaKey(r)
		if err != nil {
			return err
		}
		for i, column := range o.fromKey {
			column.AppendRange(key.Column(o.batch.Schema[len(o.decoded)+i].Name), 0, 1)
		}
	}
	if at := firstNull(o.key, row); at >= 0 {
		return fmt.Errorf("the change has no key: column %q of primary_key is null or missing; if only the Kafka key has it, declare it in key_columns", o.keyNames[at])
	}
	o.flags.Ints = append(o.flags.Ints, flag)
	return nil
}

// firstNull returns -1 if there is none. A column that is nil counts as null.
func firstNull(columns []*columnar.Column, row int) int {
	for i, c := range columns {
		if c == nil || c.IsNull(row) {
			return i
		}
	}
	return -1
}

func (o *recordsOperator) addTombstone(r *record.In) error {
	err := o.removeByKafkaKey(r)
	if !codec.IsUnavailable(err) {
		o.TombstonesRead++
	}
	if err != nil {
		return fmt.Errorf("the tombstone deletes nothing: %w", err)
	}
	return nil
}

func (o *recordsOperator) removeByKafkaKey(r *record.In) error {
	key, err := o.readKafkaKey(r)
	if err != nil {
		return err
	}
	columns := op.Pick(key, o.keyNames)
	if at := firstNull(columns, 0); at >= 0 {
		return fmt.Errorf("its key %.100q does not hold column %q of primary_key: %s", r.Key, o.keyNames[at], declareKey)
	}
	o.addKeyOnly(columns, removes)
	return nil
}

// addKeyOnly adds a row of nulls, with the key in the first row of some columns.
func (o *recordsOperator) addKeyOnly(key []*columnar.Column, flag int64) {
	out := o.batch
	for i, column := range key {
		o.key[i].AppendRange(column, 0, 1)
	}
	out.Rows++
	for _, column := range out.Columns[:len(o.decoded)+len(o.fromKey)] {
		if column.Len() < out.Rows {
			column.AppendNull()
		}
	}
	o.flags.Ints = append(o.flags.Ints, flag)
}

// recover waits out an outage of the registry. A change that cannot be read removes its row, which is no longer true.
func (o *recordsOperator) recover(index int, cause error) error {
	r := &o.Records[index]
	cause, stopped := o.Retry(cause, codec.IsUnavailable, func() error { return o.add(r) })
	switch {
	case cause == nil || stopped != nil || errors.Is(cause, codec.ErrOtherMessage):
		return stopped
	case errors.Is(cause, errTruncate):
		return o.truncate(index)
	case r.Value != nil && !errors.As(cause, new(leavesRow)):
		remove := func() error { return o.removeUnreadable(r) }
		if failure, stopped := o.Retry(remove(), codec.IsUnavailable, remove); stopped != nil || failure == nil && o.isMarked(r) {
			return stopped
		}
	}
	return o.SetAside(&op.Batch{Origin: []int32{int32(index)}}, 0, cause)
}

// isMarked reports that a value which cannot be read is a delete, in which only the key need be true.
func (o *recordsOperator) isMarked(r *record.In) bool {
	if o.deleted == nil || o.format.HasManyRows() {
		return false
	}
	mark := columnar.NewBatch(columnar.Schema{{Name: deletedField.Name, Type: o.deleted.Type}})
	if o.marks == nil {
		o.marks, _ = o.format.NewReader(mark.Schema) // it has read more than that
	}
	return o.marks.Read(o.Ctx(), o.Topic, r, mark) == nil && mark.Rows == 1 && isTrue(mark.Columns[0], 0)
}

// removeUnreadable looks for the key in the value, and then in the Kafka key.
func (o *recordsOperator) removeUnreadable(r *record.In) (err error) {
	if len(o.lookInto) == 0 || o.format.HasManyRows() {
		return o.removeByKafkaKey(r)
	}
	if o.looker == nil {
		if o.looker, err = o.format.NewReader(o.lookInto); err != nil {
			return err
		}
	}
	found, before := columnar.NewBatch(o.lookInto), o.batch.Rows
	if err = o.looker.Read(o.Ctx(), o.Topic, r, found); codec.IsUnavailable(err) {
		return err
	}
	for row := range found.Rows {
		one := columnar.NewBatch(o.lookInto)
		one.AppendRows(found, []int32{int32(row)})
		keys := [][]*columnar.Column{one.Columns}
		if o.event != nil {
			keys = [][]*columnar.Column{o.keyIn(one.Columns[beforeAt]), o.keyIn(one.Columns[afterAt])}
		}
		for _, key := range keys {
			if firstNull(key, 0) < 0 {
				o.addKeyOnly(key, removes)
			}
		}
	}
	if o.batch.Rows > before {
		return nil
	}
	return o.removeByKafkaKey(r)
}

func (o *recordsOperator) send() error {
	out := o.batch
	if out.Rows == 0 {
		return nil
	}
	if _, stopped := o.Retry(o.learnKeySpelling(), codec.IsUnavailable, o.learnKeySpelling); stopped != nil {
		return stopped
	}
	o.listUnavailable(out.Columns[len(out.Columns)-1])
	err := o.Emit(o.carry.Of(out))
	out.Truncate(0)
	out.Origin = out.Origin[:0]
	return err
}

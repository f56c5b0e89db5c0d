package join

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

const leftSide, rightSide = 0, 1

// asOfOperator holds each left row until the watermark has passed it, when the
// table's versions up to its time are all known. Of the versions that the
// watermark has passed, it keeps only each key's newest.
type asOfOperator struct {
	*joinOperator
	// byRecordTime says that the versions' times are only their records' timestamps.
	byRecordTime bool
}

func newAsOfOperator(j *joinOperator) *asOfOperator {
	hasColumn := func(from op.TimeSource) bool { return from.EventTime.Column != "" }
	return &asOfOperator{j, !slices.ContainsFunc(j.In[rightSide].Sources, hasColumn)}
}

func (j *asOfOperator) Push(side int, in *op.Batch) error {
	if in.Tombstones {
		var err error
		if in, err = withoutNullKeys(j.Context, in, j.sides[rightSide].Key.Schema); err != nil {
			return err
		}
	}
	ids, err := j.accept(side, in)
	if err != nil {
		return err
	}
	if side == leftSide {
		j.schedule(side, ids, 0)
		return nil
	}
	ids = j.dropNullKeys(ids)
	j.schedule(side, ids, 0)
	for i := 0; in.Tombstones && i < len(ids); i++ {
		j.setFlag(rightSide, ids[i])
	}
	j.sides[rightSide].FileEach(ids, j.supersede)
	j.dropOldVersions(j.Fired())
	return nil
}

// withoutNullKeys sets aside the tombstones that could delete nothing.
func withoutNullKeys(at *op.Context, in *op.Batch, key columnar.Schema) (*op.Batch, error) {
	var failed []columnar.RowError
	for _, f := range key {
		for row, isNull := range in.Column(f.Name).Nulls {
			if isNull {
				failed = append(failed, columnar.RowError{Row: row, Err: fmt.Errorf(
					"the tombstone's Kafka key does not give %q, so it would delete nothing: key the topic by the join's columns", f.Name)})
			}
		}
	}
	failed = op.FirstPerRow(failed)
	return new(op.Selection).Without(in, failed), at.Reject(in, failed)
}

// supersede drops the versions that stand after a new one in time, but before it in its input partition,
// wherever a record's timestamp is what put them there: those come from other clocks than a column's.
func (j *asOfOperator) supersede(id int32, later []int32) {
	right := j.sides[rightSide]
	isTombstone := func(id int32) bool { return j.hasFlag(rightSide, id) }
	if !j.byRecordTime && !isTombstone(id) && !slices.ContainsFunc(later, isTombstone) {
		return
	}
	own, upTo := right.PlaceOf(id), eventtime.Never
	precedes := func(other int32) bool {
		at := right.PlaceOf(other)
		return own.Topic != 0 && at.Topic == own.Topic && at.Partition == own.Partition && at.Offset < own.Offset
	}
	later = slices.DeleteFunc(slices.Clone(later), func(other int32) bool { return !precedes(other) })
	for _, other := range later {
		if j.byRecordTime || isTombstone(id) || isTombstone(other) {
			upTo = max(upTo, right.PlaceOf(other).Offset)
		}
	}
	for _, other := range later {
		if right.PlaceOf(other).Offset <= upTo {
			right.Drop(other)
		}
	}
}

// LastDue leaves out the table, which emits nothing, and may have versions that are not yet in force.
func (j *asOfOperator) LastDue() int64 { return j.due[leftSide].Last() }

// dropNullKeys deletes the versions that nothing can match, and returns the rest.
func (j *asOfOperator) dropNullKeys(ids []int32) []int32 {
	right := j.sides[rightSide]
	for _, column := range right.KeyOfRows(ids) {
		for row, isNull := range column.Nulls {
			if isNull {
				right.Table.Delete(ids[row])
			}
		}
	}
	return slices.DeleteFunc(ids, func(id int32) bool { return !right.Table.IsLive(id) })
}

func (j *asOfOperator) Fire(upTo int64) (done bool, err error) {
	left := j.sides[leftSide]
	j.queues[leftSide] = left.Enqueue(j.queues[leftSide], &j.due[leftSide], upTo)
	done, err = j.WorkThrough(&j.queues[leftSide], func(ids []int32) error {
		defer left.Table.DeleteAll(ids)
		return j.lookUp(ids)
	})
	if done {
		j.dropOldVersions(upTo)
	}
	return done, err
}

func (j *asOfOperator) lookUp(ids []int32) error {
	left, right := j.sides[leftSide], j.sides[rightSide]
	for row, key := range j.partners(leftSide, ids) {
		version, versions := keyed.Missing, right.RowsOf(key)
		if at := right.UpTo(versions, left.Time.Ints[ids[row]]); at > 0 && !j.hasFlag(rightSide, versions[at-1]) {
			version = versions[at-1]
		}
		if version == keyed.Missing && j.joinType == Inner {
			continue
		}
		if err := j.match(leftSide, ids[row], version); err != nil {
			return err
		}
	}
	return j.send()
}

func (j *asOfOperator) dropOldVersions(watermark int64) {
	right := j.sides[rightSide]
	for id := range j.due[rightSide].Due(watermark) {
		if !right.Table.IsLive(id) {
			continue // with a later version that was due at the same time
		}
		versions := right.RowsOf(right.KeyOf[id])
		outdated := right.UpTo(versions, watermark-1) - 1
		if outdated < 0 {
			continue // the id was that of a version which has been superseded
		}
		if j.hasFlag(rightSide, versions[outdated]) {
			outdated++
		}
		for _, old := range slices.Clone(versions[:outdated]) {
			right.Drop(old)
		}
	}
}

func (j *asOfOperator) Index(rows func(*keyed.Table) []int32) {
	j.schedule(leftSide, j.sides[leftSide].InOrder(rows), 0)
	right := j.sides[rightSide]
	ids := right.InOrder(rows)
	right.File(ids)
	j.schedule(rightSide, slices.DeleteFunc(ids, j.isSettled), 0)
}

// isSettled tells a version that the watermark has passed. It is its key's only such, and needs no appointment.
func (j *asOfOperator) isSettled(id int32) bool { return j.sides[rightSide].Time.Ints[id] < j.Fired() }

func (j *asOfOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	b := j.sideOf(table)
	due := b.DuesAfter(0)
	return func(id int32) keyed.Dues {
		if b == j.sides[rightSide] && j.isSettled(id) {
			return op.FiresAt(keyed.Never)
		}
		return due(id)
	}
}

package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/internal/keyed"
)

const leftSide, rightSide = 0, 1

// asOfOperator holds each left row until the watermark has passed it, when the
// table's versions up to its time are all known. Of the versions that the
// watermark has passed, it keeps only each key's newest.
type asOfOperator struct{ *joinOperator }

func (j *asOfOperator) push(side int, in *rows) error {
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
	for i := 0; in.tombstones && i < len(ids); i++ {
		j.setFlag(rightSide, ids[i])
	}
	j.sides[rightSide].file(ids)
	return nil
}

// dropNullKeys deletes the versions that nothing can match, and returns the rest.
func (j *asOfOperator) dropNullKeys(ids []int32) []int32 {
	right := j.sides[rightSide]
	for _, column := range right.keyOfRows(ids) {
		for row, isNull := range column.Nulls {
			if isNull {
				right.table.Delete(ids[row])
			}
		}
	}
	return slices.DeleteFunc(ids, func(id int32) bool { return !right.table.IsLive(id) })
}

func (j *asOfOperator) fire(upTo int64) error {
	left := j.sides[leftSide]
	j.ids = slices.AppendSeq(j.ids[:0], j.due[leftSide].Due(upTo))
	slices.SortFunc(j.ids, left.compare)
	for ids := range slices.Chunk(j.ids, batchRows) {
		if err := j.lookUp(ids); err != nil {
			return err
		}
		for _, id := range ids {
			left.table.Delete(id)
		}
	}
	j.dropOldVersions(upTo)
	return nil
}

func (j *asOfOperator) lookUp(ids []int32) error {
	left, right := j.sides[leftSide], j.sides[rightSide]
	for row, key := range j.partners(leftSide, ids) {
		version, versions := keyed.Missing, right.rowsOf(key)
		if at := right.upTo(versions, left.time.Ints[ids[row]]); at > 0 && !j.hasFlag(rightSide, versions[at-1]) {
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
		if !right.table.IsLive(id) {
			continue // with a later version that was due at the same time
		}
		versions := right.rowsOf(right.keyOf[id])
		outdated := right.upTo(versions, watermark-1) - 1
		if j.hasFlag(rightSide, versions[outdated]) {
			outdated++
		}
		for _, old := range slices.Clone(versions[:outdated]) {
			right.drop(old)
		}
	}
}

func (j *asOfOperator) index(rows func(*keyed.Table) []int32) {
	j.schedule(leftSide, j.sides[leftSide].inOrder(rows), 0)
	right := j.sides[rightSide]
	ids := right.inOrder(rows)
	right.file(ids)
	j.schedule(rightSide, slices.DeleteFunc(ids, j.isSettled), 0)
}

// isSettled tells a version that the watermark has passed. It is its key's only such, and needs no appointment.
func (j *asOfOperator) isSettled(id int32) bool { return j.sides[rightSide].time.Ints[id] < j.fired }

func (j *asOfOperator) dues(table *keyed.Table) func(int32) keyed.Dues {
	b := j.sideOf(table)
	due := b.duesAfter(0)
	return func(id int32) keyed.Dues {
		if b == j.sides[rightSide] && j.isSettled(id) {
			return firesAt(keyed.Never)
		}
		return due(id)
	}
}

package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/internal/state/keyed"
)

// intervalOperator emits a pair when its second row arrives, and keeps a row
// until no partner can still come.
type intervalOperator struct {
	*joinOperator
	within int64
	// mostSpilled is what fanOut has been at an eviction.
	mostSpilled int
}

func (j *intervalOperator) fanOut() int {
	return max(j.sides[leftSide].mostRows(), j.sides[rightSide].mostRows(), j.mostSpilled)
}

func (j *intervalOperator) forget() {
	j.mostSpilled = j.fanOut()
	j.joinOperator.forget()
}

func (j *intervalOperator) push(side int, in *rows) error {
	ids, err := j.accept(side, in)
	if err != nil {
		return err
	}
	own, other := j.sides[side], j.sides[1-side]
	for row, key := range j.partners(side, ids) {
		id, candidates := ids[row], other.rowsOf(key)
		t := own.time.Ints[id]
		for _, partner := range candidates[other.upTo(candidates, plus(t, -j.within-1)):other.upTo(candidates, plus(t, j.within))] {
			j.setFlag(side, id)
			j.setFlag(1-side, partner)
			if err := j.match(side, id, partner); err != nil {
				return err
			}
		}
	}
	own.file(ids)
	j.schedule(side, ids, j.within)
	return j.send()
}

func (j *intervalOperator) fire(upTo int64) (done bool, err error) {
	for side := range j.sides {
		j.queues[side] = slices.AppendSeq(j.queues[side], j.due[side].Due(upTo))
		if done, err = j.workThrough(&j.queues[side], func(ids []int32) error { return j.expire(side, ids) }); !done {
			return false, err
		}
	}
	return true, nil
}

func (j *intervalOperator) expire(side int, ids []int32) error {
	keepsUnmatched := j.joinType == Full || j.joinType == Left && side == leftSide
	for _, id := range ids {
		if keepsUnmatched && !j.hasFlag(side, id) {
			if err := j.match(side, id, keyed.Missing); err != nil {
				return err
			}
		}
	}
	err := j.send()
	for _, id := range ids {
		j.sides[side].drop(id)
	}
	return err
}

// lag is how long a row without a match waits, under its own time.
func (j *intervalOperator) lag() int64 {
	if j.joinType == Inner {
		return 0
	}
	return j.within
}

func (j *intervalOperator) index(rows func(*keyed.Table) []int32) {
	for side, b := range j.sides {
		ids := b.inOrder(rows)
		b.file(ids)
		j.schedule(side, ids, j.within)
	}
}

func (j *intervalOperator) dues(table *keyed.Table) func(int32) keyed.Dues {
	return j.sideOf(table).duesAfter(j.within)
}

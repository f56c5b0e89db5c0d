package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/internal/keyed"
)

// intervalOperator emits a pair when its second row arrives, and keeps a row
// until no partner can still come.
type intervalOperator struct {
	*joinOperator
	within int64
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

func (j *intervalOperator) fire(upTo int64) error {
	for side, keepsUnmatched := range []bool{j.joinType != Inner, j.joinType == Full} {
		j.ids = slices.AppendSeq(j.ids[:0], j.due[side].Due(upTo))
		for _, id := range j.ids {
			if keepsUnmatched && !j.hasFlag(side, id) {
				if err := j.match(side, id, keyed.Missing); err != nil {
					return err
				}
			}
		}
		if err := j.send(); err != nil {
			return err
		}
		for _, id := range j.ids {
			j.sides[side].drop(id)
		}
	}
	return nil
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

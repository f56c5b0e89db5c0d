package join

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// reach bounds the times of a row's partners, less its own.
type reach struct{ from, to int64 }

// wait is how long after its own time a row is kept. It is never due before it may come.
func (r reach) wait() int64 { return max(0, r.to) }

// reaches are those of each side's rows.
func (j *Join) reaches() [2]reach {
	from, to := -int64(*j.Within), int64(*j.Within)
	if j.Earliest != nil {
		from = int64(*j.Earliest)
	}
	return [2]reach{{from, to}, {-to, -from}}
}

// intervalOperator emits a pair when its second row arrives, and keeps a row
// until no partner can still come.
type intervalOperator struct {
	*joinOperator
	reaches [2]reach
	// mostSpilled is what FanOut has been at an eviction.
	mostSpilled int
}

func (j *intervalOperator) FanOut() int {
	return max(j.sides[leftSide].MostRows(), j.sides[rightSide].MostRows(), j.mostSpilled)
}

func (j *intervalOperator) Forget() {
	j.mostSpilled = j.FanOut()
	j.joinOperator.Forget()
}

func (j *intervalOperator) Push(side int, in *op.Batch) error {
	ids, err := j.accept(side, in)
	if err != nil {
		return err
	}
	own, other, reach := j.sides[side], j.sides[1-side], j.reaches[side]
	for row, key := range j.partners(side, ids) {
		id, candidates := ids[row], other.RowsOf(key)
		t := own.Time.Ints[id]
		candidates = candidates[other.UpTo(candidates, eventtime.Plus(t, reach.from-1)):]
		for _, partner := range candidates[:other.UpTo(candidates, eventtime.Plus(t, reach.to))] {
			j.setFlag(side, id)
			j.setFlag(1-side, partner)
			if err := j.match(side, id, partner); err != nil {
				return err
			}
		}
	}
	own.File(ids)
	j.schedule(side, ids, reach.wait())
	return j.send()
}

func (j *intervalOperator) Fire(upTo int64) (done bool, err error) {
	for side := range j.sides {
		j.queues[side] = slices.AppendSeq(j.queues[side], j.due[side].Due(upTo))
		if done, err = j.WorkThrough(&j.queues[side], func(ids []int32) error { return j.expire(side, ids) }); !done {
			return false, err
		}
	}
	return true, nil
}

func (j *intervalOperator) expire(side int, ids []int32) error {
	for _, id := range ids {
		if j.joinType.keeps(side) && !j.hasFlag(side, id) {
			if err := j.match(side, id, keyed.Missing); err != nil {
				return err
			}
		}
	}
	err := j.send()
	for _, id := range ids {
		j.sides[side].Drop(id)
	}
	return err
}

func (j *intervalOperator) Index(rows func(*keyed.Table) []int32) {
	for side, b := range j.sides {
		ids := b.InOrder(rows)
		b.File(ids)
		j.schedule(side, ids, j.reaches[side].wait())
	}
}

func (j *intervalOperator) Dues(table *keyed.Table) func(int32) keyed.Dues {
	b := j.sideOf(table)
	return b.DuesAfter(j.reaches[slices.Index(j.sides[:], b)].wait())
}

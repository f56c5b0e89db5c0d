package join

import (
	"slices"

	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// joinOperator is what the two joins by time share.
type joinOperator struct {
	*op.Context
	op.NoFlush
	joinType  Type
	hasTable  bool
	sides     [2]*buffer.Keyed
	due       [2]timeheap.Heap
	placement *placementCheck
	overtaken [2]op.LateCheck

	// matches are the output rows to build: an id from each side, or keyed.Missing.
	matches [2][]int32
	pairs   *op.Batch
	carry   *op.Projection
	stamps  *op.Stamps
	// queues are the rows of each side that are due, and not yet dealt with.
	queues [2][]int32
}

// accept stores the rows that are in time.
func (j *joinOperator) accept(side int, in *op.Batch) ([]int32, error) {
	if err := j.placement.observe(side, in); err != nil {
		return nil, err
	}
	if j.hasTable && side == rightSide {
		return j.sides[side].Store(in), nil
	}
	in, err := j.overtaken[side].Admit(j.Context, in, in.Column(op.TimeColumn).Ints, j.Passed())
	if err != nil {
		return nil, err
	}
	return j.sides[side].Store(in), nil
}

// partners returns the other side's key id for each stored row. A null key matches nothing.
func (j *joinOperator) partners(side int, ids []int32) []int32 {
	key := j.sides[side].KeyOfRows(ids)
	found := j.sides[1-side].Find(key, len(ids))
	for _, column := range key {
		for row, isNull := range column.Nulls {
			if isNull {
				found[row] = keyed.Missing
			}
		}
	}
	return found
}

func (j *joinOperator) setFlag(side int, id int32) {
	if flag := j.sides[side].Extra[0]; !flag.Valid[id] {
		j.sides[side].Table.Touch(id)
		flag.Ints[id], flag.Valid[id] = 1, true
	}
}

func (j *joinOperator) hasFlag(side int, id int32) bool { return j.sides[side].Extra[0].Valid[id] }

// match queues an output row. Both its rows must be kept until send.
func (j *joinOperator) match(side int, id, other int32) error {
	j.matches[side], j.matches[1-side] = append(j.matches[side], id), append(j.matches[1-side], other)
	if len(j.matches[0]) < op.BatchRows {
		return nil
	}
	return j.send()
}

// send emits the queued rows. A pair has the later of its two times.
func (j *joinOperator) send() error {
	j.pairs.Reset()
	for row, left := range j.matches[leftSide] {
		side, id := leftSide, left
		if left == keyed.Missing {
			side, id = rightSide, j.matches[rightSide][row]
		}
		j.pairs.Places = append(j.pairs.Places, j.sides[side].PlaceOf(id))
	}
	hasAll := [2]bool{!slices.Contains(j.matches[0], keyed.Missing), !slices.Contains(j.matches[1], keyed.Missing)}
	for i, f := range j.pairs.Schema {
		from := [2]*keyed.Cells{j.sides[0].Cells(f.Name), j.sides[1].Cells(f.Name)}
		if side := slices.IndexFunc(from[:], func(c *keyed.Cells) bool { return c != nil }); side >= 0 && hasAll[side] {
			from[side].Gather(j.pairs.Columns[i], j.matches[side])
			continue
		}
		for row := range j.matches[0] {
			switch {
			case from[0] != nil && j.matches[0][row] != keyed.Missing:
				from[0].Gather(j.pairs.Columns[i], j.matches[0][row:row+1])
			case from[1] != nil && j.matches[1][row] != keyed.Missing:
				from[1].Gather(j.pairs.Columns[i], j.matches[1][row:row+1])
			default:
				j.pairs.Columns[i].AppendNull()
			}
		}
	}
	j.stamps.Reset()
	for row := 0; row < len(j.matches[0]) && j.stamps.Wanted; row++ {
		t, ties := eventtime.Never, [2][]byte{}
		for side, b := range j.sides {
			if id := j.matches[side][row]; id != keyed.Missing {
				t, ties[side] = max(t, b.Time.Ints[id]), b.Order.Bytes(id)
			}
		}
		j.stamps.Add(t, ties[:]...)
	}
	j.pairs.Rows, j.matches[0], j.matches[1] = len(j.matches[0]), j.matches[0][:0], j.matches[1][:0]
	return j.Emit(j.stamps.Onto(j.carry.Of(j.pairs)))
}

// schedule makes stored rows due once the watermark is more than wait past them.
func (j *joinOperator) schedule(side int, ids []int32, wait int64) {
	for _, id := range ids {
		j.due[side].Add(eventtime.Plus(j.sides[side].Time.Ints[id], wait+1), id)
	}
}

func (j *joinOperator) LastDue() int64 { return max(j.due[0].Last(), j.due[1].Last()) }

func (j *joinOperator) NextDue() int64 { return min(j.due[0].Next(), j.due[1].Next()) }

func (j *joinOperator) Forget() {
	for side, b := range j.sides {
		b.Reset()
		j.due[side], j.queues[side] = timeheap.Heap{}, nil
	}
}

func (j *joinOperator) sideOf(table *keyed.Table) *buffer.Keyed {
	return j.sides[slices.IndexFunc(j.sides[:], func(b *buffer.Keyed) bool { return b.Table == table })]
}

package rank

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/buffer"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// topOperator keeps each key's best rows in order.
type topOperator struct {
	*op.Context
	top      *Top
	kept     *buffer.Keyed
	values   *keyed.Cells
	compared keyed.Values
	// closings holds each key of the index, at its window's end. Changed holds those to emit without a window.
	closings timeheap.Heap
	changed  []int32
	// queue holds the keys whose windows have closed, and are yet to be emitted.
	queue     []int32
	overtaken op.LateCheck

	ranker    *batchRanker
	ranked    []int32
	ranks     []int64
	out, tied *op.Batch
	carry     *op.Projection
	stamps    *op.Stamps
}

func (t *topOperator) endOf(time int64) int64 {
	if t.top.Window == nil {
		return 0
	}
	return t.ranker.cutter.LastEnd(time)
}

func (t *topOperator) Push(_ int, in *op.Batch) error {
	if t.top.Window != nil {
		var err error
		if in, err = t.overtaken.Admit(t.Context, in, t.ranker.endsOf(in), eventtime.Plus(t.Passed(), 1)); err != nil {
			return err
		}
	}
	t.rank(t.kept.Store(t.ranker.best(in, t.ranker.endsOf(in))))
	return nil
}

// rank puts stored rows in their places, and drops those that have none.
func (t *topOperator) rank(ids []int32) {
	t.compared = t.values.Values()
	key := t.kept.KeyOfRows(ids)
	ends := key[len(key)-1]
	for _, id := range ids {
		if t.top.Window == nil {
			ends.Ints = append(ends.Ints, 0)
		} else {
			ends.Ints = append(ends.Ints, t.endOf(t.kept.Time.Ints[id]))
		}
	}
	keys := t.kept.Intern(key, len(ids))
	for row, key := range keys {
		id, before := ids[row], len(t.kept.RowsOf(key))
		at := t.kept.Place(key, id, t.compare)
		if !t.values.Valid[id] && t.top.Nulls == NullsDropped || at >= t.top.N {
			t.kept.Table.Delete(id)
			continue
		}
		t.kept.Insert(key, at, id)
		if before == t.top.N {
			t.kept.Drop(t.kept.RowsOf(key)[t.top.N])
		}
		if t.top.Window == nil {
			t.changed = append(t.changed, key)
		} else if before == 0 {
			t.closings.Add(ends.Ints[row], key)
		}
	}
	for _, key := range keys {
		t.kept.Release(key)
	}
}

func (t *topOperator) compare(x, y int32) int {
	switch order := t.top.compare(&t.compared, x, !t.values.Valid[x], &t.compared, y, !t.values.Valid[y]); {
	case order != 0:
		return order
	case t.kept.Order != nil:
		return t.kept.Compare(x, y)
	}
	return t.ranker.ties.compare(t.kept.Gather(t.tied, []int32{x, y}).Columns, 0, 1)
}

// show builds the rankings of some keys, calling each for every batch of them.
func (t *topOperator) show(keys []int32, each func() error) error {
	t.ranked, t.ranks = t.ranked[:0], t.ranks[:0]
	for i, key := range keys {
		for rank, id := range t.kept.RowsOf(key) {
			t.ranked, t.ranks = append(t.ranked, id), append(t.ranks, int64(rank+1))
		}
		if len(t.ranked) < op.BatchRows && i < len(keys)-1 {
			continue
		}
		t.build()
		if err := each(); err != nil {
			return err
		}
		t.ranked, t.ranks = t.ranked[:0], t.ranks[:0]
	}
	return nil
}

func (t *topOperator) build() {
	columns := t.kept.GatherPlaced(t.out, t.ranked).Columns
	added := columns[len(t.kept.Columns):]
	added[len(added)-1].Ints = append(added[len(added)-1].Ints, t.ranks...)
	t.stamps.Reset()
	for i := 0; i < len(t.ranked) && t.top.Window != nil; i++ {
		end := t.endOf(t.kept.Time.Ints[t.ranked[i]])
		t.stamps.Add(end-1, t.kept.Order.Bytes(t.ranked[i]))
		if len(added) > 1 {
			added[0].Ints, added[1].Ints = append(added[0].Ints, t.ranker.cutter.Start(end)), append(added[1].Ints, end)
		}
	}
}

func (t *topOperator) send() error { return t.Emit(t.stamps.Onto(t.carry.Of(t.out))) }

func (t *topOperator) Flush() error {
	slices.Sort(t.changed)
	err := t.show(slices.Compact(t.changed), t.send)
	t.changed = t.changed[:0]
	return err
}

func (t *topOperator) Index(rows func(*keyed.Table) []int32) {
	changed := len(t.changed)
	for ids := range slices.Chunk(t.kept.InOrder(rows), op.BatchRows) {
		t.rank(ids)
	}
	t.changed = t.changed[:changed]
}

func (t *topOperator) Forget() {
	t.kept.Reset()
	t.closings, t.changed, t.queue = timeheap.Heap{}, nil, nil
}

func (t *topOperator) Dues(*keyed.Table) func(int32) keyed.Dues {
	if t.top.Window == nil {
		return nil
	}
	return func(id int32) keyed.Dues { return op.FiresAt(t.endOf(t.kept.Time.Ints[id])) }
}

func (t *topOperator) Show(each func(*columnar.Batch) error) error {
	for keys := range t.kept.Keys.All(op.BatchRows) {
		if err := t.show(keys, func() error { return each(&t.out.Batch) }); err != nil {
			return err
		}
	}
	return nil
}

func (t *topOperator) Fire(upTo int64) (done bool, err error) {
	t.queue = slices.AppendSeq(t.queue, t.closings.Due(upTo))
	return t.WorkThrough(&t.queue, func(keys []int32) error {
		err := t.show(keys, t.send)
		for _, key := range keys {
			for len(t.kept.RowsOf(key)) > 0 {
				t.kept.Drop(t.kept.RowsOf(key)[0])
			}
		}
		return err
	})
}

func (t *topOperator) LastDue() int64 { return t.closings.Last() }

func (t *topOperator) NextDue() int64 { return t.closings.Next() }

package dataflow

import (
	"bytes"
	"cmp"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// topOperator keeps each key's best rows in order.
type topOperator struct {
	*site
	top    *Top
	kept   *keyedBuffer
	values *keyed.Cells
	// closings holds each key of the index, at its window's end. Changed holds those to emit without a window.
	closings timeheap.Heap
	changed  []int32
	// queue holds the keys whose windows have closed, and are yet to be emitted.
	queue     []int32
	overtaken overtaken

	heat   *heat
	ranked []int32
	ranks  []int64
	out    *rows
	carry  *view
	stamps *stamps
}

func (t *topOperator) endOf(time int64) int64 {
	if t.top.Window == nil {
		return 0
	}
	return t.top.Window.lastEnd(time)
}

func (t *topOperator) push(_ int, in *rows) error {
	if t.top.Window != nil {
		var err error
		if in, err = t.overtaken.admit(t.site, in, t.heat.endsOf(in), plus(t.passed(), 1)); err != nil {
			return err
		}
	}
	t.rank(t.kept.store(t.heat.best(in, t.heat.endsOf(in))))
	return nil
}

// rank puts stored rows in their places, and drops those that have none.
func (t *topOperator) rank(ids []int32) {
	key := t.kept.keyOfRows(ids)
	ends := key[len(key)-1]
	for _, id := range ids {
		if t.top.Window == nil {
			ends.Ints = append(ends.Ints, 0)
		} else {
			ends.Ints = append(ends.Ints, t.endOf(t.kept.time.Ints[id]))
		}
	}
	keys := t.kept.intern(key, len(ids))
	for row, key := range keys {
		id, before := ids[row], len(t.kept.rowsOf(key))
		at := t.kept.place(key, id, t.compare)
		if !t.values.Valid[id] || at >= t.top.N {
			t.kept.table.Delete(id)
			continue
		}
		if t.kept.insert(key, at, id); before == t.top.N {
			t.kept.drop(t.kept.rowsOf(key)[t.top.N])
		}
		if t.top.Window == nil {
			t.changed = append(t.changed, key)
		} else if before == 0 {
			t.closings.Add(ends.Ints[row], key)
		}
	}
	for _, key := range keys {
		t.kept.release(key)
	}
}

func (t *topOperator) compare(x, y int32) int {
	var order int
	switch v := t.values; v.Field.Type.Kind {
	case columnar.Float64:
		order = cmp.Compare(v.Floats[x], v.Floats[y])
	case columnar.Decimal:
		order = v.Decimals[x].Cmp(v.Decimals[y])
	case columnar.String, columnar.Bytes:
		order = bytes.Compare(v.Bytes(x), v.Bytes(y))
	case columnar.Uint64:
		order = cmp.Compare(v.Ints[x]^math.MinInt64, v.Ints[y]^math.MinInt64)
	default:
		order = cmp.Compare(v.Ints[x], v.Ints[y])
	}
	if !t.top.Smallest {
		order = -order
	}
	return cmp.Or(order, t.kept.compare(x, y))
}

// show builds the rankings of some keys, calling each for every batch of them.
func (t *topOperator) show(keys []int32, each func() error) error {
	t.ranked, t.ranks = t.ranked[:0], t.ranks[:0]
	for i, key := range keys {
		for rank, id := range t.kept.rowsOf(key) {
			t.ranked, t.ranks = append(t.ranked, id), append(t.ranks, int64(rank+1))
		}
		if len(t.ranked) < batchRows && i < len(keys)-1 {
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
	columns := t.kept.gatherPlaced(t.out, t.ranked).Columns
	added := columns[len(t.kept.columns):]
	added[len(added)-1].Ints = append(added[len(added)-1].Ints, t.ranks...)
	t.stamps.reset()
	for i := 0; i < len(t.ranked) && t.top.Window != nil; i++ {
		end := t.endOf(t.kept.time.Ints[t.ranked[i]])
		if t.stamps.add(end-1, t.kept.order.Bytes(t.ranked[i])); len(added) > 1 {
			added[0].Ints, added[1].Ints = append(added[0].Ints, end-int64(t.top.Window.Size)), append(added[1].Ints, end)
		}
	}
}

func (t *topOperator) send() error { return t.emit(t.stamps.onto(t.carry.of(t.out))) }

func (t *topOperator) flush() error {
	slices.Sort(t.changed)
	err := t.show(slices.Compact(t.changed), t.send)
	t.changed = t.changed[:0]
	return err
}

func (t *topOperator) index(rows func(*keyed.Table) []int32) {
	changed := len(t.changed)
	for ids := range slices.Chunk(t.kept.inOrder(rows), batchRows) {
		t.rank(ids)
	}
	t.changed = t.changed[:changed]
}

func (t *topOperator) forget() {
	t.kept.reset()
	t.closings, t.changed, t.queue = timeheap.Heap{}, nil, nil
}

func (t *topOperator) dues(*keyed.Table) func(int32) keyed.Dues {
	if t.top.Window == nil {
		return nil
	}
	return func(id int32) keyed.Dues { return firesAt(t.endOf(t.kept.time.Ints[id])) }
}

func (t *topOperator) dump(each func(*columnar.Batch) error) error {
	for keys := range t.kept.keys.All(batchRows) {
		if err := t.show(keys, func() error { return each(&t.out.Batch) }); err != nil {
			return err
		}
	}
	return nil
}

// windowedTop is a topOperator that waits for time.
type windowedTop struct{ *topOperator }

func (t windowedTop) fire(upTo int64) (done bool, err error) {
	t.queue = slices.AppendSeq(t.queue, t.closings.Due(upTo))
	return t.workThrough(&t.queue, func(keys []int32) error {
		err := t.show(keys, t.send)
		for _, key := range keys {
			for len(t.kept.rowsOf(key)) > 0 {
				t.kept.drop(t.kept.rowsOf(key)[0])
			}
		}
		return err
	})
}

func (windowedTop) isSliceable() bool { return true }

func (t windowedTop) lastDue() int64 { return max(t.closings.Last(), t.sendersReach()) }

func (t windowedTop) nextDue() int64 { return t.closings.Next() }

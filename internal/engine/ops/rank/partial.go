package rank

import (
	"bytes"
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// partialTop stands before a top's repartition. A row that is not among the best
// of its own batch cannot be among the best of all, so it need not travel.
type partialTop struct{ of *Top }

func (*partialTop) Kind() op.Kind { return op.Kind{Name: "shortlist"} }

func (*partialTop) Plan(inputs []op.Edge, _ op.Reporter) op.Props { return op.Props{Out: inputs[0]} }

func (*partialTop) Needs(wanted op.Names) op.Names { return wanted }

func (s *partialTop) Open(at *op.Context) (op.Operator, error) {
	return &partialTopOperator{Context: at, ranker: newBatchRanker(s.of, at.In[0]), carry: at.Carry(at.InputSchema())}, nil
}

type partialTopOperator struct {
	*op.Context
	op.NoFlush
	ranker *batchRanker
	carry  *op.Projection
}

func (s *partialTopOperator) Push(_ int, in *op.Batch) error {
	ends := s.ranker.endsOf(in)
	if s.ranker.top.Window != nil {
		s.Shuffle.NoteWindow(slices.Max(ends))
	}
	return s.Emit(s.carry.Of(s.ranker.best(in, ends)))
}

// batchRanker ranks one batch by itself.
type batchRanker struct {
	top        *Top
	cutter     op.Cutter
	key, shown *op.Projection
	ties       tieBreaker
	ends       *columnar.Column
	keys       *keyed.Table
	ids        []int32
	lists      [][]int32 // the best rows so far, by key id
	sieve      op.Selection
}

func newBatchRanker(t *Top, from op.Inflow) *batchRanker {
	key := slices.Concat(t.key, op.SpanSchema[1:])
	h := &batchRanker{top: t, cutter: op.Cutter{Window: t.Window}, key: op.NewProjection(from.Carried, key), ends: columnar.NewColumn(op.TimestampType), keys: keyed.New("keys", key, nil)}
	h.key.Columns[len(key)-1], h.shown = h.ends, op.NewProjection(from.Carried, from.Columns)
	return h
}

// endsOf returns the end of each row's window, or zeros without one.
func (h *batchRanker) endsOf(in *op.Batch) []int64 {
	h.ends.Ints = op.Resize(h.ends.Ints, in.Rows)
	if h.top.Window == nil {
		clear(h.ends.Ints)
		return h.ends.Ints
	}
	ends := h.ends.Ints
	var start, end int64 // of the last row's window
	for row, time := range in.Column(op.TimeColumn).Ints {
		if time < start || time >= end {
			end = h.cutter.LastEnd(time)
			start = h.cutter.Start(end)
		}
		ends[row] = end
	}
	return ends
}

// group numbers the rows' keys and windows from 0 in ids, and returns how many there are.
func (h *batchRanker) group(in *op.Batch, ends []int64) (keys int) {
	h.ids = op.Resize(h.ids, len(ends))
	if len(h.top.key) == 0 && len(ends) > 0 && slices.Equal(ends[1:], ends[:len(ends)-1]) {
		clear(h.ids)
		return 1
	}
	h.keys.Reset()
	h.keys.Intern(h.key.Of(in).Columns, h.ids)
	return h.keys.Len()
}

// best keeps each key's N best rows, in the batch's order. Ends is what endsOf has just returned.
func (h *batchRanker) best(in *op.Batch, ends []int64) *op.Batch {
	keys := h.group(in, ends)
	if keys > in.Rows/2 { // too few rows would go to pay for a copy of the rest
		return in
	}
	h.lists = op.Reach(h.lists, int32(keys))
	for key := range keys {
		h.lists[key] = h.lists[key][:0]
	}
	values, times, order := in.Column(h.top.Of), in.Column(op.TimeColumn), in.Column(op.OrderColumn)
	compared := keyed.ColumnValues(values)
	beats := func(row int, other int32) bool {
		if isNull, isOtherNull := values.IsNull(row), values.IsNull(int(other)); isNull != isOtherNull {
			return h.top.Nulls.compare(isNull, isOtherNull) < 0
		} else if by := compared.Compare(int32(row), &compared, other); by != 0 && !isNull {
			return by < 0 == h.top.Smallest
		}
		if order == nil {
			return h.ties.compare(h.shown.Of(in).Columns, row, int(other)) < 0
		}
		if times != nil && times.Ints[row] != times.Ints[other] {
			return times.Ints[row] < times.Ints[other]
		}
		return bytes.Compare(order.Bytes(row), order.Bytes(int(other))) < 0
	}
	// Most rows lose outright, which for whole numbers takes no call. Flipping the bits reverses the order.
	var ints []int64
	var flip int64
	if len(values.Nulls) == 0 && values.Type.Kind != columnar.Uint64 {
		ints = values.Ints
	}
	if h.top.Smallest {
		flip = -1
	}
	for row, key := range h.ids {
		list := h.lists[key]
		if row < len(ints) && len(list) == h.top.N && ints[row]^flip < ints[list[len(list)-1]]^flip {
			continue
		}
		if values.IsNull(row) && h.top.Nulls == NullsDropped || len(list) == h.top.N && !beats(row, list[len(list)-1]) {
			continue
		}
		list = slices.Insert(list, sort.Search(len(list), func(i int) bool { return beats(row, list[i]) }), int32(row))
		h.lists[key] = list[:min(len(list), h.top.N)]
	}
	h.ids = h.ids[:0]
	for _, list := range h.lists[:keys] {
		h.ids = append(h.ids, list...)
	}
	slices.Sort(h.ids)
	return h.sieve.Keep(in, h.ids)
}

package dataflow

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// shortlist stands before a top's repartition. A row that is not among the best
// of its own batch cannot be among the best of all, so it need not travel.
type shortlist struct{ of *Top }

func (*shortlist) kind() string { return "shortlist" }

func (*shortlist) describe(inputs []edge, _ reporter) edge { return inputs[0] }

func (*shortlist) needs(_ *node, wanted names) names { return wanted }

func (s *shortlist) open(at *site) (operator, error) {
	return &shortlistOperator{site: at, heat: newHeat(s.of, at.inputSchema()), carry: newView(at.inputSchema(), at.carried)}, nil
}

type shortlistOperator struct {
	*site
	heat  *heat
	carry *view
}

func (s *shortlistOperator) push(_ int, in *rows) error {
	ends := s.heat.endsOf(in)
	x := s.next[0].to.operator.(*exchange)
	if s.heat.top.Window != nil {
		x.Reach = max(x.Reach, slices.Max(ends))
	}
	return s.emit(s.carry.of(s.heat.best(in, ends)))
}

// heat ranks one batch by itself.
type heat struct {
	top   *Top
	key   *view
	ends  *columnar.Column
	keys  *keyed.Table
	ids   []int32
	lists [][]int32 // the best rows so far, by key id
	sieve sieve
}

func newHeat(t *Top, from columnar.Schema) *heat {
	key := slices.Concat(t.key, spanSchema[1:])
	h := &heat{top: t, key: newView(from, key), ends: columnar.NewColumn(timestampType), keys: keyed.New("heat", key, nil)}
	h.key.Columns[len(key)-1] = h.ends
	return h
}

// endsOf returns the end of each row's window, or zeros without one.
func (h *heat) endsOf(in *rows) []int64 {
	if h.ends.Ints = resize(h.ends.Ints, in.Rows); h.top.Window == nil {
		clear(h.ends.Ints)
		return h.ends.Ints
	}
	for row, time := range in.Column(timeColumn).Ints {
		h.ends.Ints[row] = h.top.Window.lastEnd(time)
	}
	return h.ends.Ints
}

// best keeps each key's N best rows, in the batch's order. Ends is what endsOf has just returned.
func (h *heat) best(in *rows, ends []int64) *rows {
	h.keys.Reset()
	h.ids = resize(h.ids, len(ends))
	h.keys.Intern(h.key.of(in).Columns, h.ids)
	if h.keys.Len() > in.Rows/2 { // too few rows would go to pay for a copy of the rest
		return in
	}
	h.lists = reach(h.lists, int32(h.keys.Len()))
	for key := range h.keys.Len() {
		h.lists[key] = h.lists[key][:0]
	}
	values, times, order := in.Column(h.top.Of), in.Column(timeColumn), in.Column(orderColumn)
	beats := func(row int, other int32) bool {
		if by := compareRows(values, row, int(other)); by != 0 {
			return by < 0 == h.top.Smallest
		}
		if times != nil && times.Ints[row] != times.Ints[other] {
			return times.Ints[row] < times.Ints[other]
		}
		return bytes.Compare(order.Bytes(row), order.Bytes(int(other))) < 0
	}
	for row, key := range h.ids {
		list := h.lists[key]
		if values.IsNull(row) || len(list) == h.top.N && !beats(row, list[len(list)-1]) {
			continue
		}
		list = slices.Insert(list, sort.Search(len(list), func(i int) bool { return beats(row, list[i]) }), int32(row))
		h.lists[key] = list[:min(len(list), h.top.N)]
	}
	h.ids = h.ids[:0]
	for _, list := range h.lists[:h.keys.Len()] {
		h.ids = append(h.ids, list...)
	}
	slices.Sort(h.ids)
	return h.sieve.keep(in, h.ids)
}

// compareRows orders two values that are not null, as compareToCell does.
func compareRows(c *columnar.Column, x, y int) int {
	switch c.Type.Kind {
	case columnar.Float64:
		return cmp.Compare(c.Floats[x], c.Floats[y])
	case columnar.Decimal:
		return c.Decimals[x].Cmp(c.Decimals[y])
	case columnar.String, columnar.Bytes:
		return bytes.Compare(c.Bytes(x), c.Bytes(y))
	case columnar.Uint64:
		return cmp.Compare(uint64(c.Ints[x]), uint64(c.Ints[y]))
	default:
		return cmp.Compare(c.Ints[x], c.Ints[y])
	}
}

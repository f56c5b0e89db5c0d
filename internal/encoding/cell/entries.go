package cell

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Entries ends the rows of maps. It holds only room to work in, so keep one for each decoder.
type Entries struct {
	rows []int32
	// spares has a column like each one of pairs that has had a repeated key.
	spares []*columnar.Column
}

// EndMap makes a row of the pairs that were added to a map since its last one.
// Of pairs with equal keys only the last is kept.
func (e *Entries) EndMap(c *columnar.Column) {
	pairs, first := c.Children[0], int(c.Offsets[len(c.Offsets)-1])
	if end := pairs.Len(); e.findLast(pairs.Children[0], first, end) < end-first {
		spare := e.spareFor(pairs.Type)
		slices.Sort(e.rows)
		spare.AppendRows(pairs, e.rows)
		pairs.Truncate(first)
		pairs.AppendRange(spare, 0, len(e.rows))
		spare.Truncate(0)
	}
	c.Offsets = append(c.Offsets, int32(pairs.Len()))
}

// findLast sets e.rows to the last row of each key, and counts them.
func (e *Entries) findLast(keys *columnar.Column, first, end int) int {
	e.rows = e.rows[:0]
	for row := first; row < end; row++ {
		e.rows = append(e.rows, int32(row))
	}
	slices.SortFunc(e.rows, func(a, b int32) int { return cmp.Or(compareKeys(keys, int(a), int(b)), int(b-a)) })
	e.rows = slices.CompactFunc(e.rows, func(a, b int32) bool { return compareKeys(keys, int(a), int(b)) == 0 })
	return len(e.rows)
}

func (e *Entries) spareFor(t columnar.Type) *columnar.Column {
	for _, spare := range e.spares {
		if spare.Type.Equal(t) {
			return spare
		}
	}
	e.spares = append(e.spares, columnar.NewColumn(t))
	return e.spares[len(e.spares)-1]
}

func compareKeys(keys *columnar.Column, a, b int) int {
	switch keys.Type.Kind {
	case columnar.String, columnar.Bytes:
		return bytes.Compare(keys.Bytes(a), keys.Bytes(b))
	case columnar.Float64:
		return cmp.Compare(keys.Floats[a], keys.Floats[b])
	case columnar.Decimal:
		return keys.Decimals[a].Cmp(keys.Decimals[b])
	case columnar.Timestamp:
		return keys.Time(a).Compare(keys.Time(b))
	}
	return cmp.Compare(keys.Ints[a], keys.Ints[b])
}

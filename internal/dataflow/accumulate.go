package dataflow

import (
	"bytes"
	"cmp"
	"math"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/keyed"
)

// accumulator keeps one value of an aggregate for every key, in a table's cells.
type accumulator interface {
	// add folds row i of the operands into the table's row ids[i]. It skips nulls.
	add(ids []int32, key, operands []*columnar.Column)
	result(into *columnar.Column, ids []int32)
}

// holder is the part of an accumulator whose state is its result.
type holder struct{ cells *keyed.Cells }

func (h holder) result(into *columnar.Column, ids []int32) { h.cells.Gather(into, ids) }

type counter struct{ holder }

func (c *counter) add(ids []int32, _, operands []*columnar.Column) {
	counts, valid := c.cells.Ints, c.cells.Valid
	for _, id := range ids {
		counts[id]++
		valid[id] = true
	}
	if len(operands) > 0 {
		for row, isNull := range operands[0].Nulls {
			if isNull {
				counts[ids[row]]--
			}
		}
	}
}

// distinctCounter counts exactly, with a row in a second table for each key and value.
type distinctCounter struct {
	holder
	seen    *keyed.Table
	pair    []*columnar.Column
	pairIDs []int32
}

func (d *distinctCounter) add(ids []int32, key, operands []*columnar.Column) {
	d.pair, d.pairIDs = append(append(d.pair[:0], key...), operands[0]), resize(d.pairIDs, len(ids))
	before := len(d.seen.Changed())
	d.seen.Intern(d.pair, d.pairIDs)
	added := d.seen.Changed()[before:] // in order of first appearance
	for row, id := range ids {
		d.cells.Valid[id] = true
		if len(added) > 0 && d.pairIDs[row] == added[0] {
			if added = added[1:]; !operands[0].IsNull(row) {
				d.cells.Ints[id]++
			}
		}
	}
}

// extreme keeps the smallest or the largest value.
type extreme struct {
	holder
	wantMax bool
}

func (e *extreme) add(ids []int32, _, operands []*columnar.Column) {
	switch in := operands[0]; in.Type.Kind {
	case columnar.Float64:
		keepExtreme(e.cells.Floats, e.cells.Valid, ids, in.Floats, in, e.wantMax)
	case columnar.Uint64, columnar.Decimal, columnar.String, columnar.Bytes:
		for row, id := range ids {
			if !in.IsNull(row) && (!e.cells.Valid[id] || compareToCell(in, row, e.cells, id) > 0 == e.wantMax) {
				e.cells.Set(id, in, row)
			}
		}
	default:
		keepExtreme(e.cells.Ints, e.cells.Valid, ids, in.Ints, in, e.wantMax)
	}
}

// keepExtreme uses min and max, which treat NaN and -0 the same in any order.
func keepExtreme[T int64 | float64](held []T, valid []bool, ids []int32, values []T, in *columnar.Column, wantMax bool) {
	for row, id := range ids {
		switch value := values[row]; {
		case in.IsNull(row):
		case !valid[id]:
			held[id], valid[id] = value, true
		case wantMax:
			held[id] = max(held[id], value)
		default:
			held[id] = min(held[id], value)
		}
	}
}

// picker keeps the value of the first or the last row, by the order columns
// that follow the value among its operands, and then by arrival.
type picker struct {
	holder
	order    []*keyed.Cells
	wantLast bool
}

func (p *picker) add(ids []int32, _, operands []*columnar.Column) {
	for row, id := range ids {
		if operands[0].IsNull(row) {
			continue
		}
		if p.cells.Valid[id] && p.follows(operands[1:], row, id) != p.wantLast {
			continue
		}
		p.cells.Set(id, operands[0], row)
		for i, cells := range p.order {
			cells.Set(id, operands[1+i], row)
		}
	}
}

// follows reports whether a row comes after the one that is held. Producers'
// clocks can run backwards, so within an input partition only the offset counts.
func (p *picker) follows(order []*columnar.Column, row int, id int32) bool {
	if len(order) == 0 {
		return true
	}
	compare := func(i int) int { return compareToCell(order[i], row, p.order[i], id) }
	if input := cmp.Or(compare(byTopic), compare(byPartition)); input != 0 {
		return cmp.Or(compare(byTimestamp), input) > 0
	}
	return compare(byOffset) >= 0
}

func compareToCell(in *columnar.Column, row int, cells *keyed.Cells, id int32) int {
	switch in.Type.Kind {
	case columnar.Float64:
		return cmp.Compare(in.Floats[row], cells.Floats[id])
	case columnar.Decimal:
		return in.Decimals[row].Cmp(cells.Decimals[id])
	case columnar.String, columnar.Bytes:
		return bytes.Compare(in.Bytes(row), cells.Bytes(id))
	case columnar.Uint64:
		return cmp.Compare(in.Ints[row]^math.MinInt64, cells.Ints[id]^math.MinInt64)
	default:
		return cmp.Compare(in.Ints[row], cells.Ints[id])
	}
}

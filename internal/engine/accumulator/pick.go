package accumulator

import (
	"bytes"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func planPick(call Call) (Function, error) {
	f := call.inOneCell(call.Argument)
	f.State, f.Ordered = append(f.State, columnar.Field{Name: "__" + call.Name + op.OrderColumn, Type: op.BytesType}), true
	return f, nil
}

func newPicker(call Call, s Store) Accumulator {
	p := &picker{inCells: s.inCells(), order: s.Cells[1], wantLast: call.Function == "last"}
	p.team = []*picker{p}
	return p
}

// Team lets the firsts among one new table's accumulators keep one order key for a group while they have picked the same
// row, and the lasts too. Each still stores its own. Every batch must then be given to all of them, in this order.
func Team(all []Accumulator) {
	latest := map[bool]*picker{}
	for _, a := range all {
		if p, ok := a.(*picker); ok {
			if before := latest[p.wantLast]; before != nil {
				p.team, before.team = append(before.team, p), nil
				p.order.Follow(p.team[0].order)
			}
			latest[p.wantLast] = p
		}
	}
}

// picker keeps the value of the first or the last row. Its second operand
// orders the rows; equal ones go by arrival.
type picker struct {
	inCells
	order    *keyed.Cells
	wantLast bool
	// team is empty but in its last member, which folds in each batch for all.
	team, takers []*picker

	// values and orders are the batch's operands.
	values, orders *columnar.Column
	// latest guesses the batch's last row for a key, which spares copying the values that it would replace.
	latest [256]int32
}

func (p *picker) Update(ids []int32, operands []*columnar.Column) {
	p.values, p.orders = operands[0], operands[1]
	for row, id := range ids {
		if !p.values.IsNull(row) {
			p.latest[uint8(id)] = int32(row)
		}
	}
	if len(p.team) == 0 {
		return
	}
	// Members with the same rows on offer pass over the same ones.
	alike := true
	for _, member := range p.team {
		alike = alike && len(member.values.Nulls) == 0 && member.orders == p.orders
	}
	for row, id := range ids {
		if alike && p.passesOver(ids, row) {
			continue
		}
		takers := p.takers[:0]
		for _, member := range p.team {
			if (alike || !member.passesOver(ids, row)) && member.prefers(id, row) {
				takers = append(takers, member)
				if member != p.team[0] {
					member.order.SetNull(id) // as Follow asks
				}
			}
		}
		for _, member := range takers {
			member.cells.Set(id, member.values, row)
			member.order.Set(id, member.orders, row)
		}
		p.takers = takers
	}
}

// passesOver reports that a row has no value, or that a later one of the batch would replace it.
func (p *picker) passesOver(ids []int32, row int) bool {
	if p.values.IsNull(row) {
		return true
	}
	later := int(p.latest[uint8(ids[row])])
	return p.wantLast && later != row && ids[later] == ids[row] && bytes.Compare(p.orders.Bytes(later), p.orders.Bytes(row)) >= 0
}

// prefers reports that a row is to replace the one that its group has.
func (p *picker) prefers(id int32, row int) bool {
	return !p.cells.Valid[id] || bytes.Compare(p.orders.Bytes(row), p.order.Bytes(id)) >= 0 == p.wantLast
}

func (p *picker) Merge(ids []int32, partial []*columnar.Column) { p.Update(ids, partial) }

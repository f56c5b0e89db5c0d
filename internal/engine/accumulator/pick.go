package accumulator

import (
	"bytes"
	"slices"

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
	// rows are those of the batch that may be picked, and groups theirs.
	rows, groups []int32
}

func (p *picker) Update(ids []int32, operands []*columnar.Column) {
	p.values, p.orders = operands[0], operands[1]
	if len(p.team) > 0 && !p.pickAsOne(ids) {
		p.pickApart(ids)
	}
}

// pickAsOne folds in a batch a column at a time. It does nothing unless all members have the same rows on offer, and have so far picked the same.
func (p *picker) pickAsOne(ids []int32) bool {
	if len(p.orders.Nulls) > 0 || slices.ContainsFunc(p.team, func(member *picker) bool {
		return len(member.values.Nulls) > 0 || !sameBytes(member.orders, p.orders)
	}) {
		return false
	}
	p.shortlist(ids)
	order := p.team[0].order
	for _, member := range p.team {
		if member.order != order && !member.order.IsFollowing(p.groups) ||
			slices.ContainsFunc(p.groups, func(id int32) bool { return member.cells.Valid[id] != order.Valid[id] }) {
			return false
		}
	}
	picked := 0
	for i, id := range p.groups {
		if offered := p.orders.Bytes(int(p.rows[i])); !order.Valid[id] || p.replaces(offered, order.Bytes(id)) {
			order.SetWithFollowers(id, offered)
			p.rows[picked], p.groups[picked] = p.rows[i], id
			picked++
		}
	}
	for _, member := range p.team {
		member.cells.SetRows(p.groups[:picked], member.values, p.rows[:picked])
	}
	return true
}

func sameBytes(a, b *columnar.Column) bool {
	return a == b || len(a.Nulls)+len(b.Nulls) == 0 && bytes.Equal(a.Data, b.Data) && slices.Equal(a.Offsets, b.Offsets)
}

// shortlist leaves out most of the rows that lose to another of the batch. Those of one group stay in their order.
func (p *picker) shortlist(ids []int32) {
	var recent [1024]int32 // guesses where a group is in the list
	rows, groups := p.rows[:0], p.groups[:0]
	for row, id := range ids {
		at := &recent[uint32(id)%uint32(len(recent))]
		if int(*at) >= len(groups) || groups[*at] != id {
			*at, rows, groups = int32(len(rows)), append(rows, int32(row)), append(groups, id)
		} else if p.replaces(p.orders.Bytes(row), p.orders.Bytes(int(rows[*at]))) {
			rows[*at] = int32(row)
		}
	}
	p.rows, p.groups = rows, groups
}

// pickApart folds in any batch, a row at a time.
func (p *picker) pickApart(ids []int32) {
	for _, member := range p.team {
		for row, id := range ids {
			if !member.values.IsNull(row) {
				member.latest[uint8(id)] = int32(row)
			}
		}
	}
	for row, id := range ids {
		takers := p.takers[:0]
		for _, member := range p.team {
			if !member.passesOver(ids, row) && member.prefers(id, row) {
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
	return !p.cells.Valid[id] || p.replaces(p.orders.Bytes(row), p.order.Bytes(id))
}

// replaces compares the order keys of a row and of one that came before it.
func (p *picker) replaces(offered, held []byte) bool {
	return bytes.Compare(offered, held) >= 0 == p.wantLast
}

func (p *picker) Merge(ids []int32, partial []*columnar.Column) { p.Update(ids, partial) }

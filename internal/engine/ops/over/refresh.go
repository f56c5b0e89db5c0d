package over

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
)

// mark is the position of a row that has changed, or that one has left from beside.
type mark struct{ key, row int32 }

// fewRows is a size of partition that is sooner computed afresh than searched, or than its accumulators are worth keeping.
const fewRows = 16

// refresh stores the results that the commit's changes can have reached, and touches the rows whose results differ.
func (t *tableOperator) refresh() {
	t.marks = t.marks[:0]
	for _, id := range t.changed {
		if t.isPlaced(id) {
			t.marks = append(t.marks, mark{t.keyOf[id], int32(t.placed.Rank(id))})
		}
	}
	t.changed = t.changed[:0]
	slices.SortFunc(t.marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.row, b.row)) })
	for marks := slices.Compact(t.marks); len(marks) > 0; {
		p := t.of(marks[0].key)
		t.positions = append(t.positions[:0], 0)
		for ; len(marks) > 0 && marks[0].key == p.key; marks = marks[1:] {
			t.positions = append(t.positions, int(marks[0].row))
		}
		for i, c := range t.calls {
			switch {
			case p.size <= fewRows/2*len(t.positions):
				t.update(&p, i, 0, p.size)
			case c.isUniform(): // the first row tells whether all have changed
				t.updateAround(&p, i, t.positions)
			default:
				t.updateAround(&p, i, t.positions[1:])
			}
			if c.slider != nil && p.size <= fewRows {
				c.slider.empty(p.key)
			}
		}
	}
}

// updateAround computes each row at most once, and in order.
func (t *tableOperator) updateAround(p *partition, call int, changes []int) {
	c, next := t.calls[call], 0
	for _, changed := range changes {
		from, to := p.reaching(c, changed)
		if c.settles() {
			to++
		}
		next = max(next, from)
		for more := 1; next < min(to, p.size); more *= 2 {
			to = min(to, p.size)
			isSame := t.update(p, call, next, to)
			if next = to; c.settles() && !isSame {
				to += more
			}
		}
		if next == p.size {
			return
		}
	}
}

// update computes a call for some rows, and reports that the last is sure to be as it was at the last commit.
func (t *tableOperator) update(p *partition, call, from, to int) (isSame bool) {
	c, stored := t.calls[call], t.stored[call]
	for ; from < to; from += op.BatchRows {
		p.listed = nil
		t.ids = p.appendRows(t.ids[:0], from, min(to, from+op.BatchRows))
		p.listed, p.first = t.ids, from
		stored.fresh.Truncate(0)
		for i, id := range t.ids {
			overflows := p.evaluate(c, from+i, stored.fresh)
			if !stored.cells.Holds(id, stored.fresh, i) || stored.overflows != nil && stored.overflows.Valid[id] != overflows {
				t.rows.Touch(id)
				stored.set(id, i, overflows)
			}
			isSame = !overflows && !t.rows.IsChanged(id)
		}
	}
	return isSame
}

func (s storedResult) set(id int32, row int, overflows bool) {
	s.cells.Set(id, s.fresh, row)
	if overflows {
		setCount(s.overflows, id, 1)
	} else if s.overflows != nil {
		s.overflows.SetNull(id)
	}
}

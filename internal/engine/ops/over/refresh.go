package over

import (
	"cmp"
	"slices"
)

// mark is a row that has changed, or that one has left from beside, and its position.
type mark struct{ key, row, id int32 }

// fewRows is a size of partition that is sooner computed afresh than searched, or than its accumulators are worth keeping.
const fewRows = 16

// sweep goes through the rows that a key's changes can have reached, in order and at most once each.
type sweep struct {
	partition
	// The rows from next up to end are yet to be computed, and then some more if the last of them has changed.
	next, end, more int
}

func (s *sweep) hasRows() bool { return s.next < s.end }

// refresh computes up to most rows, adds those that must be sent to sent, and returns how many it computed.
func (t *tableOperator) refresh(most int) (rows int) {
	s := &t.sweep
	for t.aim() && rows < most {
		to := min(s.end, s.next+most-rows)
		isSettled := t.update(&s.partition, s.next, to)
		if rows, s.next = rows+to-s.next, to; to == s.end && !isSettled {
			s.end, s.more = min(s.size, s.end+s.more), 2*s.more
		}
	}
	if s.hasRows() {
		t.flag(s.at(s.next), unsure)
	}
	return rows
}

// aim gives the sweep rows, and reports whether there are any left.
func (t *tableOperator) aim() bool {
	s := &t.sweep
	for !s.hasRows() && len(t.marks)+len(t.changed) > 0 {
		switch {
		case len(t.marks) == 0:
			t.markChanges()
		case s.partitions == nil || s.key != t.marks[0].key:
			t.beginSweep()
		default:
			from, to := s.around(int(t.marks[0].row))
			s.next, s.end, s.more, t.marks = max(s.next, from), to, 1, t.marks[1:]
		}
	}
	return s.hasRows()
}

func (t *tableOperator) markChanges() {
	t.marks, t.sweep = make([]mark, 0, len(t.changed)), sweep{}
	for _, id := range t.changed {
		if t.isPlaced(id) {
			t.marks = append(t.marks, mark{t.keyOf[id], int32(t.placed.Rank(id)), id})
		}
	}
	slices.SortFunc(t.marks, func(a, b mark) int { return cmp.Or(cmp.Compare(a.key, b.key), cmp.Compare(a.row, b.row)) })
	t.marks, t.changed = slices.Compact(t.marks), t.changed[:0]
}

// beginSweep turns to the next key, and takes all its rows at once unless it is worth going by its marks.
func (t *tableOperator) beginSweep() {
	key, count := t.marks[0].key, 0
	for count < len(t.marks) && t.marks[count].key == key {
		count++
	}
	t.sweep = sweep{partition: t.of(key)}
	if s := &t.sweep; t.lost[key] || s.size <= fewRows/2*count || t.haveAllChanged(&s.partition) {
		s.end, t.marks = s.size, t.marks[count:]
	}
	delete(t.lost, key)
}

// haveAllChanged asks the calls that have one result for a whole partition. Some row of it must have been sent.
func (t *tableOperator) haveAllChanged(p *partition) bool {
	for i, c := range t.calls {
		if !c.isUniform() {
			continue
		}
		id := t.placed.First(p.key)
		for t.has(id, unsent) {
			id = t.placed.Next(id)
		}
		stored := t.stored[i]
		stored.fresh.Truncate(0)
		if !stored.holds(id, 0, p.evaluate(c, 0, stored.fresh)) {
			return true
		}
	}
	return false
}

// interrupt comes before rows change their positions.
func (t *tableOperator) interrupt() {
	if s := &t.sweep; s.hasRows() {
		t.changed, t.lost[s.key] = append(t.changed, s.at(s.next)), true
	}
	for _, m := range t.marks {
		t.changed, t.lost[m.key] = append(t.changed, m.id), true
	}
	t.marks, t.sweep = nil, sweep{}
}

// update computes some rows, and reports that the changes before the last of them reach no further.
func (t *tableOperator) update(p *partition, from, to int) (isSettled bool) {
	t.ids = p.appendRows(t.ids[:0], from, to)
	p.listed, p.first, isSettled = t.ids, from, true
	for call, c := range t.calls {
		stored, isSame := t.stored[call], false
		stored.fresh.Truncate(0)
		for i, id := range t.ids {
			overflows := p.evaluate(c, from+i, stored.fresh)
			if !stored.holds(id, i, overflows) {
				t.flag(id, unsent)
				stored.set(id, i, overflows)
			}
			isSame = !overflows && !t.has(id, unsent)
		}
		if isSettled = isSettled && (isSame || !c.settles()); c.slider != nil && p.size <= fewRows {
			c.slider.empty(p.key)
		}
	}
	p.listed = nil
	for _, id := range t.ids {
		if t.has(id, unsent) {
			t.sent = append(t.sent, id)
		}
		if t.flags.Valid[id] {
			t.rows.Touch(id)
			t.flags.SetNull(id)
		}
	}
	return isSettled
}

func (s storedResult) holds(id int32, row int, overflows bool) bool {
	return s.cells.Holds(id, s.fresh, row) && (s.overflows == nil || s.overflows.Valid[id] == overflows)
}

func (s storedResult) set(id int32, row int, overflows bool) {
	s.cells.Set(id, s.fresh, row)
	if overflows {
		setCount(s.overflows, id, 1)
	} else if s.overflows != nil {
		s.overflows.SetNull(id)
	}
}

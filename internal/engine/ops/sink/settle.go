package sink

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
)

func (n *netOperator) fillQueue() {
	n.unsorted, n.closed = n.unsorted[:0], n.WindowsClosed()
	n.groups.Reset()
	for ids := range n.waiting.All(op.BatchRows) {
		n.rows.Reset()
		n.waiting.GatherKeys(n.rows.Columns[:len(n.key)+1], ids)
		n.ids = op.Resize(n.ids, len(ids))
		n.groups.Intern(n.rows.Columns[:len(n.key)], n.ids)
		for row, id := range ids {
			q := queued{group: n.ids[row], id: id}
			if n.waitingEnd != nil {
				q.end = n.waitingEnd(id)
			}
			n.unsorted = append(n.unsorted, q)
		}
	}
	if n.waitingEnd != nil {
		slices.SortStableFunc(n.unsorted, func(a, b queued) int { return cmp.Compare(a.end, b.end) })
	}
	// Groups are numbered with no gap, so counting them sorts.
	n.starts, n.sorted = op.Resize(n.starts, n.groups.Len()+1), op.Resize(n.sorted, len(n.unsorted))
	clear(n.starts)
	for _, q := range n.unsorted {
		n.starts[q.group+1]++
	}
	for group := range n.groups.Len() {
		n.starts[group+1] += n.starts[group]
	}
	for _, q := range n.unsorted {
		n.sorted[n.starts[q.group]] = q
		n.starts[q.group]++
	}
	n.queue = n.sorted
}

// settleNext takes about so many rows from the queue, and never part of a key's. It adds those to settled that the caller must delete.
func (n *netOperator) settleNext(most int, atEpoch bool) (count int, err error) {
	count = min(most, len(n.queue))
	for count < len(n.queue) && n.queue[count].group == n.queue[count-1].group {
		count++
	}
	next := n.queue[:count]
	n.next, n.queue, n.ids, n.twice = next, n.queue[count:], n.ids[:0], n.twice[:0]
	for _, q := range next {
		n.ids = append(n.ids, q.id)
	}
	n.rows.Reset()
	n.waiting.Gather(&n.rows.Batch, n.ids)
	n.sentIDs = op.Resize(n.sentIDs, count)
	n.sent.Intern(n.rows.Columns[:len(n.key)], n.sentIDs)
	n.heldOf.Truncate(0)
	n.sent.Values[len(n.values)].Gather(n.heldOf, n.sentIDs)
	n.isSettled = op.Resize(n.isSettled, count)
	clear(n.isSettled)
	for start, end := 0, 0; start < count; start = end {
		for end < count && next[end].group == next[start].group {
			end++
		}
		n.settleKey(start, end, atEpoch)
	}
	n.out.apply()
	for row, id := range n.ids {
		if n.isSettled[row] {
			n.settled = append(n.settled, id)
		}
	}
	for _, row := range n.twice {
		shown := op.NewProjection(n.rows.Schema, n.In[0].Columns).Of(n.rows)
		if err := n.SetAside(shown, int(row), errTwoRows); err != nil {
			return count, err
		}
	}
	return count, n.out.emit()
}

// settleKey chooses what one key holds, from its rows between start and end. The row that it held keeps its place while it lives.
func (n *netOperator) settleKey(start, end int, atEpoch bool) {
	sent, of, flags := n.sentIDs[start], n.rows.Columns[len(n.key)], n.rows.Columns[len(n.rows.Columns)-1].Ints
	existed := !n.heldOf.IsNull(start)
	isVacant, chosen := !existed, noRow
	for row := start; row < end; row++ {
		isHeld := existed && bytes.Equal(n.heldOf.Bytes(start), of.Bytes(row))
		switch {
		case flags[row] == removal:
			isVacant, n.isSettled[row] = isVacant || isHeld, true
		case isHeld:
			chosen = row
		}
	}
	for row := start; row < end; row++ {
		if !n.isSettled[row] && (row == chosen || chosen < 0 && isVacant || n.isShared) {
			chosen, n.isSettled[row] = row, true
			n.out.replace(sent, row)
		}
	}
	if chosen < 0 && isVacant {
		n.out.replace(sent, noRow)
	} else if slices.Contains(n.isSettled[start:end], false) {
		n.contest(start, end, chosen, atEpoch)
	}
}

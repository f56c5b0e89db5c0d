package sink

import (
	"errors"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/ops/changes"
)

var errTwoRows = errors.New("another row has the same key, and a key holds one: give the sink a key that tells the rows apart, or changes: debezium")

// contest deals with the rows between start and end that are still waiting for a key which is held. Holder is the row that
// holds it, or noRow if that is not in this step. Any other of its window, as all are without windows, is a second row.
//
// Windows may share a key. Each one's row is written at once, since a quiet partition can keep a window open for ever, and the latest's is written last.
func (n *netOperator) contest(start, end, holder int, atEpoch bool) {
	sent, held := n.sentIDs[start], int64(0)
	if n.sentEnd != nil {
		n.out.apply()
		held = n.sentEnd(sent)
		n.sentRows.Reset()
		n.sent.Gather(&n.sentRows.Batch, n.sentIDs[start:start+1])
	}
	latest, isOverwritten := noRow, false
	for from, to := start, start; from < end; from = to {
		window := n.next[from].end
		for to < end && n.next[to].end == window {
			to++
		}
		first := noRow
		if window != held {
			first = n.firstOf(from, to)
		}
		for row := from; row < to; row++ {
			if !n.isSettled[row] && row != first {
				n.judgeSecond(row, atEpoch)
			}
		}
		if first == noRow {
			continue
		}
		if window > held {
			latest = first
		}
		if window > held || n.flags().Ints[n.ids[first]] != shadowed {
			isOverwritten = true
			n.out.replace(sent, first)
		}
		n.shadow(first)
	}
	if latest == noRow {
		if isOverwritten {
			n.out.replace(sent, n.recallHolder())
		}
		return
	}
	n.isSettled[latest] = true
	if holder != noRow {
		n.shadow(holder)
	} else if held > n.closed {
		n.shelveHolder()
	}
}

// firstOf chooses among one window's rows that are waiting: one that was written, or else one that was not reported.
func (n *netOperator) firstOf(from, to int) int {
	for _, wanted := range [...]int64{shadowed, upsert, reported} {
		for row := from; row < to; row++ {
			if !n.isSettled[row] && n.flags().Ints[n.ids[row]] == wanted {
				return row
			}
		}
	}
	return noRow
}

// shadow keeps a row until its window closes, so that it gets the key back if the later one leaves.
func (n *netOperator) shadow(row int) {
	n.isSettled[row] = n.next[row].end <= n.closed
	if id := n.ids[row]; n.flags().Ints[id] != shadowed {
		n.flag(id, shadowed)
	}
}

// shelveHolder makes a shadowed row of the one in sentRows.
func (n *netOperator) shelveHolder() {
	id := []int32{0}
	n.waiting.Intern(op.Pick(&n.sentRows.Batch, append(slices.Clip(n.by), changes.OfField.Name)), id)
	n.flag(id[0], shadowed)
	n.flags().Valid[id[0]] = true
	for i, values := range n.sentRows.Columns[len(n.key):][:len(n.values)] {
		n.waiting.Values[i].Scatter(id, values)
	}
}

// recallHolder adds the one in sentRows to the rows of this step.
func (n *netOperator) recallHolder() (row int) {
	for i, f := range n.rows.Schema {
		if f.Name == flagField.Name {
			n.rows.Columns[i].AppendNull()
		} else {
			n.rows.Columns[i].AppendRange(n.sentRows.Column(f.Name), 0, 1)
		}
	}
	n.rows.Rows++
	return n.rows.Rows - 1
}

// judgeSecond reports a second row once, when no update is on its way that might move either.
func (n *netOperator) judgeSecond(row int, atEpoch bool) {
	id, isClosed := n.ids[row], n.next[row].end <= n.closed
	switch was := n.flags().Ints[id]; {
	case was == reported:
	case isClosed || atEpoch && !n.GiveUpEpoch():
		n.flag(id, reported)
		n.twice = append(n.twice, int32(row))
	case was == shadowed:
		n.flag(id, upsert)
	}
	n.isSettled[row] = isClosed
}

func (n *netOperator) flag(id int32, why int64) {
	n.waiting.Touch(id)
	n.flags().Ints[id] = why
}

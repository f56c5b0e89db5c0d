package sink

import "errors"

var errTwoRows = errors.New("another row has the same key, and a key holds one: give the sink a key that tells the rows apart, or changes: debezium")

// contest deals with the rows between start and end that are still waiting for a key which is held. One of the
// holder's window, as all are without windows, is a second row. Those of others take the key in turn, as each holder's closes.
func (n *netOperator) contest(start, end int, atEpoch bool) {
	sent, held := n.sentIDs[start], int64(0)
	if n.sentEnd != nil {
		n.out.apply()
		held = n.sentEnd(sent)
	}
	for row := start; row < end; row++ {
		if !n.isSettled[row] && n.next[row].end == held {
			n.judgeSecond(row, atEpoch)
		}
	}
	for row := start; row < end && n.sentEnd != nil; row++ {
		switch id := n.ids[row]; {
		case n.isSettled[row]:
		case n.next[row].end == held:
			n.judgeSecond(row, atEpoch)
		case held <= n.closed:
			held, n.isSettled[row] = n.next[row].end, true
			n.out.replace(sent, row)
		case n.flags().Ints[id] == upsert:
			n.flag(id, inTurn)
		}
	}
}

// judgeSecond reports a second row once, when no update is on its way that might move either.
func (n *netOperator) judgeSecond(row int, atEpoch bool) {
	id, isClosed := n.ids[row], n.next[row].end <= n.closed
	switch was := n.flags().Ints[id]; {
	case was == reported:
	case isClosed || atEpoch && !n.GiveUpEpoch():
		n.flag(id, reported)
		n.twice = append(n.twice, int32(row))
	case was == inTurn:
		n.flag(id, upsert)
	}
	n.isSettled[row] = isClosed
}

func (n *netOperator) flag(id int32, why int64) {
	n.waiting.Touch(id)
	n.flags().Ints[id] = why
}

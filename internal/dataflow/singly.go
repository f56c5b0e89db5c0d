package dataflow

import "slices"

// Combined rows cannot be told apart at their owner, so none may be on their way to a sum that could
// overflow. A combiner therefore combines only while its sums are far below the limit. One that meets a
// larger number sends single rows from then on, and so does every sender that hears of it, or of a sum
// near its limit. The rows from that number on are parked until all the others have said that they do.

// The bits that a sum must have to spare: in a combiner, and at an owner that takes combined rows.
const combinerSpareBits, ownerSpareBits = 12, 3

// Parked is a message of rows that has yet to be sent.
type Parked struct {
	To   int    `json:"to"`
	Body []byte `json:"body"`
}

// goSingly follows the last rows that a combiner has combined.
func (x *exchange) goSingly() error {
	err := x.sendAllBuffered()
	x.Singly, x.parks = true, !x.othersGoSingly()
	return err
}

func (x *exchange) othersGoSingly() bool {
	for sender := range x.partition.env.Partitions {
		if sender != x.partition.env.Partition && (int(sender) >= len(x.heard()) || !x.heard()[sender].Singly) {
			return false
		}
	}
	return true
}

func (x *exchange) mustGoSingly() bool {
	return !x.Singly && (x.wantsSingly || slices.ContainsFunc(x.heard(), func(s Sender) bool { return s.Singly }))
}

func (x *exchange) mayUnpark() bool { return x.parks && x.othersGoSingly() }

// settleSingly is for a commit, when the combiner holds nothing.
func (x *exchange) settleSingly() {
	x.Singly = x.Singly || x.mustGoSingly()
	if x.mayUnpark() {
		for _, m := range x.Parked {
			x.send(m.To, rowsMessage, m.Body)
		}
		x.Parked, x.parks = nil, false
	}
}

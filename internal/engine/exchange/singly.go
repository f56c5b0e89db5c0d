package exchange

import "slices"

// Combined rows cannot be told apart at their owner, so none may be on their way to a sum that could
// overflow. A combiner therefore combines only while its sums are far below the limit. One that meets a
// larger number sends single rows from then on, and so does every sender that hears of it, or of a sum
// near its limit. The rows from that number on are parked until all the others have said that they do.

// Parked is a message of rows that has yet to be sent.
type Parked struct {
	To   int    `json:"to"`
	Body []byte `json:"body"`
}

// IsSingly implements op.Shuffle.
func (x *Exchange) IsSingly() bool { return x.Singly }

// TakesLarge implements op.Shuffle. A large row must not overtake rows that another sender is still combining.
func (x *Exchange) TakesLarge() bool { return x.parks || x.Singly && x.othersGoSingly() }

// AskSingly implements op.Shuffle.
func (x *Exchange) AskSingly() { x.wantsSingly = true }

// IsParking reports that rows are waiting here for the other senders.
func (x *Exchange) IsParking() bool { return x.parks }

// GoSingly implements op.Shuffle.
func (x *Exchange) GoSingly() error {
	err := x.sendAllBuffered()
	x.Singly, x.parks = true, !x.othersGoSingly()
	return err
}

func (x *Exchange) othersGoSingly() bool {
	if heard := x.Heard(); isSummary(heard) {
		return heard[0].Singly && x.isWhole(heard[0])
	}
	for sender := range x.Partitions {
		if sender != x.node.Partition && (int(sender) >= len(x.Heard()) || !x.Heard()[sender].Singly) {
			return false
		}
	}
	return true
}

func (x *Exchange) mustGoSingly() bool {
	return !x.Singly && (x.wantsSingly || slices.ContainsFunc(x.Heard(), func(s Sender) bool { return s.Singly || s.SomeSingly }))
}

func (x *Exchange) mayUnpark() bool { return x.parks && x.othersGoSingly() }

// settleSingly is for a commit, when the combiner holds nothing.
func (x *Exchange) settleSingly() {
	x.Singly = x.Singly || x.mustGoSingly()
	if x.mayUnpark() {
		for _, m := range x.Parked {
			x.send(m.To, rowsMessage, m.Body)
		}
		x.Parked, x.parks = nil, false
	}
}

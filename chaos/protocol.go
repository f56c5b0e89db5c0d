package main

import (
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/testrig/faults"
	"github.com/varve-stream/varve/runner"
)

// A child is this program again, with its role as JSON in this variable. It
// reads orders from stdin and writes events to stdout, as JSON lines.
const roleVariable = "VARVE_CHAOS_ROLE"

// role makes a child a member, unless it has a call to make.
type role struct {
	Site site
	Call *call
}

// call is a restore, a rescale, a cut at offsets, or else a cut. It waits for the order begin.
type call struct {
	Restore *int64
	Rescale int32
	CutAt   barrier.Offsets
}

type action string

const (
	// holdRequest and holdPut stop one request, or one finished write, until the release.
	holdRequest action = "hold a request"
	holdPut     action = "hold a write"
	// holdMend is holdRequest, from when the member first sends a record of a mend.
	holdMend  action = "hold a mend"
	loseReply action = "lose a reply"
	// failStore and fillDisk last until the release.
	failStore action = "fail the store"
	fillDisk  action = "fill the disk"
	release   action = "release"
	begin     action = "begin"
)

// order tells a child what to inject. A release has the ID of the order that it ends.
type order struct {
	ID     int64
	Action action
	Key    kmsg.Key
	When   faults.Moment
	Seed   uint64
}

// moment is a named point in a commit at which a member can be held.
type moment struct {
	name string
	hold order
}

var (
	beforeTransaction = moment{"before its transaction", order{Action: holdPut}}
	beforeOffsets     = moment{"before its offsets", order{Action: holdRequest, Key: kmsg.TxnOffsetCommit}}
	beforeEnd         = moment{"before EndTxn", order{Action: holdRequest, Key: kmsg.EndTxn}}
	afterEnd          = moment{"after EndTxn", order{Action: holdRequest, Key: kmsg.EndTxn, When: faults.BeforeReply}}
)

// event is a child's news. One field is set.
type event struct {
	// Landed is the ID of an order that has just taken effect.
	Landed          int64            `json:",omitempty"`
	Status          *runner.Status   `json:",omitempty"`
	TransactionalID string           `json:",omitempty"`
	Epoch           *runner.Epoch    `json:",omitempty"`
	Restored        *runner.Restored `json:",omitempty"`
}

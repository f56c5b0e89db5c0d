package commit

import (
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// phase is where an ownership is in its life. It takes input only while running.
//
//	loading -> starting -> running <-> restored
//
// A load may end in any of the other three. From all four it goes to releasing or closed, and never back.
type phase uint8

const (
	loading phase = iota
	// starting lasts until the first commit is confirmed, since that must hold no input.
	starting
	running
	// restored lasts until the next seal, by when the old timeline's writes are in the external tables that it will read.
	restored
	// releasing commits what is left, for the next owner.
	releasing
	closed
)

// contents say how much a commit holds. Each includes the one before.
type contents uint8

const (
	nothing contents = iota
	changes
	wholeState
)

// leave ends a phase of waiting, if the owner is in it.
func (o *Owner) leave(waiting phase) {
	if o.phase == waiting {
		o.phase = running
	}
}

func (o *Owner) noteChanges(changed bool) {
	if changed {
		o.next = max(o.next, changes)
	}
}

func (o *Owner) isDirty() bool { return o.next != nothing }

func (o *Owner) mayWork(ctl *control.State) bool {
	return o.phase == running && o.failure == nil && o.header.Timeline == ctl.Timeline.Number && !ctl.IsMending()
}

// noteWork follows a call of the flow. After an error the flow is unfit to commit.
func (o *Owner) noteWork(changed bool, err error) {
	o.noteChanges(changed)
	o.failure = fatal.Mark(err)
}

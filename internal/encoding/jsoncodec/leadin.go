package jsoncodec

import (
	"hash/maphash"

	"github.com/varve-stream/varve/internal/encoding/jsoncodec/vector"
)

const (
	// maxLeadIns bounds what is learned about one kind of object.
	maxLeadIns = 256
	// leadInProbes is how many slots are tried before one is overwritten.
	leadInProbes = 4
)

// leadIns is a fixed-size cache of the lead-ins seen so far.
type leadIns struct {
	seed maphash.Seed
	// Those with an opening brace have slots of their own, and follow no member. Otherwise
	// a slot could be overwritten while it is predicted, and a brace pass for a comma.
	opening [maxLeadIns / 16]vector.LeadIn
	later   [maxLeadIns]vector.LeadIn
	// unknown matches nothing.
	unknown vector.LeadIn
}

// learn returns the slot for text. If it was not known, the caller sets its Found, Place and Marks.
// The slot of a text that is too long to keep matches nothing.
func (all *leadIns) learn(text []byte, opening bool) (slot *vector.LeadIn, known bool) {
	slots := all.later[:]
	if opening {
		slots = all.opening[:]
	}
	hash := maphash.Bytes(all.seed, text)
	for probe := range uint64(leadInProbes) {
		slot = &slots[(hash+probe)&uint64(len(slots)-1)]
		if string(slot.Text[:slot.Size]) == string(text) {
			return slot, true
		}
		if slot.Size == 0 {
			break
		}
	}
	*slot = vector.LeadIn{Next: &all.unknown}
	if len(text) <= len(slot.Text) {
		slot.Size = copy(slot.Text[:], text)
	}
	return slot, false
}

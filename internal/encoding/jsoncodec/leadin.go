package jsoncodec

import "hash/maphash"

const (
	// The bounds on what is learned about one kind of object.
	maxLeadIns     = 256
	maxLeadInBytes = 80
	// leadInProbes is how many slots are tried before one is overwritten.
	leadInProbes = 4
	headBytes    = 16
)

// leadIn is the text from one value to the next, such as `,"price":`, spaces
// included. Producers repeat these from record to record, so comparing bytes
// with the expected one replaces both checking a name and looking it up.
type leadIn struct {
	// head is the first two words of text, and mask their bytes that count.
	head, mask [2]uint64
	size       int
	// field is nil for a member that is ignored.
	field *field
	marks marks
	// next followed this one last time. It is never nil, and never an opening one.
	next *leadIn
	text [maxLeadInBytes]byte
}

// headMatches and tailMatches are apart so that each is small enough to inline.
func (l *leadIn) headMatches(data []byte, pos int) bool {
	return word(data, pos)&l.mask[0] == l.head[0] && word(data, pos+8)&l.mask[1] == l.head[1]
}

func (l *leadIn) tailMatches(data []byte, pos int) bool {
	return l.size <= headBytes || l.size <= len(data)-pos && string(data[pos:pos+l.size]) == string(l.text[:l.size])
}

// set makes l match text, or nothing if text is empty or too long to keep.
func (l *leadIn) set(text []byte) {
	if len(text) == 0 || len(text) > maxLeadInBytes {
		l.head, l.mask, l.size = [2]uint64{1}, [2]uint64{}, 0
		return
	}
	l.size = copy(l.text[:], text)
	for i := range l.head {
		l.mask[i] = 1<<(8*min(max(l.size-8*i, 0), 8)) - 1
		l.head[i] = word(l.text[:], 8*i) & l.mask[i]
	}
}

// leadIns is a fixed-size cache of the lead-ins seen so far.
type leadIns struct {
	seed maphash.Seed
	// Those with an opening brace have slots of their own. Otherwise a slot could
	// be overwritten while it is predicted, and a brace pass for a comma.
	opening [maxLeadIns / 16]leadIn
	later   [maxLeadIns]leadIn
	// unknown matches nothing.
	unknown leadIn
}

func newLeadIns() *leadIns {
	all := &leadIns{seed: maphash.MakeSeed()}
	all.unknown.set(nil)
	return all
}

// learn returns the slot for text. If it was not known, the caller sets its field.
func (all *leadIns) learn(text []byte, opening bool) (slot *leadIn, known bool) {
	slots := all.later[:]
	if opening {
		slots = all.opening[:]
	}
	hash := maphash.Bytes(all.seed, text)
	for probe := range uint64(leadInProbes) {
		slot = &slots[(hash+probe)&uint64(len(slots)-1)]
		if string(slot.text[:slot.size]) == string(text) {
			return slot, true
		}
		if slot.size == 0 {
			break
		}
	}
	slot.set(text)
	slot.next = &all.unknown
	return slot, false
}

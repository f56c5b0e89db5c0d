package vector

import "bytes"

// Token is where a value stands in a record. Its End is 0 if there is none.
type Token struct {
	Start, End int
	Escaped    bool
}

// LeadIn is the text from one value to the next, such as `,"price":`, spaces
// included. Producers repeat these from record to record, so comparing bytes
// with the expected one replaces both checking a name and looking it up.
type LeadIn struct {
	// Next followed this one last time. It is never nil.
	Next *LeadIn
	// Found takes the member's value. It is nil for a member that is ignored.
	Found *Token
	// Place is one more than the member's place in a row of cells, and 0 for one that has none.
	Place int
	Marks uint16
	// Size bytes of Text count, and none of them is zero. With a Size of 0 nothing matches.
	Size int
	Text [80]byte
}

// Matches reports whether text starts with l.
func (l *LeadIn) Matches(text []byte) bool {
	return l.Size > 0 && bytes.HasPrefix(text, l.Text[:l.Size])
}

// Follow passes the members at pos for as long as each has the lead-in that the one before it predicts, of at most
// Width bytes, and a value that is a plain string, a number without an exponent, true, false or null. It sets their Found.
//
// It returns where it stopped, the last lead-in passed or else previous, and the marks of all that it passed.
// If matched is set, last.Next matches at end, and it was the value that stopped it.
//
// The record in data is followed by Width zeros. The first stops every loop, so no read goes past the last.
func Follow(data []byte, pos int, previous *LeadIn) (end int, last *LeadIn, marks uint16, matched bool) {
	if size := len(data) - Width; available && pos >= 0 && pos <= size && data[size] == 0 {
		return followVector(data, pos, previous)
	}
	return followPortable(data, pos, previous)
}

func followPortable(data []byte, pos int, previous *LeadIn) (end int, last *LeadIn, marks uint16, matched bool) {
	for {
		member := previous.Next
		if member.Size > Width || !member.Matches(data[pos:]) {
			return pos, previous, marks, false
		}
		start := pos + member.Size
		size := plainValue(data[start:])
		if size == 0 {
			return pos, previous, marks, true
		}
		pos, previous, marks = start+size, member, marks|member.Marks
		if member.Found != nil {
			*member.Found = Token{Start: start, End: pos}
		}
	}
}

// plainValue returns the size of the value that starts text, or 0 if Follow does not pass it.
func plainValue(text []byte) (size int) {
	switch text[0] {
	case '"':
		if size = 1 + plainPortable(text[1:]); text[size] != '"' {
			return 0
		}
		return size + 1
	case 'n', 't', 'f':
		if string(text[:4]) == "null" || string(text[:4]) == "true" {
			return 4
		}
		if string(text[:5]) == "false" {
			return 5
		}
	case '-':
		size++
	}
	if text[size] == '0' {
		size++
	} else if size = afterDigits(text, size); size == 0 {
		return 0
	}
	if text[size] == '.' {
		size = afterDigits(text, size+1)
	}
	if text[size] == '.' || text[size]|0x20 == 'e' {
		return 0
	}
	return size
}

// afterDigits returns where the digits at start end, or 0 if there is none.
func afterDigits(text []byte, start int) int {
	end := start
	for text[end]-'0' <= 9 {
		end++
	}
	if end == start {
		return 0
	}
	return end
}

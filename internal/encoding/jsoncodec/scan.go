package jsoncodec

import (
	"bytes"
	"encoding/binary"
	"iter"
	"math/bits"
	"unicode/utf8"

	"github.com/varve-stream/varve/internal/encoding/jsoncodec/vector"
)

const (
	// maxDepth is how deeply a record's objects and arrays may nest, itself included.
	maxDepth = 512
	// paddingBytes zeros follow the record in a scanner. A zero is valid nowhere
	// in JSON, so every loop stops at the end without looking for it, and whole
	// vectors can be read from any position.
	paddingBytes = vector.Width
	// invalid is the position that a scanner's methods return for bad syntax.
	invalid = -1

	lowBits  = 0x0101010101010101
	highBits = 0x8080808080808080
)

// scanner checks JSON syntax. Its methods take the position where something
// starts, and return the position after it, or invalid.
type scanner struct {
	data []byte
	// escaped is set when a string has an escape. Whoever asks clears it first.
	escaped bool
	// expected and failedAt describe the last invalid result.
	expected string
	failedAt int
	// checked is an object that was valid as a record's member, and is likely to come again.
	checked []byte
}

func (s *scanner) load(record []byte) {
	size := len(record) + paddingBytes
	if size > cap(s.data) {
		s.data = make([]byte, 2*size)
	}
	s.data = s.data[:size]
	*(*[paddingBytes]byte)(s.data[len(record):]) = [paddingBytes]byte{}
	copy(s.data, record)
}

func (s *scanner) fail(pos int, expected string) int {
	s.expected, s.failedAt = expected, pos
	return invalid
}

func word(data []byte, pos int) uint64 { return binary.LittleEndian.Uint64(data[pos : pos+8 : pos+8]) }

// nonDigits flags the bytes of w that are not digits. Only the lowest flag is sure.
func nonDigits(w uint64) uint64 { return ((w - lowBits*'0') | (w + lowBits*(0x7f-'9'))) & highBits }

func skipDigits(data []byte, pos int) int {
	for ; ; pos += 8 {
		if flags := nonDigits(word(data, pos)); flags != 0 {
			return pos + bits.TrailingZeros64(flags)>>3
		}
	}
}

func skipSpace(data []byte, pos int) int {
	for c := data[pos]; c <= ' ' && (c == ' ' || c == '\n' || c == '\t' || c == '\r'); c = data[pos] {
		pos++
	}
	return pos
}

// value skips any value inside depth objects and arrays.
func (s *scanner) value(pos, depth int) int {
	switch s.data[pos] {
	case '"':
		return s.stringRest(pos + 1)
	case '{':
		if depth == 1 && len(s.checked) > 0 && bytes.HasPrefix(s.data[pos:], s.checked) {
			return pos + len(s.checked)
		}
		return s.container(pos, depth, '}')
	case '[':
		return s.container(pos, depth, ']')
	case 't':
		return s.literal(pos, "true")
	case 'f':
		return s.literal(pos, "false")
	case 'n':
		return s.literal(pos, "null")
	}
	return s.number(pos)
}

func (s *scanner) literal(pos int, text string) int {
	if string(s.data[pos:pos+len(text)]) != text {
		return s.fail(pos, "a value")
	}
	return pos + len(text)
}

func (s *scanner) number(start int) int {
	data, pos := s.data, start
	if data[pos] == '-' {
		pos++
	}
	switch first := data[pos]; {
	case first == '0':
		pos++
	case first-'0' <= 9:
		pos = skipDigits(data, pos)
	default:
		return s.fail(start, "a value")
	}
	if data[pos] == '.' {
		if data[pos+1]-'0' > 9 {
			return s.fail(pos+1, "a digit")
		}
		pos = skipDigits(data, pos+1)
	}
	if data[pos]|0x20 != 'e' {
		return pos
	}
	pos++
	if data[pos] == '+' || data[pos] == '-' {
		pos++
	}
	if data[pos]-'0' > 9 {
		return s.fail(pos, "a digit")
	}
	return skipDigits(data, pos)
}

// stringRest skips from inside a string to after its closing quote.
func (s *scanner) stringRest(pos int) int {
	data := s.data
	for {
		// Most names and many values end within two words, sooner than a call would.
		size := vector.Plain(word(data, pos))
		if size == 8 {
			size += vector.Plain(word(data, pos+8))
		}
		if pos += size; size == 16 || data[pos] >= utf8.RuneSelf {
			pos += vector.Verbatim(data[pos:])
		}
		switch c := data[pos]; {
		case c == '"':
			return pos + 1
		case c == '\\':
			_, size := readEscape(data[pos:])
			if size == 0 {
				return s.fail(pos, `an escape such as \n or \u00e9`)
			}
			pos, s.escaped = pos+size, true
		case c < ' ':
			return s.fail(pos, "a closing quote, or an escape for a control character")
		default:
			return s.fail(pos, "valid UTF-8")
		}
	}
}

// key skips a member's name, its colon and the spaces around that.
func (s *scanner) key(pos int) (nameEnd, valueStart int) {
	if s.data[pos] != '"' {
		return invalid, s.fail(pos, "a quoted name")
	}
	if nameEnd = s.stringRest(pos + 1); nameEnd == invalid {
		return invalid, invalid
	}
	if pos = skipSpace(s.data, nameEnd); s.data[pos] != ':' {
		return invalid, s.fail(pos, "a colon")
	}
	return nameEnd, skipSpace(s.data, pos+1)
}

// container skips the object or array that closing ends.
func (s *scanner) container(pos, depth int, closing byte) int {
	if depth >= maxDepth {
		return s.fail(pos, "at most 512 levels of nesting")
	}
	data := s.data
	if pos = skipSpace(data, pos+1); data[pos] == closing {
		return pos + 1
	}
	for {
		if closing == '}' {
			if _, pos = s.key(pos); pos == invalid {
				return invalid
			}
		}
		if pos = s.value(pos, depth+1); pos == invalid {
			return invalid
		}
		switch pos = skipSpace(data, pos); data[pos] {
		case closing:
			return pos + 1
		case ',':
			pos = skipSpace(data, pos+1)
		default:
			return s.fail(pos, "a comma or a closing bracket")
		}
	}
}

func (s *scanner) text(t token) []byte { return s.data[t.Start:t.End] }

// item returns the checked value or name at pos, and the position after it and its comma or colon.
func (s *scanner) item(pos int) (t token, next int) {
	s.escaped = false
	end := s.value(pos, 0)
	if next = skipSpace(s.data, end); s.data[next] == ',' || s.data[next] == ':' {
		next = skipSpace(s.data, next+1)
	}
	return token{Start: pos, End: end, Escaped: s.escaped}, next
}

// members yields the names and values of the checked object whose brace is at pos.
func (s *scanner) members(pos int) iter.Seq2[token, token] {
	return func(yield func(name, value token) bool) {
		for next := skipSpace(s.data, pos+1); s.data[next] != '}'; {
			var name, value token
			name, next = s.item(next)
			value, next = s.item(next)
			if !yield(name, value) {
				return
			}
		}
	}
}

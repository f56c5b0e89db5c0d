// Package vector holds the JSON codec's inner loops, in AVX2, in NEON and in
// portable Go, which all give the same results.
//
// It imports little, so that its tests are quick to build for an emulator.
package vector

import (
	"encoding/binary"
	"math/bits"
	"unicode/utf8"
)

// Width is the most bytes that are read at once.
const Width = 32

// Verbatim returns how many bytes at the start of text a JSON string holds as they
// are: those before any quote, backslash, control character or invalid UTF-8.
func Verbatim(text []byte) int { return verbatim(text, available) }

func verbatim(text []byte, useVectors bool) (pos int) {
	if useVectors && len(text) >= Width {
		pos = plainVector(text)
	} else {
		pos = plainPortable(text)
	}
	for pos < len(text) && text[pos] >= utf8.RuneSelf {
		_, size := utf8.DecodeRune(text[pos:])
		if size == 1 {
			break
		}
		if pos += size; useVectors && len(text)-pos >= Width {
			// It may stop inside a character, which is then read again.
			if pos = unicodeVector(text, pos); text[pos-1] >= 0xc0 {
				pos--
			} else if text[pos-2] >= 0xe0 {
				pos -= 2
			}
		}
		if pos < len(text) && text[pos] < utf8.RuneSelf {
			pos += plainPortable(text[pos:])
		}
	}
	return pos
}

func plainPortable(text []byte) (pos int) {
	for ; pos+8 <= len(text); pos += 8 {
		if size := Plain(binary.LittleEndian.Uint64(text[pos:])); size < 8 {
			return pos + size
		}
	}
	for pos < len(text) && Plain(uint64(text[pos])) > 0 {
		pos++
	}
	return pos
}

// Plain counts the bytes of w, from the lowest, that are plain: verbatim, and ASCII.
func Plain(w uint64) int {
	const lowBits, highBits = 0x0101010101010101, 0x8080808080808080
	// Flipping bit 1 turns the quote into 0x20, just above the control characters.
	// A borrow may flag a plain byte, but only above one that is not.
	return bits.TrailingZeros64((((w^lowBits*0x02)-lowBits*0x21)|((w^lowBits*'\\')-lowBits)|w)&highBits) >> 3
}

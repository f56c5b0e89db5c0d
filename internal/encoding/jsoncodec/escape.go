package jsoncodec

import (
	"bytes"
	"encoding/hex"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/varve-stream/varve/internal/encoding/jsoncodec/vector"
)

// unitBytes is the length of an escape such as \u00e9.
const unitBytes = 6

var (
	escapeMeanings = [256]byte{'"': '"', '\\': '\\', '/': '/', 'b': '\b', 'f': '\f', 'n': '\n', 'r': '\r', 't': '\t'}
	escapeLetters  = [utf8.RuneSelf]byte{'"': '"', '\\': '\\', '\b': 'b', '\f': 'f', '\n': 'n', '\r': 'r', '\t': 't'}
)

// readEscape reads the escape that starts text. Its size is 0 if it is not one.
// Half a surrogate pair is valid JSON but not Unicode, and reads as U+FFFD.
func readEscape(text []byte) (r rune, size int) {
	if meaning := escapeMeanings[text[1]]; meaning != 0 {
		return rune(meaning), 2
	}
	r, ok := readUnit(text)
	if !ok {
		return 0, 0
	}
	if !utf16.IsSurrogate(r) {
		return r, unitBytes
	}
	second, ok := readUnit(text[unitBytes:])
	if r = utf16.DecodeRune(r, second); !ok || r == utf8.RuneError {
		return utf8.RuneError, unitBytes
	}
	return r, 2 * unitBytes
}

func readUnit(text []byte) (unit rune, ok bool) {
	if len(text) < unitBytes || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	var pair [2]byte
	_, err := hex.Decode(pair[:], text[2:unitBytes])
	return rune(pair[0])<<8 | rune(pair[1]), err == nil
}

// appendUnescaped takes the inside of a string that a scanner has checked.
func appendUnescaped(dst, text []byte) []byte {
	for {
		at := bytes.IndexByte(text, '\\')
		if at < 0 {
			return append(dst, text...)
		}
		r, size := readEscape(text[at:])
		dst, text = utf8.AppendRune(append(dst, text[:at]...), r), text[at+size:]
	}
}

// AppendQuoted writes text as a JSON string, with U+FFFD for invalid UTF-8.
func AppendQuoted(dst, text []byte) []byte {
	dst = append(dst, '"')
	for {
		size := vector.Verbatim(text)
		if dst = append(dst, text[:size]...); size == len(text) {
			return append(dst, '"')
		}
		dst, text = appendEscape(dst, text[size]), text[size+1:]
	}
}

func appendEscape(dst []byte, c byte) []byte {
	switch {
	case c >= utf8.RuneSelf:
		return utf8.AppendRune(dst, utf8.RuneError)
	case escapeLetters[c] != 0:
		return append(dst, '\\', escapeLetters[c])
	}
	return hex.AppendEncode(append(dst, `\u00`...), []byte{c})
}

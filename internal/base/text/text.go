// Package text turns the bytes of a file into UTF-8, and guesses at no encoding.
package text

import (
	"bytes"
	"errors"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// The reasons why bytes are not text.
var (
	ErrNotUTF8 = errors.New("not UTF-8, perhaps Windows-1252 or damaged: save the file as UTF-8, as with iconv -f WINDOWS-1252 -t UTF-8")
	ErrZeros   = errors.New("zero bytes, perhaps UTF-16 without a byte-order mark: save the file as UTF-8, as with iconv -f UTF-16LE -t UTF-8 (or UTF-16BE), or remove them if they are strays")
)

// NewReader reads UTF-8, or UTF-16 with a byte-order mark. Bad bytes stay bad, so that [Check] can place them.
func NewReader(from io.Reader) io.Reader {
	return transform.NewReader(from, strict{unicode.BOMOverride(transform.Nop)})
}

// Decode is [NewReader] for a whole file.
func Decode(content []byte) string {
	decoded, _ := io.ReadAll(NewReader(bytes.NewReader(content))) // bad bytes are passed on, so it cannot fail
	return string(decoded)
}

// strict keeps the decoder from passing off half a UTF-16 character as U+FFFD.
type strict struct{ transform.Transformer }

func (s strict) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = s.Transformer.Transform(dst, src, atEOF)
	if !bytes.HasSuffix(src[:read], dst[:written]) {
		copy(dst, bytes.ReplaceAll(dst[:written], []byte("\ufffd"), []byte("\xff\xff\xff")))
	}
	return written, read, err
}

// Check returns the index of the first line or cell that is not text, and why.
func Check(parts ...string) (int, error) {
	for i, part := range parts {
		if strings.IndexByte(part, 0) >= 0 {
			return i, ErrZeros
		} else if !utf8.ValidString(part) {
			return i, ErrNotUTF8
		}
	}
	return 0, nil
}

package expr

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
)

// maxGrowth is how much longer a replacement may make one value.
const maxGrowth = 1 << 20

var (
	errNotText = errors.New("the bytes are not UTF-8 text")
	errGrowth  = fmt.Errorf("the text would grow by more than %d MiB", maxGrowth>>20)
)

var searches = map[string]func(text, part []byte) bool{
	"contains": bytes.Contains, "startsWith": bytes.HasPrefix, "endsWith": bytes.HasSuffix,
}

// search builds contains, startsWith, endsWith and matches.
func search(operator string, text, part *node) (*node, error) {
	if !both(text, part, texts|binaries) {
		return nil, fmt.Errorf("%s takes two strings, not %s and %s: convert with string()", operator, text, part)
	}
	if operator == "matches" {
		pattern, err := compilePattern(part)
		if err != nil {
			return nil, err
		}
		return rowwise(boolType, func(out *column, in []*column, row int) error {
			out.Ints = append(out.Ints, bit(pattern.Match(in[0].Bytes(row))))
			return nil
		}, text), nil
	}
	found := searches[operator]
	return mapped(boolType, func(in []*column, row int) (int64, error) {
		return bit(found(in[0].Bytes(row), in[1].Bytes(row))), nil
	}, text, part), nil
}

func compilePattern(n *node) (*regexp.Regexp, error) {
	if !n.isLiteral(texts) {
		return nil, errors.New(`a pattern must be a string literal, as in "^[A-Z]+$"`)
	}
	pattern, err := regexp.Compile(n.literalText())
	if err != nil {
		return nil, fmt.Errorf("the pattern is not in RE2 syntax: %w", err)
	}
	return pattern, nil
}

func regexExtract(args []*node) (*node, error) {
	pattern, err := compilePattern(args[1])
	if err != nil {
		return nil, err
	}
	groups := int64(pattern.NumSubexp())
	group := min(1, groups)
	if len(args) > 2 {
		group = args[2].value.Ints[0]
	}
	if group < 0 || group > groups {
		return nil, fmt.Errorf("the pattern has no group %d: use 0 to %d", group, groups)
	}
	return rowwise(stringType, func(out *column, in []*column, row int) error {
		text := in[0].Bytes(row)
		if at := pattern.FindSubmatchIndex(text); at != nil && at[2*group] >= 0 {
			out.AppendBytes(text[at[2*group]:at[2*group+1]])
		} else {
			out.AppendNull()
		}
		return nil
	}, args[0]), nil
}

func regexReplace(args []*node) (*node, error) {
	pattern, err := compilePattern(args[1])
	if err != nil {
		return nil, err
	}
	return replacing(func(to []byte, in []*column, row, limit int) []byte {
		text, end := in[0].Bytes(row), 0
		for _, match := range pattern.FindAllSubmatchIndex(text, -1) {
			to = append(to, text[end:match[0]]...)
			end = match[1]
			for rest := in[1].Bytes(row); len(rest) > 0 && len(to) <= limit; {
				var piece []byte
				piece, rest = cutTemplate(rest)
				to = pattern.Expand(to, piece, text, match)
			}
		}
		return append(to, text[end:]...)
	}, args[0], args[2]), nil
}

// cutTemplate cuts off a piece that names one group at most, so that it expands by no more than the text's length.
func cutTemplate(template []byte) (piece, rest []byte) {
	end := 1
	if bytes.HasPrefix(template, []byte("$$")) {
		end = 2
	}
	for end < len(template) && template[end] != '$' {
		end++
	}
	return template[:end], template[end:]
}

func concatenate(a, b *node) *node {
	return textual(func(to []byte, in []*column, row int) []byte {
		return append(append(to, in[0].Bytes(row)...), in[1].Bytes(row)...)
	}, a, b)
}

func bytesToString(n *node) *node {
	return rowwise(stringType, func(out *column, in []*column, row int) error {
		if !utf8.Valid(in[0].Bytes(row)) {
			return errNotText
		}
		out.AppendBytes(in[0].Bytes(row))
		return nil
	}, n)
}

// changeCase maps each character, and keeps bytes that are not UTF-8.
func changeCase(change func(rune) rune) func(*node) *node {
	var ascii [utf8.RuneSelf]byte
	for c := range ascii {
		ascii[c] = byte(change(rune(c)))
	}
	return func(n *node) *node {
		return textual(func(to []byte, in []*column, row int) []byte {
			for text := in[0].Bytes(row); len(text) > 0; {
				r, size := utf8.DecodeRune(text)
				switch {
				case r < utf8.RuneSelf:
					to = append(to, ascii[r])
				case size == 1:
					to = append(to, text[0])
				default:
					to = utf8.AppendRune(to, change(r))
				}
				text = text[size:]
			}
			return to
		}, n)
	}
}

// skip passes up to limit characters, and returns how many it passed and what is left.
func skip(text []byte, limit int64) (passed int64, rest []byte) {
	const notASCII = 0x8080808080808080
	for passed+8 <= limit && len(text) >= 8 && binary.LittleEndian.Uint64(text)&notASCII == 0 {
		passed, text = passed+8, text[8:]
	}
	for ; passed < limit && len(text) > 0; passed++ {
		_, size := utf8.DecodeRune(text)
		text = text[size:]
	}
	return passed, text
}

func characters(text []byte) int64 {
	count, _ := skip(text, math.MaxInt64)
	return count
}

func length(n *node) *node {
	isText := n.is(texts)
	return mapped(intType, func(in []*column, row int) (int64, error) {
		if isText {
			return characters(in[0].Bytes(row)), nil
		}
		return int64(in[0].Offsets[row+1] - in[0].Offsets[row]), nil
	}, n)
}

// position reads an index or a count, so that a huge uint64 stays huge.
func position(c *column, row int) int64 {
	if c.Type.Kind == columnar.Uint64 && c.Ints[row] < 0 {
		return math.MaxInt64
	}
	return c.Ints[row]
}

func substring(to []byte, in []*column, row int) []byte {
	text, start := in[0].Bytes(row), position(in[1], row)
	if start < 0 {
		start += characters(text)
	}
	_, text = skip(text, start)
	if len(in) > 2 {
		_, rest := skip(text, position(in[2], row))
		text = text[:len(text)-len(rest)]
	}
	return append(to, text...)
}

func trim(to []byte, in []*column, row int) []byte {
	if len(in) == 1 {
		return append(to, bytes.TrimSpace(in[0].Bytes(row))...)
	}
	unwanted := in[1].Bytes(row)
	return append(to, bytes.TrimFunc(in[0].Bytes(row), func(r rune) bool { return bytes.ContainsRune(unwanted, r) })...)
}

func replace(args []*node) (*node, error) {
	return replacing(func(to []byte, in []*column, row, limit int) []byte {
		text, old := in[0].Bytes(row), in[1].Bytes(row)
		for len(old) > 0 && len(to) <= limit {
			before, after, found := bytes.Cut(text, old)
			if !found {
				break
			}
			to, text = append(append(to, before...), in[2].Bytes(row)...), after
		}
		return append(to, text...)
	}, args...), nil
}

// replacing builds a node whose rows fail if they grow too much, since each nested replacement can multiply
// their length. The function appends one row's text, and may give up once to is longer than limit.
func replacing(appendText func(to []byte, in []*column, row, limit int) []byte, args ...*node) *node {
	return rowwise(stringType, func(out *column, in []*column, row int) error {
		limit := len(out.Data) + len(in[0].Bytes(row)) + maxGrowth
		data := appendText(out.Data, in, row, limit)
		if len(data) > limit {
			out.Data = data[:len(out.Data)] // The next such row then needs no new buffer.
			return errGrowth
		}
		return endText(out, data)
	}, args...)
}

func split(args []*node) (*node, error) {
	return rowwise(columnar.ListOf(stringType), func(out *column, in []*column, row int) error {
		parts := out.Children[0]
		for part := range bytes.SplitSeq(in[0].Bytes(row), in[1].Bytes(row)) {
			parts.AppendBytes(part)
		}
		out.Offsets = append(out.Offsets, int32(parts.Len()))
		return nil
	}, args...), nil
}

package scalar

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

var textFunctions = table{
	{"||(text, text) text", operator("+").safe()},
	{"||(bytea, bytea) bytea", pure2(func(a, b string) string { return a + b })},
	{"||(jsonb, jsonb) jsonb", refused("|| of jsonb is not supported: use jsonb_build_object, or ->> for text")},
	{"||(any, any) text", rewritten(joinAny)},
	{"concat(any...) text", rewritten(func(e *rel.Expr) (*rel.Expr, error) {
		return call("concat_ws", e.At, slices.Insert(e.Args, 0, rel.Text("")))
	})},
	{"concat_ws(text, any...) text", withNulls(stateless(joinWith)).safe().checked(printed)},

	{"length(text) integer", pipelined("len").safe()},
	{"length(bytea) integer", pipelined("len").safe()},
	{"char_length(text) integer", alias("length")},
	{"character_length(text) integer", alias("length")},
	{"octet_length(text) integer", pure1(func(s string) int64 { return int64(len(s)) })},
	{"octet_length(bytea) integer", alias("length")},
	{"lower(text) text", pipelined("lower").safe()},
	{"upper(text) text", pipelined("upper").safe()},
	{"initcap(text) text", pure1(initcap)},
	{"btrim(text) text", alias("btrim", rel.Text(" "))},
	{"ltrim(text) text", alias("ltrim", rel.Text(" "))},
	{"rtrim(text) text", alias("rtrim", rel.Text(" "))},
	{"btrim(text, text) text", pure2(strings.Trim)},
	{"ltrim(text, text) text", pure2(strings.TrimLeft)},
	{"rtrim(text, text) text", pure2(strings.TrimRight)},
	{"substring(text, text) text", try2(firstGroup).safe().checked(needs(regex.groups))},
	{"substring(text, text, text) text", refused("substring with SIMILAR is not supported: use substring(s FROM 'regular expression')")},
	{"substring(text, bigint) text", alias("substr")},
	{"substring(text, bigint, bigint) text", alias("substr")},
	{"substr(text, bigint) text", pure2(func(s string, from int64) string { return s[offsetOf(s, max(from, 1)-1):] })},
	{"substr(text, bigint, bigint) text", try3(substring)},
	{"left(text, bigint) text", pure2(func(s string, n int64) string { return s[:offsetOf(s, n)] })},
	{"right(text, bigint) text", pure2(right)},
	{"position(text, text) integer", pure2(position)},
	{"strpos(text, text) integer", alias("position")},
	{"starts_with(text, text) boolean", pipelined("hasPrefix").safe()},
	{"^@(text, text) boolean", alias("starts_with")},
	{"replace(text, text, text) text", pipelined("replace")},
	{"translate(text, text, text) text", try3(translate).safe()},
	{"split_part(text, text, bigint) text", try3(splitPart)},
	{"lpad(text, bigint) text", alias("lpad", rel.Text(" "))},
	{"rpad(text, bigint) text", alias("rpad", rel.Text(" "))},
	{"lpad(text, bigint, text) text", padder(func(s, padding string) string { return padding + s })},
	{"rpad(text, bigint, text) text", padder(func(s, padding string) string { return s + padding })},
	{"repeat(text, bigint) text", try2(repeat)},
	{"reverse(text) text", pure1(reverse)},
	{"ascii(text) integer", pure1(firstCode)},
	{"chr(bigint) text", try1(character)},
	{"md5(text) text", pure1(md5Of)},
	{"md5(bytea) text", pure1(md5Of)},
	{"sha256(bytea) bytea", pure1(func(s string) string { sum := sha256.Sum256(bytesOf(s)); return string(sum[:]) })},
	{"encode(bytea, text) text", pure2(func(s string, to encoding) string { return to.encode(bytesOf(s)) })},
	{"decode(text, text) bytea", try2(func(s string, from encoding) (string, error) { data, err := from.decode(s); return string(data), err })},
	{"convert_from(bytea, text) text", rewritten(fromUTF8)},
	{"text of utf8(bytea) text", pipelined("string")},
}

// mostGrowth bounds the text that one call adds to a value.
const mostGrowth = 1 << 20

var errGrowth = fmt.Errorf("the text would grow by more than %d MiB", mostGrowth>>20)

func asText(e *rel.Expr) (*rel.Expr, error) { return castTo(e, held[text]) }

// joinAny is || of anything but two texts.
func joinAny(e *rel.Expr) (_ *rel.Expr, err error) {
	switch a, b := e.Args[0], e.Args[1]; {
	case is(a, array) || is(b, array):
		return joinLists(e)
	case !is(a, text, unknown) && !is(b, text, unknown):
		return nil, fmt.Errorf("there is no operator %s || %s: cast one side to text", typeName(a.Type), typeName(b.Type))
	}
	if e.Args, err = each(e.Args, asText); err != nil {
		return nil, err
	}
	return e, nil
}

// printed converts arguments as concat does, which unlike a cast spells a boolean by its initial.
func printed(e *rel.Expr) (_ *rel.Expr, err error) {
	e.Args, err = each(e.Args, func(arg *rel.Expr) (*rel.Expr, error) {
		if is(arg, boolean) {
			return Call("left", arg.At, cast(arg, held[text]), rel.Int(1))
		}
		return asText(arg)
	})
	return e, err
}

func joinWith(out *column, in []*column, row int) error {
	if in[0].IsNull(row) {
		out.AppendNull()
		return nil
	}
	var separator []byte
	for _, part := range in[1:] {
		if !part.IsNull(row) {
			out.Data, separator = append(append(out.Data, separator...), part.Bytes(row)...), in[0].Bytes(row)
		}
	}
	out.AppendBytes(nil)
	return nil
}

func characters(s string) int64 { return int64(utf8.RuneCountInString(s)) }

// offsetOf is where the first n characters end, or the last -n start.
func offsetOf(s string, n int64) int {
	if n < 0 {
		n += characters(s)
	}
	for offset := range s {
		if n <= 0 {
			return offset
		}
		n--
	}
	return len(s)
}

func substring(s string, from, count int64) (string, error) {
	if count < 0 {
		return "", errors.New("the length is negative")
	}
	if from < 1 {
		from, count = 1, max(count+from, 1)-1
	}
	s = s[offsetOf(s, from-1):]
	return s[:offsetOf(s, count)], nil
}

func right(s string, n int64) string {
	if n == 0 || n == math.MinInt64 {
		return ""
	}
	return s[offsetOf(s, -n):]
}

func position(s, part string) int64 {
	before, _, found := strings.Cut(s, part)
	if !found {
		return 0
	}
	return characters(before) + 1
}

func initcap(s string) string {
	inWord := false
	return strings.Map(func(r rune) rune {
		change := unicode.ToUpper
		if inWord {
			change = unicode.ToLower
		}
		inWord = unicode.IsLetter(r) || unicode.IsDigit(r)
		return change(r)
	}, s)
}

func translate(s, from, to string) (string, error) {
	sought, given := []rune(from), []rune(to)
	return strings.Map(func(r rune) rune {
		switch i := slices.Index(sought, r); {
		case i < 0:
			return r
		case i < len(given):
			return given[i]
		}
		return -1
	}, s), nil
}

// split gives no parts for no text, and one for no separator.
func split(s, separator string) []string {
	switch {
	case s == "":
		return nil
	case separator == "":
		return []string{s}
	}
	return strings.Split(s, separator)
}

func splitPart(s, separator string, n int64) (string, error) {
	if n == 0 {
		return "", errors.New("parts count from 1, or back from -1")
	}
	if separator == "" && (n == 1 || n == -1) {
		return s, nil
	}
	if n < 0 {
		n += int64(strings.Count(s, separator)) + 2
	}
	for found := separator != ""; found && n > 0; n-- {
		var part string
		if part, s, found = strings.Cut(s, separator); n == 1 {
			return part, nil
		}
	}
	return "", nil
}

func padder(join func(s, padding string) string) body {
	return try3(func(s string, length int64, fill string) (string, error) {
		length = max(length, 0)
		missing := length - characters(s)
		if missing <= 0 || fill == "" {
			return s[:offsetOf(s, length)], nil
		}
		padding, err := repeat(fill, (missing-1)/characters(fill)+1)
		return join(s, padding[:offsetOf(padding, missing)]), err
	})
}

func repeat(s string, count int64) (string, error) {
	switch {
	case s == "" || count <= 0:
		return "", nil
	case count-1 > mostGrowth/int64(len(s)):
		return "", errGrowth
	}
	return strings.Repeat(s, int(count)), nil
}

func reverse(s string) string {
	runes := []rune(s)
	slices.Reverse(runes)
	return string(runes)
}

func firstCode(s string) int64 {
	for _, r := range s {
		return int64(r)
	}
	return 0
}

func character(code int64) (string, error) {
	if code <= 0 || code > unicode.MaxRune || !utf8.ValidRune(rune(code)) {
		return "", fmt.Errorf("no character has the code %d", code)
	}
	return string(rune(code)), nil
}

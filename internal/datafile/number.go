package datafile

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
)

// The two ways to write a number. Each captures sign, whole part, fraction and exponent.
var (
	withPoint = regexp.MustCompile(`^([+-]?)(\d*|[1-9]\d{0,2}(?:[, '\x{a0}\x{202f}]\d{3})+)(?:\.(\d*))?([eE][+-]?\d+)?$`)
	withComma = regexp.MustCompile(`^([+-]?)(\d*|[1-9]\d{0,2}(?:[. '\x{a0}\x{202f}]\d{3})+)(?:,(\d+))?([eE][+-]?\d+)?$`)
)

// numberStyle is what a file has shown of its decimal mark. It settles cells
// such as 1,234 and 1.234, which are numbers under either mark.
type numberStyle struct {
	// semicolons as delimiters hint at a decimal comma, but do not prove it.
	semicolons bool
	// points and commas are set once a cell can be read only with that mark.
	points, commas bool
	// assumed is the first cell that was read with a decimal point for want of evidence.
	assumed string
}

func (s *numberStyle) observe(cell string) {
	if !strings.ContainsAny(cell, ".,") || s.points && isPlain(cell) {
		return
	}
	point, comma := respell(withPoint, cell) != "", respell(withComma, cell) != ""
	s.points = s.points || point && !comma
	s.commas = s.commas || comma && !point
}

// literal returns a cell as a JSON number, or "" to leave it to the decoder to
// reject. It fails where the decoder would accept a reading that may be wrong.
func (s *numberStyle) literal(cell string) (string, error) {
	onlyPoints, onlyCommas := s.points && !s.commas, s.commas && !s.points
	if onlyCommas && s.assumed != "" {
		return "", fmt.Errorf("this row has a decimal comma, but %q in an earlier row was read with a decimal point: save the file without thousands separators", s.assumed)
	}
	if isPlain(cell) && (onlyPoints || !strings.Contains(cell, ".")) {
		return cell, nil
	}
	point, comma := respell(withPoint, cell), respell(withComma, cell)
	switch {
	case point == "" || comma == "" || point == comma || onlyPoints:
		return cmp.Or(point, comma), nil
	case strings.Contains(cell, ",") && !onlyCommas:
		return "", nil
	case strings.Contains(cell, ",") || onlyCommas && s.semicolons:
		return comma, nil
	case onlyCommas || s.semicolons:
		return "", fmt.Errorf("%q could mean %s or %s: save the file with commas between cells, decimal points and no thousands separators", cell, point, comma)
	case !s.points:
		s.assumed = cmp.Or(s.assumed, cell)
	}
	return point, nil
}

// isPlain spares the usual cell, already a JSON number, the regular expressions.
func isPlain(cell string) bool {
	whole, fraction, pointed := strings.Cut(strings.TrimPrefix(cell, "-"), ".")
	return isDigits(whole) && (whole == "0" || whole[0] != '0') && (!pointed || isDigits(fraction))
}

func isDigits(text string) bool { return text != "" && strings.IndexFunc(text, notDigit) < 0 }

func notDigit(c rune) bool { return c < '0' || c > '9' }

// respell returns the JSON number that cell is in one style, or "".
func respell(style *regexp.Regexp, cell string) string {
	parts := style.FindStringSubmatch(cell)
	if parts == nil || parts[2]+parts[3] == "" {
		return ""
	}
	whole := strings.Join(strings.FieldsFunc(parts[2], notDigit), "")
	number := strings.TrimPrefix(parts[1], "+") + cmp.Or(strings.TrimLeft(whole, "0"), "0")
	if parts[3] != "" {
		number += "." + parts[3]
	}
	return number + parts[4]
}

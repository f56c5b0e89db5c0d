package datafile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/width"

	"github.com/varve-stream/varve/columnar"
)

// The two ways to write a number. Each captures sign, whole part, fraction and exponent.
var (
	withPoint = regexp.MustCompile(`^([+-]?)(\d*|[1-9]\d{0,2}(?:[, '’\x{a0}\x{2009}\x{202f}]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})(?:\.(\d*))?([eE][+-]?\d+)?$`)
	withComma = regexp.MustCompile(`^([+-]?)(\d*|[1-9]\d{0,2}(?:[. '’\x{2009}\x{a0}\x{202f}]\d{3})+)(?:,(\d+))?([eE][+-]?\d+)?$`)
)

var plainMinus = strings.NewReplacer("\u2212", "-", "\u2013", "-")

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
func (s *numberStyle) literal(cell string, whole bool) (string, error) {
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
	case strings.Contains(cell, ",") && whole && !s.commas && !s.semicolons:
		s.assumed = cmp.Or(s.assumed, cell) // Nobody writes a count with three decimals.
		return point, nil
	case onlyCommas && (strings.Contains(cell, ",") || s.semicolons):
		return comma, nil
	case onlyCommas || s.semicolons || strings.Contains(cell, ","):
		return "", unsettled{fmt.Errorf("%q could mean %s or %s: save the file with commas between cells, decimal points and no thousands separators", cell, point, comma)}
	case !s.points:
		s.assumed = cmp.Or(s.assumed, cell)
	}
	return point, nil
}

// number returns a cell of a numeric column as [numberStyle.literal] does.
func (c *column) number(cell string, style *numberStyle) (string, error) {
	bare, currency := undress(cell)
	kind := c.declared.Kind
	literal, err := style.literal(bare, kind != columnar.Float64 && kind != columnar.Decimal)
	if literal == "" {
		return "", err
	}
	c.currency = cmp.Or(c.currency, currency)
	if currency != "" && currency != c.currency {
		return "", fmt.Errorf("%q is in %s, but an earlier row is in %s: give the currency a column of its own", cell, currency, c.currency)
	}
	if kind != columnar.Float64 && isRounded(literal) {
		return "", fmt.Errorf("%q has lost its last digits, as long numbers do in a spreadsheet: export the column as text, or declare float64", cell)
	}
	return literal, nil
}

// isRounded reports whether a number is as spreadsheets show those of 12 digits or more, such as 1.23457E+11.
func isRounded(literal string) bool {
	at := strings.IndexAny(literal, "eE")
	if at < 0 {
		return false
	}
	exponent, _ := strconv.Atoi(literal[at+1:])
	_, fraction, pointed := strings.Cut(literal[:at], ".")
	return exponent >= 11 && len(fraction) < exponent && (pointed || literal[at] == 'E')
}

// undress takes off a number's currency sign, and respells its minus and its digits.
// What it makes of other text is no number either.
func undress(cell string) (bare, currency string) {
	if isPlain(cell) {
		return cell, ""
	}
	bare, sign := plainMinus.Replace(width.Fold.String(cell)), ""
	for range 2 { // The sign may stand inside or outside the currency.
		switch bare = strings.TrimSpace(bare); {
		case strings.HasPrefix(bare, "(") && strings.HasSuffix(bare, ")"):
			bare, sign = bare[1:len(bare)-1], sign+"-"
		case strings.HasPrefix(bare, "-"):
			bare, sign = bare[1:], sign+"-"
		case strings.HasSuffix(bare, "-"):
			bare, sign = bare[:len(bare)-1], sign+"-"
		}
		if rest := strings.TrimLeftFunc(bare, isCurrency); currency == "" && rest != bare {
			bare, currency = rest, bare[:len(bare)-len(rest)]
		} else if rest := strings.TrimRightFunc(bare, isCurrency); currency == "" {
			bare, currency = rest, bare[len(rest):]
		}
	}
	return sign + strings.TrimSpace(bare), currency
}

func isCurrency(c rune) bool { return unicode.Is(unicode.Sc, c) }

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

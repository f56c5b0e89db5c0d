package datafile

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/files/textfile"
)

const noValues = "no values in the sample: confirm the type"

func every(texts []string, holds func(string) bool) bool {
	return !slices.ContainsFunc(texts, func(text string) bool { return !holds(text) })
}

// cellJudge finds the types of CSV columns, by the rules with which they will be read.
type cellJudge struct {
	cells   map[string][]string
	numeric map[string]bool
	numbers numberStyle
	dates   dateOrder
}

func newCellJudge(members map[string][][]byte, semicolons bool) *cellJudge {
	j := &cellJudge{cells: map[string][]string{}, numeric: map[string]bool{}, numbers: numberStyle{semicolons: semicolons}}
	for name, values := range members {
		var cells []string
		for _, value := range values {
			if cell := strings.TrimSpace(textfile.Unquote(value)); !textfile.IsNull(cell) {
				cells = append(cells, cell)
			}
		}
		j.cells[name], j.numeric[name] = cells, every(cells, looksNumeric)
		timed := !j.numeric[name] && every(cells, looksTimed)
		for _, cell := range cells {
			if j.numeric[name] {
				bare, _ := undress(cell)
				j.numbers.observe(bare)
			} else if timed {
				j.dates.observe(cell)
			}
		}
	}
	return j
}

// looksNumeric refuses what a number would spoil: the zeros of 007, and the plus of a phone number.
func looksNumeric(cell string) bool {
	if isPlain(cell) || cell == "NaN" {
		return true
	}
	bare, _ := undress(cell)
	code := len(bare) > 1 && bare[0] == '0' && !notDigit(rune(bare[1])) || len(bare) > 7 && bare[0] == '+' && !strings.ContainsAny(bare, ".,")
	return !code && (respell(withPoint, bare) != "" || respell(withComma, bare) != "") &&
		(!strings.ContainsAny(bare, "eE") || strings.ContainsAny(bare, ".,+-") || len(bare) <= len("1e9"))
}

func looksTimed(cell string) bool {
	if isISO(cell) {
		return true
	}
	d, ok := parseSpelt(cell)
	return ok && (!d.dotted || strings.Contains(d.dayFirst, "2006")) // 1.2.10 may be a version.
}

func (j *cellJudge) infer(name string, rows int) (columnar.Type, string) {
	cells := j.cells[name]
	switch {
	case len(cells) == 0:
		return textType, noValues
	case every(cells, func(cell string) bool { return strings.EqualFold(cell, "true") || strings.EqualFold(cell, "false") }):
		return columnar.Type{Kind: columnar.Bool}, ""
	case !j.numeric[name]:
		return inferTimes(cells, &j.dates)
	}
	style, c, literals := j.numbers, column{declared: columnar.Type{Kind: columnar.Float64}}, make([]string, len(cells))
	for i, cell := range cells {
		literal, err := c.number(cell, &style)
		if err != nil {
			return textType, err.Error()
		}
		literals[i] = cmp.Or(literal, cell)
	}
	return inferNumbers(literals, len(cells) < rows)
}

// inferNumbers takes 17850.0 to be whole in a column with gaps, which data frames write that way.
func inferNumbers(literals []string, gaps bool) (columnar.Type, string) {
	digits, scale, low, high := 0, 0, math.Inf(1), math.Inf(-1)
	for _, literal := range literals {
		value, err := scalar.ParseFloat([]byte(literal))
		if err != nil {
			return textType, fmt.Sprintf("%.40s fits no type of number", literal)
		} else if isRounded(literal) {
			return columnar.Type{Kind: columnar.Float64}, "if " + literal + " is an id, a spreadsheet has dropped its last digits"
		}
		if gaps {
			literal = strings.TrimSuffix(literal, ".0")
		}
		whole, fraction, _ := strings.Cut(strings.TrimPrefix(literal, "-"), ".")
		digits, scale, low, high = max(digits, len(whole)), max(scale, len(fraction)), min(low, value), max(high, value)
		if !isPlain(literal) {
			scale = math.MaxInt
		}
	}
	switch {
	case scale > 4 || scale > 0 && digits > 12:
		return columnar.Type{Kind: columnar.Float64}, ""
	case scale > 0: // Two more digits, for the rare finer value beyond the sample.
		return columnar.Type{Kind: columnar.Decimal, Precision: 18, Scale: max(scale, 2) + 2}, ""
	case !every(literals, func(literal string) bool { _, err := scalar.ParseInt([]byte(literal)); return err == nil }):
		return textType, "whole numbers too long for int64"
	}
	const year2000, year2040 = 946_684_800, 2_208_988_800
	for i, unit := range []string{"s", "ms", "us", "ns"} {
		if perSecond := math.Pow(1000, float64(i)); low >= year2000*perSecond && high < year2040*perSecond {
			return columnar.Type{Kind: columnar.Int64}, fmt.Sprintf("if this is a time in %s since 1970, declare timestamp(%[1]s)", unit)
		}
	}
	return columnar.Type{Kind: columnar.Int64}, ""
}

// inferTimes gets a CSV file's date order, or nil for JSON, which is not respelt and so needs a layout.
func inferTimes(texts []string, order *dateOrder) (columnar.Type, string) {
	if !every(texts, looksTimed) {
		return textType, ""
	}
	t, respelt := columnar.Type{Kind: columnar.Date}, order != nil
	if slices.ContainsFunc(texts, func(text string) bool {
		return strings.ContainsAny(text, ":") || strings.HasSuffix(strings.ToLower(text), "m")
	}) {
		t.Kind = columnar.Timestamp
	}
	if !respelt {
		order = new(dateOrder)
		for _, text := range texts {
			order.observe(text)
		}
		if d, _ := parseSpelt(cmp.Or(order.dayFirst, order.monthFirst, texts[0])); d.swappable {
			t.Layout = d.dayFirst
			if order.monthFirst != "" {
				t.Layout = d.monthFirst
			}
			t.Layout = strings.NewReplacer("01", "1", "02", "2").Replace(t.Layout)
		}
	}
	for _, text := range texts {
		iso, err := order.iso(text, t.Kind)
		if err != nil {
			d, _ := parseSpelt(text)
			return textType, "declare " + d.choices(t.Kind)
		}
		if t.Layout != "" {
			_, err = scalar.ParseTimestampLayout([]byte(text), t.Layout)
		}
		if err != nil || !isISO(iso) || !respelt && t.Layout == "" && iso != text {
			return textType, fmt.Sprintf("%.40q keeps this from being a %s", text, columnar.Type{Kind: t.Kind})
		}
	}
	return t, ""
}

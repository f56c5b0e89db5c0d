package datafile

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

var (
	// datePattern captures three parts, the first two separators, and what follows.
	datePattern = regexp.MustCompile(`^(?i)(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?` +
		`(\d{4}|\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(\. ?|[-/ ])(\d{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?(\.?, ?|\. ?|[-/ ])(\d{4}|\d{1,2})((?:[ ,T].*)?)$`)
	// clockPattern captures lead-in, hour, minutes, seconds, half of the day, and zone.
	clockPattern  = regexp.MustCompile(`^(?i)(,? +(?:at )?|T)(\d{1,2})(:\d\d)?(:\d\d(?:[.,]\d+)?)?( ?[ap]\.?m\.?)?( ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?))?$`)
	serialPattern = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)
	plainSpaces   = strings.NewReplacer("\u00a0", " ", "\u202f", " ")
)

// speltDate is a date that does not start as ISO 8601 does, or has a 12-hour clock.
type speltDate struct {
	year, month, day int
	// swappable dates are read day first here, but may be month first.
	swappable, dotted bool
	// clock is what follows the day in ISO 8601.
	clock string
	// dayFirst and monthFirst are the layouts of a swappable date.
	dayFirst, monthFirst string
}

func isISO(cell string) bool {
	_, err := scalar.ParseTimestamp([]byte(cell))
	return err == nil
}

func parseSpelt(cell string) (d speltDate, ok bool) {
	parts := datePattern.FindStringSubmatch(plainSpaces.Replace(cell))
	if parts == nil {
		return d, false
	}
	first, separator, second, year := parts[1], parts[2], parts[3], parts[5]
	day, month := first, second
	switch {
	case len(first) == 4 && isDigits(first):
		year, day = first, year
	case !isDigits(first):
		day, month = second, first
	case isDigits(second):
		// 21-04-03 is as likely to start with its year.
		if separator != parts[4] || separator == " " || separator == "-" && len(year) == 2 {
			return d, false
		}
		d.swappable, d.dotted = true, separator[0] == '.'
	}
	// What is not a number stays 0, which is no day.
	d.year, _ = strconv.Atoi(year)
	d.day, _ = strconv.Atoi(day)
	d.month = monthNumber(month)
	yearLayout := "2006"
	if len(year) == 2 { // The century is that of POSIX and Go.
		d.year, yearLayout = 1969+(d.year+31)%100, "06"
	}
	var clockLayout string
	d.clock, clockLayout, ok = parseClock(parts[6])
	if d.swappable {
		dayLayout, monthLayout := "2", "1"
		if first[0] == '0' || second[0] == '0' {
			dayLayout, monthLayout = "02", "01"
		}
		d.dayFirst = dayLayout + separator + monthLayout + separator + yearLayout + clockLayout
		d.monthFirst = monthLayout + separator + dayLayout + separator + yearLayout + clockLayout
	}
	return d, ok && len(year) > 1 && d.day > 0 && d.month > 0 && min(d.day, d.month) <= 12 && max(d.day, d.month) <= 31
}

func monthNumber(text string) int {
	for month := time.January; month <= time.December && len(text) >= 3; month++ {
		if name := month.String(); len(text) <= len(name) && strings.EqualFold(text, name[:len(text)]) {
			return int(month)
		}
	}
	number, _ := strconv.Atoi(text)
	return number
}

func parseClock(text string) (clock, layout string, ok bool) {
	parts := clockPattern.FindStringSubmatch(text)
	if parts == nil {
		return "", "", text == ""
	}
	hour, _ := strconv.Atoi(parts[2])
	minutes, seconds, half, zone := parts[3], parts[4], parts[5], strings.ToUpper(strings.TrimSpace(parts[6]))
	layout = "15" + ":04"[:len(minutes)] + ":05"[:min(len(seconds), 3)]
	if half != "" {
		if hour > 12 {
			return "", "", false
		}
		hour %= 12
		if strings.ContainsAny(half, "pP") {
			hour += 12
		}
		layout = "3" + layout[2:] + strings.NewReplacer("A", "P", "a", "p").Replace(half)
	}
	clock = fmt.Sprintf("T%02d%s%s%s", hour, cmp.Or(minutes, ":00"), cmp.Or(seconds, ":00"), strings.Replace(zone, "GMT", "Z", 1))
	return clock, parts[1] + layout, minutes+half != ""
}

// choices spells the two declarations that settle a swappable date.
func (d speltDate) choices(kind columnar.Kind) string {
	return fmt.Sprintf("%s if the day comes first, or %s if the month does",
		columnar.Type{Kind: kind, Layout: d.dayFirst}, columnar.Type{Kind: kind, Layout: d.monthFirst})
}

// dateOrder holds a file's first cells that can be read only day first, and only month first.
type dateOrder struct{ dayFirst, monthFirst string }

func (o *dateOrder) observe(cell string) {
	if isISO(cell) {
		return
	}
	switch d, ok := parseSpelt(cell); {
	case !ok || !d.swappable || d.dotted:
	case d.day > 12 && o.dayFirst == "":
		o.dayFirst = strings.Clone(cell)
	case d.month > 12 && o.monthFirst == "":
		o.monthFirst = strings.Clone(cell)
	}
}

// iso returns a cell in ISO 8601, or as it is for the decoder to judge.
func (o *dateOrder) iso(cell string, kind columnar.Kind) (string, error) {
	if isISO(cell) {
		return cell, nil
	}
	d, ok := parseSpelt(cell)
	switch {
	case !ok && serialPattern.MatchString(cell):
		return "", fmt.Errorf("%q looks like a spreadsheet's serial number, whose first day differs between programs: format the column as dates and save the file again", cell)
	case !ok:
		return cell, nil
	case !d.swappable || d.day == d.month || d.dotted && d.month <= 12:
	case d.dotted:
		return "", fmt.Errorf("%q has its month first, but dates with points are read day first: declare %s", cell, d.choices(kind))
	case o.dayFirst != "" && o.monthFirst != "":
		return "", fmt.Errorf("%q cannot be read, since %q has its day first and %q its month: correct the file, or declare %s", cell, o.dayFirst, o.monthFirst, d.choices(kind))
	case o.monthFirst != "":
		d.day, d.month = d.month, d.day
	case o.dayFirst == "":
		return "", unsettled{fmt.Errorf("%q is ambiguous, and no other date settles it: declare %s", cell, d.choices(kind))}
	}
	return fmt.Sprintf("%04d-%02d-%02d%s", d.year, d.month, d.day, d.clock), nil
}

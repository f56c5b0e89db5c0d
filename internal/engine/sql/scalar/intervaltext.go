package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// spell appends PostgreSQL's default style, as in "1 year -2 days +03:00:00".
func (s span) spell(to []byte) []byte {
	var words []string
	plus := "" // A part after a negative one shows its sign.
	for _, part := range []struct {
		count int64
		unit  string
	}{{s.months / 12, "year"}, {s.months % 12, "mon"}, {s.days, "day"}} {
		if part.count != 1 {
			part.unit += "s"
		}
		if part.count > 0 {
			words, plus = append(words, fmt.Sprintf("%s%d %s", plus, part.count, part.unit)), ""
		} else if part.count < 0 {
			words, plus = append(words, fmt.Sprintf("%d %s", part.count, part.unit)), "+"
		}
	}
	if t := s.micros; t != 0 || words == nil {
		if t < 0 {
			t, plus = -t, "-"
		}
		fraction := strings.TrimSuffix(strings.TrimRight(fmt.Sprintf(".%06d", t%second), "0"), ".")
		words = append(words, fmt.Sprintf("%s%02d:%02d:%02d%s", plus, t/hour, t/minute%60, t/second%60, fraction))
	}
	return append(to, strings.Join(words, " ")...)
}

// unitNames has the spellings of each unit, by its first.
var unitNames = func() map[string]string {
	names := map[string]string{}
	for _, spellings := range []string{
		"microsecond microseconds us usec usecs", "millisecond milliseconds ms msec msecs", "second seconds s sec secs", "minute minutes m min mins",
		"hour hours h hr hrs", "day days d", "week weeks w", "month months mon mons", "quarter qtr", "year years y yr yrs",
		"decade decades", "century centuries", "millennium millennia",
	} {
		for _, name := range strings.Fields(spellings) {
			names[name] = strings.Fields(spellings)[0]
		}
	}
	return names
}()

var (
	spanOfUnit = map[string]span{
		"microsecond": {micros: 1}, "millisecond": {micros: 1000}, "second": {micros: second}, "minute": {micros: minute}, "hour": {micros: hour},
		"day": {days: 1}, "week": {days: 7}, "month": {months: 1}, "year": {months: 12}, "decade": {months: 120}, "century": {months: 1200}, "millennium": {months: 12000},
	}
	spanPart   = regexp.MustCompile(`^\s*([+-]?)(?:(\d+):([0-5]?\d)(?::([0-5]?\d(?:\.\d+)?))?(?:\s|$)|(\d+\.?\d*|\.\d+)\s*([a-z]+|$))`)
	isoSpan    = regexp.MustCompile(`^P(?:(-?[\d.]+)Y)?(?:(-?[\d.]+)M)?(?:(-?[\d.]+)W)?(?:(-?[\d.]+)D)?(?:T(?:(-?[\d.]+)H)?(?:(-?[\d.]+)M)?(?:(-?[\d.]+)S)?)?$`)
	isoUnits   = []string{"year", "month", "week", "day", "hour", "minute", "second"}
	errNotSpan = errors.New("write one such as '1 day 2 hours', '01:30:00' or 'P1DT2H'")
)

func parseSpan(s string) (total span, err error) {
	seen := map[string]bool{}
	add := func(sign, count, unit string) {
		part, partErr := spanOf(sign+cmp.Or(count, "0"), unit)
		if total, err = total.plus(part), cmp.Or(err, partErr); seen[unit] || !total.fits() {
			err = cmp.Or(err, errNotSpan)
		}
		seen[unit] = true
	}
	if counts := isoSpan.FindStringSubmatch(s); counts != nil && s != "P" {
		for i, unit := range isoUnits {
			add("", counts[i+1], unit)
		}
		return total, err
	}
	s, isAgo := strings.CutSuffix(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(s)), "@"), " ago")
	for err == nil && (s != "" || len(seen) == 0) {
		part := spanPart.FindStringSubmatch(s)
		if part == nil {
			return total, errNotSpan
		}
		if s = s[len(part[0]):]; part[2] != "" {
			add(part[1], part[2], "hour")
			add(part[1], part[3], "minute")
			add(part[1], part[4], "second")
		} else {
			add(part[1], part[5], unitNames[cmp.Or(part[6], "second")])
		}
	}
	if isAgo {
		total = total.negated()
	}
	return total, err
}

// spanOf reads a count of a unit, which may have a fraction.
func spanOf(count, unit string) (span, error) {
	one, known := spanOfUnit[unit]
	x, err := strconv.ParseFloat(count, 64)
	if !known || err != nil {
		return span{}, errNotSpan
	}
	_, digits, _ := strings.Cut(count, ".")
	fraction, _ := strconv.ParseFloat("0."+digits, 64) // Read alone, it keeps all its digits.
	whole, fraction := math.Round(x-math.Copysign(fraction, x)), math.Copysign(fraction, x)
	if math.Abs(whole) > min(1<<53, longestSpan/float64(one.length())) {
		return span{}, errOverflow
	}
	s := span{one.months * int64(whole), one.days * int64(whole), one.micros * int64(whole)}
	if one.months > 1 {
		return s.plus(span{months: int64(math.RoundToEven(fraction * float64(one.months)))}), nil
	}
	days, ofDay := math.Modf(fraction * float64(one.months*daysPerMonth+one.days))
	micros, ofMicro := math.Modf(ofDay*microsPerDay + fraction*float64(one.micros))
	return s.plus(span{days: int64(days), micros: int64(micros + math.RoundToEven(ofMicro))}), nil
}

package scalar

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"time"

	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// span is an interval. Its parts are kept apart, as in PostgreSQL, because months differ in length.
type span struct{ months, days, micros int64 }

const (
	second = 1_000_000
	minute = 60 * second
	hour   = 60 * minute
	// An interval's length takes a month for 30 days of 24 hours.
	microsPerDay = 24 * hour
	daysPerMonth = 30
	// longestSpan, about 70,000 years, bounds each part, so that no sum or length overflows.
	longestSpan = 1 << 61
)

var intervalFunctions = []function{
	{"+(interval, interval) interval", try2(func(a, b span) (span, error) { return a.plus(b), nil })},
	{"-(interval, interval) interval", try2(func(a, b span) (span, error) { return a.plus(b.negated()), nil })},
	{"-(interval) interval", pure1(span.negated)},
	{"*(interval, float8) interval", try2(func(s span, by float64) (span, error) { return s.scaled(func(x float64) float64 { return x * by }) })},
	{"*(float8, interval) interval", swapped("*")},
	{"/(interval, float8) interval", try2(span.divided)},
	{"justify_hours(interval) interval", try1(func(s span) (span, error) { return inDays(s.months, s.days*microsPerDay+s.micros), nil })},
	{"interval key(interval) interval", try1(func(s span) (span, error) { return inDays(0, s.length()), nil })},
	{"interval months(interval) bigint", pure1(func(s span) int64 { return s.months })},
	{"interval days(interval) bigint", pure1(func(s span) int64 { return s.days })},
	{"interval micros(interval) bigint", pure1(func(s span) int64 { return s.micros })},
	{"interval of(bigint, bigint, bigint) interval", try3(func(months, days, micros int64) (span, error) { return span{months, days, micros}, nil })},
}

func inDays(months, micros int64) span {
	return span{months, micros / microsPerDay, micros % microsPerDay}
}

func (s span) length() int64 { return (s.months*daysPerMonth+s.days)*microsPerDay + s.micros }

func (s span) plus(t span) span {
	return span{s.months + t.months, s.days + t.days, s.micros + t.micros}
}

func (s span) negated() span { return span{-s.months, -s.days, -s.micros} }

func (s span) fits() bool {
	within := func(n, limit int64) bool { return -limit <= n && n <= limit }
	return within(s.months, longestSpan/microsPerDay/daysPerMonth) && within(s.days, longestSpan/microsPerDay) && within(s.micros, longestSpan)
}

// writeSpan puts the length first, so that intervals sort by their bytes. They are stored so.
func writeSpan(out *column, s span) error {
	if !s.fits() {
		return errOverflow
	}
	out.Data = binary.BigEndian.AppendUint64(appendSigned(out.Data, s.length()), uint64(s.months)<<32|uint64(uint32(s.days)))
	out.AppendBytes(nil)
	return nil
}

func spanAt(c *column, row int) span {
	data := c.Bytes(row)
	s := span{months: int64(int32(binary.BigEndian.Uint32(data[8:]))), days: int64(int32(binary.BigEndian.Uint32(data[12:])))}
	s.micros = int64(binary.BigEndian.Uint64(data)^1<<63) - s.length()
	return s
}

func (s span) divided(by float64) (span, error) {
	if by == 0 {
		return s, errZero
	}
	return s.scaled(func(x float64) float64 { return x / by })
}

// scaled carries the fractions of months into days, and those of days into the time.
func (s span) scaled(scale func(float64) float64) (span, error) {
	toMicros := func(x float64) float64 { return math.RoundToEven(x*second) / second }
	months, ofMonth := math.Modf(scale(float64(s.months)))
	days, ofDay := math.Modf(scale(float64(s.days)))
	moreDays, ofAnother := math.Modf(toMicros(ofMonth * daysPerMonth))
	seconds := toMicros((ofDay + ofAnother) * spelling.SecondsPerDay)
	carried := math.Trunc(seconds / spelling.SecondsPerDay)
	seconds -= carried * spelling.SecondsPerDay
	m, errMonths := wholeOf(months)
	d, errDays := wholeOf(days + moreDays + carried)
	t, errTime := wholeOf(math.RoundToEven(scale(float64(s.micros)) + float64(seconds*second)))
	return span{m, d, t}, cmp.Or(errMonths, errDays, errTime)
}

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
	whole, fraction := math.Modf(x)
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

// constantSpan reads a constant interval, or an unknown literal as one.
func constantSpan(e *rel.Expr) (span, bool) {
	spelt, isText := e.Value.(string)
	s, err := parseSpan(spelt)
	return s, isText && err == nil && is(e, interval, unknown)
}

// Duration reads a constant interval that has no months. A day is 24 hours. An unknown literal is read as an interval.
func Duration(e *rel.Expr) (d time.Duration, ok bool) {
	s, ok := constantSpan(e)
	d = time.Duration(s.length()) * time.Microsecond
	return d, ok && s.months == 0 && d.Microseconds() == s.length()
}

// Months reads a constant interval that is a number of months, other than none.
func Months(e *rel.Expr) (months int, ok bool) {
	s, ok := constantSpan(e)
	return int(s.months), ok && s.months != 0 && s == span{months: s.months}
}

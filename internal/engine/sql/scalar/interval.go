package scalar

import (
	"cmp"
	"encoding/binary"
	"math"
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

var intervalFunctions = table{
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

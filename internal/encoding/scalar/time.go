package scalar

import (
	"bytes"
	"errors"
	"math"
	"math/bits"
	"strings"
	"time"
)

// SecondsPerDay is the length of every day in UTC.
const SecondsPerDay = 24 * 60 * 60

const fractionDigits = 9

// ErrTimeRange says that no timestamp holds a time.
var ErrTimeRange = errors.New("outside the range of timestamps, the years 1 to 9999")

// ErrClockRange says that a time is outside those that order events and timers.
var ErrClockRange = errors.New("outside the range of event times, 1677-09-21 to 2262-04-11")

// The range of timestamps, in seconds. It has a day more at each end, which a zone's offset can reach.
const (
	firstSecond = -62135596800 - SecondsPerDay
	lastSecond  = 253402300799 + SecondsPerDay
)

var (
	errNotTime   = errors.New("not a time such as 2024-12-31T23:59:59Z: declare any other layout or unit in the type")
	errNotDate   = errors.New("not a date such as 2024-12-31: declare any other layout in the type")
	errNoSuchDay = errors.New("no such day")
	errLayout    = errors.New("not a time in the declared layout")
	errZoneName  = errors.New("a zone's abbreviation is ambiguous: give its offset")
	errTooFine   = errors.New("finer than a nanosecond")

	earliest, latest = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)
)

// ParseTimestamp reads a time that starts with its year.
// It is UTC unless it has a zone, and a bare date is midnight.
func ParseTimestamp(text []byte) (time.Time, error) {
	if t, ok := parseRFC3339(text); ok {
		return t, nil
	}
	return parseAnyTimestamp(text)
}

func parseAnyTimestamp(text []byte) (time.Time, error) {
	c := cursor{rest: bytes.TrimSpace(text)}
	days, exists := c.date()
	seconds, fraction, exact := c.clock()
	switch {
	case c.failed || len(c.rest) > 0:
		return time.Time{}, errNotTime
	case !exists:
		return time.Time{}, errNoSuchDay
	case !exact:
		return time.Time{}, errTooFine
	}
	return InRange(time.Unix(days*SecondsPerDay+seconds, fraction))
}

// ParseDate reads a date that starts with its year, as days since 1970. A time
// may follow only if it is that day's midnight in UTC, so that nothing is dropped.
func ParseDate(text []byte) (days int64, err error) {
	c := cursor{rest: bytes.TrimSpace(text)}
	days, exists := c.date()
	seconds, fraction, exact := c.clock()
	switch {
	case c.failed || len(c.rest) > 0 || seconds != 0 || fraction != 0 || !exact:
		return 0, errNotDate
	case !exists:
		return 0, errNoSuchDay
	}
	return days, nil
}

// ParseTimestampUnit reads a number of units since 1970. The unit is a power of
// ten of nanoseconds.
func ParseTimestampUnit(text []byte, unit time.Duration) (time.Time, error) {
	scale := 0
	for ; unit > 1; unit /= 10 {
		scale++
	}
	n, err := parseScaled(text, scale, errTooFine)
	switch {
	case errors.Is(err, errRange) || n.high >= 1<<8:
		return time.Time{}, ErrTimeRange
	case err != nil:
		return time.Time{}, err
	case n.high == 0 && n.low <= math.MaxInt64 && !n.negative:
		return time.Unix(0, int64(n.low)), nil
	}
	seconds, nanos := bits.Div64(n.high, n.low, uint64(time.Second))
	if n.negative {
		return InRange(time.Unix(-int64(seconds), -int64(nanos)))
	}
	return InRange(time.Unix(int64(seconds), int64(nanos)))
}

// ParseTimestampLayout reads a time in a layout of [time.Parse].
func ParseTimestampLayout(text []byte, layout string) (time.Time, error) {
	t, err := time.ParseInLocation(layout, borrow(bytes.TrimSpace(text)), time.UTC)
	if err != nil && bytes.Contains(text, []byte(":59:60")) { // Go knows no leap second.
		t, err = time.ParseInLocation(layout, strings.Replace(strings.TrimSpace(string(text)), ":59:60", ":59:59", 1), time.UTC)
		t = t.Truncate(time.Second).Add(time.Second)
	}
	if err != nil {
		return time.Time{}, errLayout
	}
	// Go takes a zone that it knows only by name, such as EST, to be UTC.
	if name, offset := t.Zone(); name != "" && name != "UTC" && name != "GMT" && (offset == 0 || name[0] == 'G') {
		return time.Time{}, errZoneName
	}
	return InRange(t)
}

// ParseDateLayout reads the calendar day of a text in a layout of [time.Parse].
func ParseDateLayout(text []byte, layout string) (days int64, err error) {
	t, err := time.ParseInLocation(layout, borrow(bytes.TrimSpace(text)), time.UTC)
	if err != nil {
		return 0, errLayout
	}
	year, month, day := t.Date()
	return time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Unix() / SecondsPerDay, nil
}

// InRange returns t, and ErrTimeRange if no timestamp holds it.
func InRange(t time.Time) (time.Time, error) {
	if seconds := t.Unix(); seconds < firstSecond || seconds > lastSecond {
		return time.Time{}, ErrTimeRange
	}
	return t, nil
}

// TimeOf returns the time that is a count of units since 1970. The unit divides a second, or is whole seconds.
func TimeOf(count int64, unit time.Duration) (time.Time, error) {
	if unit < time.Second {
		perSecond := int64(time.Second / unit)
		return InRange(time.Unix(count/perSecond, count%perSecond*int64(unit)))
	}
	if count < firstSecond || count > lastSecond {
		return time.Time{}, ErrTimeRange
	}
	return InRange(time.Unix(count*int64(unit/time.Second), 0))
}

// Nanos returns a time as event time and timers hold it.
func Nanos(t time.Time) (int64, error) {
	if t.Before(earliest) || t.After(latest) {
		return 0, ErrClockRange
	}
	return t.UnixNano(), nil
}

// Midnight returns the start of a date, in UTC.
func Midnight(days int64) time.Time { return time.Unix(days*SecondsPerDay, 0).UTC() }

// cursor reads the parts of a time. A failure sticks, so it is checked once.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) take(want byte) bool {
	if len(c.rest) == 0 || c.rest[0] != want {
		return false
	}
	c.rest = c.rest[1:]
	return true
}

func (c *cursor) expect(want byte) {
	if !c.take(want) {
		c.failed = true
	}
}

func (c *cursor) number(fewestDigits, mostDigits int, largest int64) (value int64) {
	digits := 0
	for ; digits < min(mostDigits, len(c.rest)) && c.rest[digits]-'0' <= 9; digits++ {
		value = value*10 + int64(c.rest[digits]-'0')
	}
	c.rest = c.rest[digits:]
	if digits < fewestDigits || value > largest {
		c.failed = true
	}
	return value
}

func (c *cursor) date() (days int64, exists bool) {
	year := int64(10000) // The end of 9999 in a western zone. Java writes it with a sign.
	if c.take('+') || bytes.HasPrefix(c.rest, []byte("10000")) {
		c.failed = c.number(5, 5, year) != year || c.failed
	} else {
		year = c.number(4, 4, 9999)
	}
	separator := byte('-')
	if !c.take(separator) {
		separator = '/'
		c.expect(separator)
	}
	month := c.number(1, 2, 99)
	c.expect(separator)
	day := c.number(1, 2, 99)
	t := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	exists = month >= 1 && month <= 12 && day >= 1 && (day <= 28 || t.Day() == int(day))
	return t.Unix() / SecondsPerDay, exists
}

// clock reads what may follow a date, as the time since that day began in UTC.
func (c *cursor) clock() (seconds, nanos int64, exact bool) {
	exact = true
	if !c.take('T') && !c.take(' ') && !c.take('t') {
		return 0, 0, exact
	}
	seconds = c.number(1, 2, 23) * 3600
	c.expect(':')
	seconds += c.number(2, 2, 59) * 60
	second := int64(0)
	if c.take(':') {
		second = c.number(2, 2, 60)
		if c.take('.') || c.take(',') {
			nanos, exact = c.fraction()
		}
	}
	seconds += second - c.zone()
	if second == 60 { // All of a leap second is the next one's start, which keeps times in order.
		nanos, c.failed = 0, c.failed || seconds%3600 != 0
	}
	return seconds, nanos, exact
}

func (c *cursor) fraction() (nanos int64, exact bool) {
	before := len(c.rest)
	nanos = c.number(1, fractionDigits, math.MaxInt64)
	for range fractionDigits - (before - len(c.rest)) {
		nanos *= 10
	}
	exact = true
	for ; len(c.rest) > 0 && c.rest[0]-'0' <= 9; c.rest = c.rest[1:] {
		exact = exact && c.rest[0] == '0'
	}
	return nanos, exact
}

// zone reads an optional zone, as seconds east of UTC.
func (c *cursor) zone() int64 {
	c.take(' ')
	if len(c.rest) == 0 || c.take('Z') || c.take('z') {
		return 0
	}
	if string(c.rest) == "UTC" {
		c.rest = nil
		return 0
	}
	sign := int64(-1)
	if !c.take('-') {
		sign = 1
		c.expect('+')
	}
	seconds := c.number(2, 2, 23) * 3600
	if c.take(':') || len(c.rest) > 0 {
		seconds += c.number(2, 2, 59) * 60
	}
	return sign * seconds
}

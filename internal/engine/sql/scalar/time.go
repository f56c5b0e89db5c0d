package scalar

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/varve-stream/varve/internal/base/suggest"
	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

func timeFunctions() table {
	functions := table{
		{"-(date, date) integer", pure2(func(a, b day) int64 { return int64(a - b) })},
		{"+(date, bigint) date", try2(func(d day, n int64) (day, error) { return d + day(n), nil })}, // A sum that wraps is out of range too.
		{"+(bigint, date) date", swapped("+")},
		{"-(date, bigint) date", try2(func(d day, n int64) (day, error) { return d - day(n), nil })},
		{"timezone(text, timestamptz) timestamp", try2(func(z zone, t time.Time) (time.Time, error) { return t.Add(z.offset(t)), nil })},
		{"timezone(text, timestamp) timestamptz", try2(zone.instant)},
		{"date_trunc(text, timestamptz, text) timestamptz", try3(truncateInZone).checked(checkZonedTruncation)},
		{"date(any) date", rewritten(func(e *rel.Expr) (*rel.Expr, error) { return castTo(e.Args[0], e.Type) })},
		{"make_date(bigint, bigint, bigint) date", try3(makeDate)},
		{"to_timestamp(float8) timestamptz", try1(fromEpoch)},
		{"to_char(timestamptz, text) text", try2(func(t time.Time, l layout) (string, error) { return l.format(t) }).safe()},
		{"to_timestamp(text, text) timestamptz", try2(func(s string, l inputLayout) (time.Time, error) { return l.read(s) })},
		{"to_date(text, text) date", try2(func(s string, l inputLayout) (day, error) { t, err := l.read(s); return dayOf(t), err })},
		{"extract(text, date) numeric", body{check: checkExtract, tree: extractTree, isSafe: true}},
		{"extract(text, interval) numeric", body{check: checkExtract, tree: extractTree, isSafe: true}},
		{"date_part(text, any) float8", rewritten(datePart)},
	}
	add := functions.add
	// Beside an interval a date is a timestamp. Elsewhere it is a timestamptz.
	add("-(T, T) interval", pure2(difference), instant, local)
	add("+(T, interval) T", mover(func(s span) span { return s }), local, instant)
	add("-(T, interval) T", mover(span.negated), local, instant)
	add("+(interval, T) T", swapped("+"), local, instant)
	add("age(T, T) interval", pure2(age), instant, local)
	add("age(T) interval", refused("age of one time depends on when it is computed: give both, as in age(later, earlier)"), instant)
	add("extract(text, T) numeric", body{check: checkExtract, tree: extractTree, isSafe: true}, instant, local)
	add("date_trunc(text, T) T", body{check: checkTruncation, tree: truncationTree, isSafe: true}, instant, local)
	add("date_bin(interval, T, T) T", try3(bin), instant, local)
	return functions
}

func dayOf(t time.Time) day {
	const shift = 1 << 32 // Division rounds down only what is not negative.
	return day((t.Unix()+shift*spelling.SecondsPerDay)/spelling.SecondsPerDay - shift)
}

func difference(a, b time.Time) span { return inDays(0, a.UnixMicro()-b.UnixMicro()) }

func daysIn(year int, month time.Month) int {
	return time.Date(year, month+1, 0, 0, 0, 0, 0, time.UTC).Day()
}

// moved adds the months first, and stays in the month that they reach.
func moved(t time.Time, by span) time.Time {
	if by.months != 0 {
		year, month, d := t.Date()
		t = t.AddDate(0, int(by.months), min(0, daysIn(year, month+time.Month(by.months))-d))
	}
	micros := by.days*microsPerDay + by.micros
	return time.Unix(t.Unix()+micros/second, int64(t.Nanosecond())+micros%second*1000).UTC()
}

func mover(way func(span) span) body {
	general := try2(func(t time.Time, by span) (time.Time, error) { return moved(t, way(by)), nil })
	return body{tree: func(e *rel.Expr, args []*expr.Tree) *expr.Tree {
		if d, isFixed := Duration(e.Args[1]); isFixed {
			return expr.Binary(e.Name, args[0], expr.Call("duration", expr.Literal(d.String())))
		}
		return general.tree(e, args)
	}}
}

// age subtracts each field, and borrows days from the month of the earlier time.
func age(a, b time.Time) span {
	if a.Before(b) {
		return age(b, a).negated()
	}
	clock := func(t time.Time) int64 { return t.Sub(t.Truncate(24 * time.Hour)).Microseconds() }
	s := span{int64(a.Year()-b.Year())*12 + int64(a.Month()-b.Month()), int64(a.Day() - b.Day()), clock(a) - clock(b)}
	if s.micros < 0 {
		s = s.plus(span{0, -1, microsPerDay})
	}
	if s.days < 0 {
		s = s.plus(span{-1, int64(daysIn(b.Year(), b.Month())), 0})
	}
	return s
}

func bin(stride span, t, origin time.Time) (time.Time, error) {
	if stride.months != 0 || stride.length() <= 0 {
		return t, errors.New("the stride must be above zero, and have no months")
	}
	size := stride.length()
	past := ((t.UnixMicro()-origin.UnixMicro())%size + size) % size
	return time.UnixMicro(t.UnixMicro() - past), nil
}

func makeDate(year, month, d int64) (day, error) {
	if year < 1 || year > 9999 || month < 1 || month > 12 || d < 1 || d > int64(daysIn(int(year), time.Month(month))) {
		return 0, fmt.Errorf("there is no date %d-%02d-%02d", year, month, d)
	}
	return dayOf(time.Date(int(year), time.Month(month), int(d), 0, 0, 0, 0, time.UTC)), nil
}

// fromEpoch rounds as PostgreSQL does, which counts from 2000.
func fromEpoch(seconds float64) (time.Time, error) {
	const year2000 = 946684800
	micros, err := wholeOf(math.RoundToEven((seconds - year2000) * second))
	return time.UnixMicro(micros).Add(year2000 * time.Second), err
}

// unitOf spells the first argument, which names a unit or a field, in one way.
func unitOf(e *rel.Expr) (string, error) {
	name, err := constantText(e.Args[0], "the unit of "+e.Name)
	name = strings.ToLower(name)
	name = cmp.Or(unitNames[name], name)
	e.Args[0] = Settle(Literal(name, e.Args[0].At))
	return name, err
}

// truncations has each unit as pipeline expressions spell it.
var truncations = map[string]string{
	"microsecond": "1us", "millisecond": "1ms", "second": "1s", "minute": "1m", "hour": "1h",
	"day": "day", "week": "week", "month": "month", "quarter": "quarter", "year": "year",
}

func checkTruncation(e *rel.Expr) (*rel.Expr, error) {
	unit, err := unitOf(e)
	if err == nil && truncations[unit] == "" {
		err = rel.Errorf(e.Args[0].At, "cannot truncate to %q: %s", unit, suggest.Among(unit, slices.Sorted(maps.Keys(truncations))))
	}
	return e, err
}

func truncationTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	return expr.Call("truncate", args[1], expr.Literal(truncations[e.Args[0].Value.(string)]))
}

// checkZonedTruncation goes by the wall clock for a day or more. A shorter unit keeps the time's own offset.
func checkZonedTruncation(e *rel.Expr) (*rel.Expr, error) {
	if _, err := checkTruncation(e); err != nil || spanOfUnit[e.Args[0].Value.(string)].micros > 0 {
		return e, err
	}
	unit, t, z := e.Args[0], e.Args[1], e.Args[2]
	return apply("timezone", e.Type, z, apply(e.Name, held[local], unit, apply("timezone", held[local], z, t))), nil
}

func truncateInZone(unit string, t time.Time, z zone) (time.Time, error) {
	wall := t.Add(z.offset(t))
	return t.Add(wall.Truncate(time.Duration(spanOfUnit[unit].micros) * time.Microsecond).Sub(wall)), nil
}

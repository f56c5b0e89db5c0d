package scalar

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/suggest"
	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
	"github.com/varve-stream/varve/internal/engine/expr"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// field is a part of a time or an interval. Its functions give the digits of a number with so many after the point.
type field struct {
	ofTime func(time.Time) int64
	// ofSpan is nil if an interval has no such part.
	ofSpan    func(span) int64
	scale     int
	isOfClock bool
}

func counting(part func(time.Time) int) func(time.Time) int64 {
	return func(t time.Time) int64 { return int64(part(t)) }
}

func ofYear(part func(year int64) int64, years int64) field {
	return field{ofTime: func(t time.Time) int64 { return part(int64(t.Year())) }, ofSpan: func(s span) int64 { return s.months / 12 / years }}
}

func seconds(scale int) field {
	return field{func(t time.Time) int64 { return int64(t.Second()*second + t.Nanosecond()/1000) }, func(s span) int64 { return s.micros % minute }, scale, true}
}

func isoYear(t time.Time) int { year, _ := t.ISOWeek(); return year }
func isoWeek(t time.Time) int { _, week := t.ISOWeek(); return week }
func isoDay(t time.Time) int  { return (int(t.Weekday())+6)%7 + 1 }
func quarter(t time.Time) int { return (int(t.Month()) + 2) / 3 }
func month(t time.Time) int   { return int(t.Month()) }

var fields = map[string]field{
	"microsecond": seconds(0), "millisecond": seconds(3), "second": seconds(6),
	"minute":     {counting(time.Time.Minute), func(s span) int64 { return s.micros / minute % 60 }, 0, true},
	"hour":       {counting(time.Time.Hour), func(s span) int64 { return s.micros / hour }, 0, true},
	"day":        {ofTime: counting(time.Time.Day), ofSpan: func(s span) int64 { return s.days }},
	"month":      {ofTime: counting(month), ofSpan: func(s span) int64 { return s.months % 12 }},
	"year":       ofYear(func(year int64) int64 { return year }, 1),
	"decade":     ofYear(func(year int64) int64 { return year / 10 }, 10),
	"century":    ofYear(func(year int64) int64 { return (year + 99) / 100 }, 100),
	"millennium": ofYear(func(year int64) int64 { return (year + 999) / 1000 }, 1000),
	"quarter":    {ofTime: counting(quarter)},
	"week":       {ofTime: counting(isoWeek)},
	"isoyear":    {ofTime: counting(isoYear)},
	"isodow":     {ofTime: counting(isoDay)},
	"dow":        {ofTime: func(t time.Time) int64 { return int64(t.Weekday()) }},
	"doy":        {ofTime: counting(time.Time.YearDay)},
	// A year has 365.25 days here, which is 5.25 more than its months.
	"epoch": {ofTime: time.Time.UnixMicro, ofSpan: func(s span) int64 { return s.length() + s.months/12*(5*microsPerDay+6*hour) }, scale: 6},
}

func checkExtract(e *rel.Expr) (*rel.Expr, error) {
	name, err := unitOf(e)
	f, known := fields[name]
	switch from := e.Args[1]; {
	case err != nil:
		return nil, err
	case !known:
		return nil, rel.Errorf(e.Args[0].At, "cannot extract %q: %s", name, suggest.Among(name, slices.Sorted(maps.Keys(fields))))
	case is(from, date) && f.isOfClock, is(from, interval) && f.ofSpan == nil:
		return nil, fmt.Errorf("cannot extract %s from %s: it has no such part", name, typeName(from.Type))
	case f.scale > 0 && !is(from, date):
		e.Type = decimal(19-f.scale, f.scale)
	}
	return e, nil
}

func extractTree(e *rel.Expr, args []*expr.Tree) *expr.Tree {
	name := e.Args[0].Value.(string)
	f, b := fields[name], body{}
	switch from := e.Args[1]; {
	case is(from, interval):
		b = pure1(f.ofSpan)
	case slices.Contains([]string{"year", "month", "day", "hour", "minute"}, name):
		b = pipelined(name)
	case !is(from, date):
		b = pure1(f.ofTime)
	case name == "epoch":
		b = pure1(func(d day) int64 { return int64(d) * spelling.SecondsPerDay })
	default:
		b = pure1(func(d day) int64 { return f.ofTime(spelling.Midnight(int64(d))) })
	}
	return b.tree(e, args[1:])
}

func datePart(e *rel.Expr) (*rel.Expr, error) {
	if is(e.Args[1], date) {
		e.Args[1] = cast(e.Args[1], held[local])
	}
	part, err := call("extract", e.At, e.Args)
	if err != nil {
		return nil, err
	}
	return cast(part, e.Type), nil
}

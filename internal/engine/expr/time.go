package expr

import (
	"errors"
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/calendar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// floorDivide rounds down, before 1970 too. The unit is positive.
func floorDivide(v, unit int64) int64 { return v/unit - bit(v%unit < 0) }

func mapInts(n *node, t columnar.Type, change func(int64) int64) *node {
	return mapped(t, func(in []*column, row int) (int64, error) { return change(in[0].Ints[row]), nil }, n)
}

func multiplied(n *node, t columnar.Type, unit int64) *node {
	return vector(t, multiplyInts, n, intConstant(intType, unit))
}

// timely builds a strict timestamp from a function of one row.
func timely(value func(in []*column, row int) (time.Time, error), args ...*node) *node {
	return rowwise(timestampType, func(out *column, in []*column, row int) error {
		t, err := value(in, row)
		if err == nil {
			t, err = scalar.InRange(t)
		}
		if err == nil {
			out.AppendTime(t)
		}
		return err
	}, args...)
}

// mapTimes builds a number or a date from each timestamp.
func mapTimes(n *node, t columnar.Type, change func(time.Time) int64) *node {
	return mapped(t, func(in []*column, row int) (int64, error) { return change(in[0].Time(row)), nil }, n)
}

func toTimestamp(n *node) *node {
	switch {
	case n.is(texts):
		return timely(func(in []*column, row int) (time.Time, error) { return scalar.ParseTimestamp(in[0].Bytes(row)) }, n)
	case n.is(dates):
		return timely(func(in []*column, row int) (time.Time, error) { return scalar.Midnight(in[0].Ints[row]), nil }, n)
	}
	return n
}

func dayOf(t time.Time) int64 { return floorDivide(t.Unix(), scalar.SecondsPerDay) }

func toDate(n *node) *node {
	switch {
	case n.is(texts):
		return parsed(n, dateType, scalar.ParseDate)
	case n.is(timestamps):
		return mapTimes(n, dateType, dayOf)
	}
	return n
}

// halfDays orders dates among timestamps, even dates that no timestamp can hold:
// each midnight is an even number, and the rest of its day the next odd one.
func halfDays(n *node) *node {
	if n.is(dates) {
		return multiplied(n, intType, 2)
	}
	return mapTimes(n, intType, func(t time.Time) int64 { return 2*dayOf(t) + bit(t.After(scalar.Midnight(dayOf(t)))) })
}

// zoned builds a function whose last argument, after so many others, may name a zone.
func zoned(others int, inUTC builder, inZone func(args []*node, zone *time.Location) (*node, error)) builder {
	return func(args []*node) (*node, error) {
		if len(args) == others {
			return inUTC(args)
		}
		zone, err := calendar.LoadZone(args[others].literalText())
		if err != nil {
			return nil, err
		}
		return inZone(args, zone)
	}
}

var errNoInstant = errors.New("only a timestamp can be seen in a time zone: remove the zone, or make the value one with timestamp(x)")

// onClocks builds a number or a date from what a zone's clocks show.
func onClocks(t columnar.Type, read func(time.Time) int64) func([]*node, *time.Location) (*node, error) {
	return func(args []*node, zone *time.Location) (*node, error) {
		if !args[0].is(timestamps) {
			return nil, errNoInstant
		}
		return mapTimes(args[0], t, func(at time.Time) int64 { return read(calendar.Wall(zone, at)) }), nil
	}
}

// startOfDate is when a date begins in a zone.
func startOfDate(args []*node, zone *time.Location) (*node, error) {
	if !args[0].is(dates) {
		return nil, errors.New("timestamp takes a zone only with a date, and gives the start of that day: remove the zone")
	}
	return timely(func(in []*column, row int) (time.Time, error) {
		return calendar.Instant(zone, scalar.Midnight(in[0].Ints[row])), nil
	}, args[0]), nil
}

func timePart(part func(time.Time) int) function {
	read := func(t time.Time) int64 { return int64(part(t)) }
	inUTC := func(n *node) *node {
		if n.is(dates) {
			return mapInts(n, intType, func(days int64) int64 { return read(scalar.Midnight(days)) })
		}
		return mapTimes(n, intType, func(t time.Time) int64 { return int64(part(t)) })
	}
	return function{"timestamp or date[, literal zone]", []param{aTime, optionalZone}, zoned(1, single(inUTC), onClocks(intType, read))}
}

func unixMillis(n *node) *node {
	if n.is(dates) {
		return multiplied(n, intType, scalar.SecondsPerDay*1000)
	}
	return mapTimes(n, intType, time.Time.UnixMilli)
}

func moved(times, by *node) *node {
	return timely(func(in []*column, row int) (time.Time, error) {
		return in[0].Time(row).Add(time.Duration(in[1].Ints[row])), nil
	}, toTimestamp(times), by)
}

func duration(args []*node) (*node, error) {
	d, err := time.ParseDuration(args[0].literalText())
	if err != nil {
		return nil, fmt.Errorf(`%q is not a duration: write one such as "90s", "5m" or "24h"`, args[0].literalText())
	}
	return intConstant(durationType, int64(d)), nil
}

// calendarUnits give the day's number within each unit, from 1.
var calendarUnits = map[string]func(time.Time) int{
	"day": func(time.Time) int { return 1 }, "month": time.Time.Day, "year": time.Time.YearDay,
	"week": func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 },
	"quarter": func(t time.Time) int {
		return t.YearDay() - time.Date(t.Year(), t.Month()-(t.Month()-1)%3, 1, 0, 0, 0, 0, time.UTC).YearDay() + 1
	},
}

func truncationSize(unit string) (time.Duration, error) {
	d, err := time.ParseDuration(unit)
	if err != nil || d <= 0 {
		return 0, fmt.Errorf(`cannot truncate to %q: give a positive duration such as "1h", or "day", "week", "month", "quarter" or "year"`, unit)
	}
	return d, nil
}

// truncateInZone gives the start that a tumbling window would have.
func truncateInZone(args []*node, zone *time.Location) (_ *node, err error) {
	grid := calendar.Grid{Zone: zone}
	switch unit := args[1].literalText(); {
	case !args[0].is(timestamps):
		err = errNoInstant
	case unit == "day":
		grid.Size = 24 * time.Hour
	case calendarUnits[unit] != nil:
		grid.Unit = calendar.Unit(unit)
	default:
		grid.Size, err = truncationSize(unit)
	}
	if err != nil {
		return nil, err
	}
	var start, end time.Time // neighbouring rows mostly share them
	return timely(func(in []*column, row int) (time.Time, error) {
		if t := in[0].Time(row); t.Before(start) || !t.Before(end) {
			start, end = grid.Around(t)
		}
		return start, nil
	}, args[0]), nil
}

func truncate(args []*node) (*node, error) {
	n, unit := args[0], args[1].literalText()
	if dayWithin, ok := calendarUnits[unit]; ok {
		first := mapInts(toDate(n), dateType, func(days int64) int64 { return days + 1 - int64(dayWithin(scalar.Midnight(days))) })
		if n.is(dates) {
			return first, nil
		}
		return toTimestamp(first), nil
	}
	d, err := truncationSize(unit)
	if err != nil {
		return nil, err
	}
	// Go counts its multiples from the year 1, and ours start at 1970.
	phase := time.Unix(0, 0).Sub(time.Unix(0, 0).Truncate(d))
	return timely(func(in []*column, row int) (time.Time, error) {
		if nanos := in[0].Ints[row]; nanos >= 0 && !in[0].IsClamped(row) {
			return time.Unix(0, nanos-nanos%int64(d)), nil
		}
		return in[0].Time(row).Add(-phase).Truncate(d).Add(phase), nil
	}, toTimestamp(n)), nil
}

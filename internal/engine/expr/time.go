package expr

import (
	"fmt"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

const nanosPerDay = scalar.SecondsPerDay * int64(time.Second)

// floorDivide rounds down, before 1970 too. The unit is positive.
func floorDivide(v, unit int64) int64 { return v/unit - bit(v%unit < 0) }

func mapInts(n *node, t columnar.Type, change func(int64) int64) *node {
	return mapped(t, func(in []*column, row int) (int64, error) { return change(in[0].Ints[row]), nil }, n)
}

func divided(n *node, t columnar.Type, unit int64) *node {
	return mapInts(n, t, func(v int64) int64 { return floorDivide(v, unit) })
}

func multiplied(n *node, t columnar.Type, unit int64) *node {
	return vector(t, multiplyInts, n, intConstant(intType, unit))
}

func toTimestamp(n *node) *node {
	switch {
	case n.is(texts):
		return parsed(n, timestampType, scalar.ParseTimestamp)
	case n.is(dates):
		return multiplied(n, timestampType, nanosPerDay)
	}
	return n
}

func toDate(n *node) *node {
	switch {
	case n.is(texts):
		return parsed(n, dateType, scalar.ParseDate)
	case n.is(timestamps):
		return divided(n, dateType, nanosPerDay)
	}
	return n
}

// halfDays orders dates among timestamps, even dates that no timestamp can hold:
// each midnight is an even number, and the rest of its day the next odd one.
func halfDays(n *node) *node {
	if n.is(dates) {
		return multiplied(n, intType, 2)
	}
	return mapInts(n, intType, func(v int64) int64 { return 2*floorDivide(v, nanosPerDay) + bit(v%nanosPerDay != 0) })
}

func timePart(part func(time.Time) int) func(*node) *node {
	return func(n *node) *node {
		if n.is(dates) {
			return mapInts(n, intType, func(days int64) int64 { return int64(part(scalar.Midnight(days))) })
		}
		return mapInts(n, intType, func(nanos int64) int64 { return int64(part(time.Unix(0, nanos).UTC())) })
	}
}

func unixMillis(n *node) *node {
	if n.is(dates) {
		return multiplied(n, intType, scalar.SecondsPerDay*1000)
	}
	return divided(n, intType, int64(time.Millisecond))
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
}

func truncate(args []*node) (*node, error) {
	n, unit := args[0], args[1].literalText()
	if dayOf, ok := calendarUnits[unit]; ok {
		first := mapInts(toDate(n), dateType, func(days int64) int64 { return days + 1 - int64(dayOf(scalar.Midnight(days))) })
		if n.is(dates) {
			return first, nil
		}
		return toTimestamp(first), nil
	}
	d, err := time.ParseDuration(unit)
	if err != nil || d <= 0 {
		return nil, fmt.Errorf(`cannot truncate to %q: give a positive duration such as "1h", or "day", "month" or "year"`, unit)
	}
	return multiplied(divided(toTimestamp(n), intType, int64(d)), timestampType, int64(d)), nil
}

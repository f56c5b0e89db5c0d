package cell

import (
	"errors"
	"fmt"
	"math"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// Count returns a timestamp as a number of units since 1970, exactly. Any other type in Column.Ints counts as it is held.
func Count(c *columnar.Column, row int, unit time.Duration) (int64, error) {
	if c.Type.Kind != columnar.Timestamp {
		return c.Ints[row], nil
	}
	at := c.Time(row)
	seconds, nanos := at.Unix(), int64(at.Nanosecond())
	switch each := int64(unit / time.Second); {
	case each > 0 && nanos == 0 && seconds%each == 0:
		return seconds / each, nil
	case each > 0 || nanos%int64(unit) != 0:
		return 0, fmt.Errorf("the time is finer than the unit of %s: truncate it, or use a finer type", unit)
	case unit == time.Nanosecond && (at.Before(firstNano) || at.After(lastNano)):
		return 0, errNanosRange
	}
	return seconds*int64(time.Second/unit) + nanos/int64(unit), nil
}

var (
	firstNano, lastNano = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)
	errNanosRange       = errors.New("the time is out of range for nanoseconds, which reach from 1677 to 2262: use microseconds")
)

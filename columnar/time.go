package columnar

import (
	"math"
	"slices"
	"time"
)

// farTime is a time that 64 bits of nanoseconds cannot hold. Its zero is no such time.
type farTime struct{ seconds, nanos int64 }

var nearFirst, nearLast = time.Unix(0, math.MinInt64), time.Unix(0, math.MaxInt64)

// AppendTime adds a row to a Timestamp column.
func (c *Column) AppendTime(t time.Time) {
	const surelyNear = math.MaxInt64 / int64(time.Second)
	seconds := t.Unix()
	if -surelyNear < seconds && seconds < surelyNear || !t.Before(nearFirst) && !t.After(nearLast) {
		c.Ints = append(c.Ints, t.UnixNano())
		return
	}
	c.markFar(len(c.Ints), farTime{seconds, int64(t.Nanosecond())})
	c.Ints = append(c.Ints, math.MaxInt64^seconds>>63)
}

// Time returns a row of a Timestamp column, in UTC.
func (c *Column) Time(row int) time.Time {
	if c.IsClamped(row) {
		return time.Unix(c.far[row].seconds, c.far[row].nanos).UTC()
	}
	return time.Unix(0, c.Ints[row]).UTC()
}

// IsClamped reports whether a row is a time before 1677-09-21 or after 2262-04-11.
// Ints then has the least or greatest int64, and only [Column.Time] is exact.
func (c *Column) IsClamped(row int) bool { return row < len(c.far) && c.far[row].seconds != 0 }

// HasClamped reports whether any row, or any value nested in one, [Column.IsClamped].
func (c *Column) HasClamped() bool {
	return len(c.far) > 0 || slices.ContainsFunc(c.Children, (*Column).HasClamped)
}

func (c *Column) markFar(row int, t farTime) {
	c.far = append(append(c.far, make([]farTime, row-len(c.far))...), t)
}

// Package cell adds single values to columns, for every decoder. A value that
// its column cannot hold unchanged is an error. After an error the column may
// hold a wrong value, and must be truncated.
package cell

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

// MaxPerRecord bounds the values that one record's lists and maps add to columns. An
// empty item takes few bytes or none in a record, and a slot in every column below it.
const MaxPerRecord = 16 << 20

// ErrTooMany says that a record is past MaxPerRecord.
var ErrTooMany = fmt.Errorf("the record holds more than %d values: split it into several", MaxPerRecord)

// Width is the number of slots that one value of a type takes, without the items of its lists.
func Width(t columnar.Type) int {
	width := 1
	if t.Kind == columnar.Struct {
		for _, f := range t.Fields {
			width += Width(f.Type)
		}
	}
	return width
}

// EndRow counts the row that the first width columns of a batch were given, or after an error takes it back.
func EndRow(into *columnar.Batch, width int, err error) error {
	if err == nil {
		into.Rows++
		return nil
	}
	for _, c := range into.Columns[:width] {
		c.Truncate(into.Rows)
	}
	return err
}

// TakesNumber reports whether a type suits AppendInt, AppendUint, AppendFloat and AppendDecimal.
func TakesNumber(t columnar.Type) bool {
	switch t.Kind {
	case columnar.Bool, columnar.Int32, columnar.Int64, columnar.Uint64, columnar.Float64, columnar.Decimal, columnar.String:
		return true
	}
	return t.Unit != 0
}

// AppendInt adds a whole number.
func AppendInt(value int64, c *columnar.Column) error {
	switch kind := c.Type.Kind; {
	case kind == columnar.Int64, kind == columnar.Uint64 && value >= 0, kind == columnar.Int32 && value == int64(int32(value)):
		c.Ints = append(c.Ints, value)
		return nil
	case kind == columnar.Timestamp:
		return AppendTime(value, c.Type.Unit, c)
	}
	var room [24]byte
	return appendNumber(strconv.AppendInt(room[:0], value, 10), c)
}

// AppendUint adds a whole number.
func AppendUint(value uint64, c *columnar.Column) error {
	if value <= math.MaxInt64 {
		return AppendInt(int64(value), c)
	}
	var room [24]byte
	return appendNumber(strconv.AppendUint(room[:0], value, 10), c)
}

// AppendFloat adds a float, which to an exact type is its shortest spelling.
func AppendFloat(value float64, c *columnar.Column) error {
	if c.Type.Kind == columnar.Float64 {
		c.Floats = append(c.Floats, value)
		return nil
	}
	var room [32]byte
	return appendNumber(scalar.AppendFloat(room[:0], value), c)
}

// AppendDecimal adds value divided by 10^scale.
func AppendDecimal(value decimal128.Num, scale int, c *columnar.Column) error {
	if t := &c.Type; t.Kind == columnar.Decimal && t.Scale == scale && value.Abs().Sign() >= 0 && value.FitsInPrecision(int32(t.Precision)) {
		c.Decimals = append(c.Decimals, value)
		return nil
	}
	var room [48]byte
	return appendNumber(scalar.AppendDecimal(room[:0], value, scale), c)
}

// AppendTime adds a count of units since 1970 to a column of timestamps.
func AppendTime(count int64, unit time.Duration, c *columnar.Column) error {
	if limit := math.MaxInt64 / int64(unit); -limit <= count && count <= limit {
		c.Ints = append(c.Ints, count*int64(unit))
		return nil
	}
	t, err := scalar.TimeOf(count, unit)
	if err != nil {
		return fmt.Errorf("%d times %s is %w", count, unit, err)
	}
	c.AppendTime(t)
	return nil
}

// AppendInstant adds a time to a column of timestamps.
func AppendInstant(t time.Time, c *columnar.Column) error {
	if _, err := scalar.InRange(t); err != nil {
		return fmt.Errorf("%s is %w", t.UTC().Format(time.RFC3339), err)
	}
	c.AppendTime(t)
	return nil
}

func appendNumber(text []byte, c *columnar.Column) error {
	if err := AppendText(&c.Type, text, c); err != nil {
		return fmt.Errorf("cannot read %s as %s: %w", string(text), c.Type, err)
	}
	return nil
}

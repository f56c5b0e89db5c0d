package scalar

import (
	"fmt"
	"strings"
	"time"
	"unsafe"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	spelling "github.com/varve-stream/varve/internal/encoding/scalar"
)

// day is a date, as days since 1970.
type day int64

// parser is an argument that is text, and is worth reading once for all the rows that have it.
type parser interface{ parse(text string) error }

func parserFor[T any]() func(string) error {
	if _, ok := any(new(T)).(parser); !ok {
		return nil
	}
	return func(s string) error { return any(new(T)).(parser).parse(s) }
}

// textAt shares the column's memory, so what it returns must not be kept.
func textAt(c *column, row int) string {
	data := c.Bytes(row)
	return unsafe.String(unsafe.SliceData(data), len(data))
}

// bytesOf shares the text's memory, so what it returns must not be changed.
func bytesOf(s string) []byte { return unsafe.Slice(unsafe.StringData(s), len(s)) }

func appendText(out *column, s string) {
	out.Data = append(out.Data, s...)
	out.AppendBytes(nil)
}

func appendBool(out *column, b bool) {
	var n int64
	if b {
		n = 1
	}
	out.Ints = append(out.Ints, n)
}

// items returns the bounds of a list's row in its child.
func items(list *column, row int) (start, end int) {
	return int(list.Offsets[row]), int(list.Offsets[row+1])
}

// mostItems bounds the lists that one kernel makes for a batch.
const mostItems = 1 << 26

// endList makes a row of the items that were added since the last one.
func endList(out *column) error {
	count := out.Children[0].Len()
	if count > mostItems {
		return fmt.Errorf("the lists of one batch would pass %d items", mostItems)
	}
	out.Offsets = append(out.Offsets, int32(count))
	return nil
}

// reader returns what reads a row as a T, or else sets the error. A string is text or bytes.
func reader[T any]() func(*column, int, *error) T {
	var read any
	switch any(new(T)).(type) {
	case parser:
		return remembering[T]()
	case *int64:
		read = func(c *column, row int, _ *error) int64 { return c.Ints[row] }
	case *day:
		read = func(c *column, row int, _ *error) day { return day(c.Ints[row]) }
	case *float64:
		read = func(c *column, row int, _ *error) float64 { return c.Floats[row] }
	case *decimal128.Num:
		read = func(c *column, row int, _ *error) decimal128.Num { return c.Decimals[row] }
	case *string:
		read = func(c *column, row int, _ *error) string { return textAt(c, row) }
	case *time.Time:
		read = func(c *column, row int, _ *error) time.Time { return c.Time(row) }
	case *span:
		read = func(c *column, row int, _ *error) span { return spanAt(c, row) }
	case *[]string:
		read = func(c *column, row int, err *error) (texts []string) {
			for i, end := items(c, row); i < end; i++ {
				if texts = append(texts, textAt(c.Children[0], i)); c.Children[0].IsNull(i) {
					*err = errNull
				}
			}
			return texts
		}
	}
	return read.(func(*column, int, *error) T)
}

// remembering reads a [parser].
func remembering[T any]() func(*column, int, *error) T {
	const most = 1 << 10
	type parsed struct {
		text  string
		value T
		err   error
	}
	var last *parsed
	known := map[string]*parsed{}
	return func(c *column, row int, err *error) T {
		if s := textAt(c, row); last == nil || last.text != s {
			if last = known[s]; last == nil {
				if len(known) == most {
					clear(known)
				}
				last = &parsed{text: strings.Clone(s)}
				last.err = any(&last.value).(parser).parse(last.text)
				known[last.text] = last
			}
		}
		if last.err != nil {
			*err = last.err
		}
		return last.value
	}
}

// writer returns what appends a T. An int64 for a decimal is its digits.
func writer[T any]() func(*column, T) error {
	var write any
	switch any(new(T)).(type) {
	case *bool:
		write = func(out *column, v bool) error { appendBool(out, v); return nil }
	case *int64:
		write = writeInt
	case *day:
		write = writeDay
	case *float64:
		write = func(out *column, v float64) error { out.Floats = append(out.Floats, v); return nil }
	case *decimal128.Num:
		write = writeDecimal
	case *string:
		write = func(out *column, v string) error { appendText(out, v); return nil }
	case *time.Time:
		write = writeTime
	case *span:
		write = writeSpan
	case **string:
		write = func(out *column, v *string) error {
			if v == nil {
				out.AppendNull()
			} else {
				appendText(out, *v)
			}
			return nil
		}
	case *[]string:
		write = listWriter[string]()
	case *[]*string:
		write = listWriter[*string]()
	case *[]int64:
		write = listWriter[int64]()
	case *[]time.Time:
		write = listWriter[time.Time]()
	}
	return write.(func(*column, T) error)
}

func listWriter[T any]() func(*column, []T) error {
	write := writer[T]()
	return func(out *column, list []T) error {
		for _, item := range list {
			if err := write(out.Children[0], item); err != nil {
				return err
			}
		}
		return endList(out)
	}
}

func writeInt(out *column, v int64) error {
	if out.Type.Kind == columnar.Decimal {
		return writeDecimal(out, decimal128.FromI64(v))
	}
	out.Ints = append(out.Ints, v)
	return nil
}

func writeDecimal(out *column, v decimal128.Num) error {
	if !v.FitsInPrecision(int32(out.Type.Precision)) {
		return errOverflow
	}
	out.Decimals = append(out.Decimals, v)
	return nil
}

// The first and last days of the years 1 to 9999.
const firstDay, lastDay day = -719162, 2932896

func writeDay(out *column, v day) error {
	if v < firstDay || v > lastDay {
		return spelling.ErrTimeRange
	}
	out.Ints = append(out.Ints, int64(v))
	return nil
}

func writeTime(out *column, v time.Time) error {
	_, err := spelling.InRange(v)
	if err == nil {
		out.AppendTime(v)
	}
	return err
}

package datafile

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
)

const secondsPerDay = 24 * 60 * 60

// respellColumn returns a column whose JSON the declared type reads as the values of c, which it leaves alone.
func respellColumn(c *columnar.Column, declared columnar.Type) (_ *columnar.Column, err error) {
	kind := c.Type.Kind
	timed := kind == columnar.Timestamp || kind == columnar.Date
	switch {
	case timed && declared.Unit != 0 && declared.Kind == columnar.Date:
		return inDays(c)
	case timed && declared.Unit != 0:
		return inUnits(c, declared.Unit), nil
	case timed && declared.Layout != "":
		return inLayout(c, declared)
	case kind == columnar.Bytes && declared.Kind == columnar.String: // Older writers do not mark their text.
		text := *c
		text.Type = declared
		for row := range c.Len() {
			if !utf8.Valid(c.Bytes(row)) {
				return nil, fmt.Errorf("%.40q is not UTF-8: declare the column as bytes", c.Bytes(row))
			}
		}
		return &text, nil
	case kind == columnar.Float64 && (declared.Kind == columnar.Int64 || declared.Kind == columnar.Uint64):
		if i := slices.IndexFunc(c.Floats, func(v float64) bool { return math.Abs(v) >= 1<<53 && !math.IsInf(v, 0) }); i >= 0 {
			return nil, fmt.Errorf("%v is a float, and may have lost digits: write the column as whole numbers, or declare float64", c.Floats[i])
		}
	case kind == declared.Kind && len(c.Children) > 0:
		nested := *c
		nested.Children, nested.Type.Fields = slices.Clone(c.Children), slices.Clone(c.Type.Fields)
		for i, f := range c.Type.Fields {
			at := 0
			if kind == columnar.Struct {
				at = fieldFor(f.Name, declared.Fields)
				if at < 0 || f.Name != declared.Fields[at].Name && nested.Type.Fields.Index(declared.Fields[at].Name) >= 0 {
					continue
				}
				nested.Type.Fields[i].Name = declared.Fields[at].Name
			} else if c.Type.IsMap() && !declared.IsMap() {
				nested.Type.Fields[i].Name = declared.Fields[0].Name // A map is also a list of pairs.
			}
			if nested.Children[i], err = respellColumn(c.Children[i], declared.Fields[at].Type); err != nil {
				return nil, err
			}
		}
		return &nested, nil
	}
	return c, nil
}

// timeAt reads a column of timestamps or of dates.
func timeAt(c *columnar.Column, row int) time.Time {
	if c.Type.Kind == columnar.Date {
		return time.Unix(c.Ints[row]*secondsPerDay, 0).UTC()
	}
	return c.Time(row)
}

// inUnits gives whole numbers, unless a time falls between two. The unit is at most a second.
func inUnits(c *columnar.Column, unit time.Duration) *columnar.Column {
	to := &columnar.Column{Type: columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision}, Nulls: c.Nulls}
	for row := range c.Len() {
		for time.Duration(timeAt(c, row).Nanosecond())%unit != 0 {
			unit /= 10
			to.Type.Scale++
		}
	}
	for row := range c.Len() {
		t := timeAt(c, row)
		whole := decimal128.FromI64(t.Unix()).Mul(decimal128.FromI64(int64(time.Second / unit)))
		to.Decimals = append(to.Decimals, whole.Add(decimal128.FromI64(int64(t.Nanosecond())/int64(unit))))
	}
	return to
}

func inDays(c *columnar.Column) (*columnar.Column, error) {
	to := &columnar.Column{Type: columnar.Type{Kind: columnar.Int64}, Nulls: c.Nulls}
	for row := range c.Len() {
		t := timeAt(c, row)
		if t.Unix()%secondsPerDay != 0 || t.Nanosecond() != 0 {
			return nil, fmt.Errorf("%s is not the start of a day in UTC: declare timestamp", t.Format(time.RFC3339Nano))
		}
		to.Ints = append(to.Ints, t.Unix()/secondsPerDay)
	}
	return to, nil
}

func inLayout(c *columnar.Column, declared columnar.Type) (*columnar.Column, error) {
	to := columnar.NewColumn(columnar.Type{Kind: columnar.String})
	// A fraction may follow the seconds of any layout.
	layouts := []string{declared.Layout, strings.Replace(declared.Layout, "05", "05.999999999", 1)}
	for row := range c.Len() {
		if c.IsNull(row) {
			to.AppendNull()
			continue
		}
		t := timeAt(c, row)
		var text []byte
		if !slices.ContainsFunc(layouts, func(layout string) bool {
			text = t.AppendFormat(text[:0], layout)
			if declared.Kind == columnar.Date {
				days, err := scalar.ParseDateLayout(text, declared.Layout)
				return err == nil && time.Unix(days*secondsPerDay, 0).Equal(t)
			}
			parsed, err := scalar.ParseTimestampLayout(text, declared.Layout)
			return err == nil && parsed.Equal(t)
		}) {
			return nil, fmt.Errorf("%s cannot spell all of %s: declare timestamp, without a layout", declared, t.Format(time.RFC3339Nano))
		}
		to.AppendBytes(text)
	}
	return to, nil
}

package arrowipc

import (
	"errors"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
)

// No Arrow timestamp holds both nanoseconds and the year 9999. So AppendStored writes a column that has a
// time outside 1677 to 2262 as this struct, which is stored format.
var splitTime = columnar.Type{Kind: columnar.Struct, Fields: columnar.Schema{
	{Name: "varve:seconds", Type: columnar.Type{Kind: columnar.Int64}},
	{Name: "varve:nanos", Type: columnar.Type{Kind: columnar.Int32}},
}}

// ErrTimesTooWide says that one of a batch's columns has no exact Arrow type. Fewer rows may have one.
var ErrTimesTooWide = errors.New("an Arrow column cannot hold both a time outside 1677 to 2262 and a fraction of a microsecond: " +
	`truncate it to "1us", or use JSON`)

// roundsTimes reports whether Batch.Record would change any time in the column.
func roundsTimes(c *columnar.Column) bool {
	if c.Type.Kind != columnar.Timestamp || !c.HasClamped() {
		return slices.ContainsFunc(c.Children, roundsTimes)
	}
	for row := range c.Len() {
		if c.Time(row).Nanosecond()%1000 != 0 {
			return true
		}
	}
	return false
}

func split(c *columnar.Column) *columnar.Column {
	if c.Type.Kind != columnar.Timestamp || !c.HasClamped() {
		return nil
	}
	parts := columnar.NewColumn(splitTime)
	seconds, nanos := parts.Children[0], parts.Children[1]
	for row := range c.Len() {
		if c.IsNull(row) {
			parts.AppendNull()
			continue
		}
		t := c.Time(row)
		seconds.Ints, nanos.Ints = append(seconds.Ints, t.Unix()), append(nanos.Ints, int64(t.Nanosecond()))
	}
	return parts
}

func join(parts *columnar.Column) *columnar.Column {
	if !parts.Type.Equal(splitTime) {
		return nil
	}
	c := columnar.NewColumn(columnar.Type{Kind: columnar.Timestamp})
	for row, seconds := range parts.Children[0].Ints {
		if parts.IsNull(row) {
			c.AppendNull()
		} else {
			c.AppendTime(time.Unix(seconds, parts.Children[1].Ints[row]))
		}
	}
	return c
}

// replaced returns the columns with what change gives for any of them, at any depth, or nil if it gives
// nothing. It changes none in place.
func replaced(schema columnar.Schema, columns []*columnar.Column, change func(*columnar.Column) *columnar.Column) (newSchema columnar.Schema, newColumns []*columnar.Column) {
	for i, c := range columns {
		changed := change(c)
		if changed == nil {
			fields, children := replaced(c.Type.Fields, c.Children, change)
			if children == nil {
				continue
			}
			changed = new(*c)
			changed.Type.Fields, changed.Children = fields, children
		}
		if newColumns == nil {
			newSchema, newColumns = slices.Clone(schema), slices.Clone(columns)
		}
		newSchema[i].Type, newColumns[i] = changed.Type, changed
	}
	return newSchema, newColumns
}

func withReplaced(b *columnar.Batch, change func(*columnar.Column) *columnar.Column) *columnar.Batch {
	schema, columns := replaced(b.Schema, b.Columns, change)
	if columns == nil {
		return b
	}
	return &columnar.Batch{Schema: schema, Columns: columns, Rows: b.Rows}
}

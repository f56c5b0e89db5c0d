package columnar

import (
	"slices"

	"github.com/apache/arrow/go/v17/arrow/decimal128"
)

// Column is one column of a batch. Its type decides which slices are in use.
// To add a fixed-width value, append to its slice.
//
// A null row still has a slot, which holds zero or is empty, so that loops can
// run over whole slices.
type Column struct {
	Type Type
	// Nulls marks null rows. It may be shorter than the column: rows past its
	// end are not null, so an empty Nulls means that none is.
	Nulls []bool
	// Ints holds Bool (0 or 1), Int32, Int64, Uint64 (its bits), Date (days
	// since 1970) and Timestamp (nanoseconds since 1970, UTC). A time outside
	// 1677 to 2262 is clamped here: [Column.Time] and [Column.AppendTime] are exact.
	Ints []int64
	// Floats holds Float64.
	Floats []float64
	// Decimals holds Decimal, as the value times 10^Scale.
	Decimals []decimal128.Num
	// Offsets bounds row i of a String or Bytes in Data, and of a List in
	// Children[0], as Offsets[i]:Offsets[i+1]. It starts with 0.
	Offsets []int32
	Data    []byte
	// Children holds a List's elements, or a Struct's fields.
	Children []*Column

	// far has the times of clamped rows, and ends at the last of them.
	far []farTime
}

// NewColumn returns an empty column.
func NewColumn(t Type) *Column {
	c := &Column{Type: t}
	if t.Kind == String || t.Kind == Bytes || t.Kind == List {
		c.Offsets = []int32{0}
	}
	for _, f := range t.Fields {
		c.Children = append(c.Children, NewColumn(f.Type))
	}
	return c
}

// Len returns the number of rows.
func (c *Column) Len() int {
	switch c.Type.Kind {
	case Float64:
		return len(c.Floats)
	case Decimal:
		return len(c.Decimals)
	case String, Bytes, List:
		return len(c.Offsets) - 1
	case Struct:
		return c.Children[0].Len()
	default:
		return len(c.Ints)
	}
}

// IsNull reports whether a row is null.
func (c *Column) IsNull(row int) bool { return row < len(c.Nulls) && c.Nulls[row] }

// Bytes returns a row of a String or Bytes column, without copying it.
func (c *Column) Bytes(row int) []byte { return c.Data[c.Offsets[row]:c.Offsets[row+1]] }

// AppendBytes adds a row to a String or Bytes column.
func (c *Column) AppendBytes(value []byte) {
	c.Data = append(c.Data, value...)
	c.Offsets = append(c.Offsets, int32(len(c.Data)))
}

// AppendNull adds a null row.
func (c *Column) AppendNull() {
	c.markNull(c.Len())
	switch c.Type.Kind {
	case Float64:
		c.Floats = append(c.Floats, 0)
	case Decimal:
		c.Decimals = append(c.Decimals, decimal128.Num{})
	case String, Bytes, List:
		c.Offsets = append(c.Offsets, c.Offsets[len(c.Offsets)-1])
	case Struct:
		for _, child := range c.Children {
			child.AppendNull()
		}
	default:
		c.Ints = append(c.Ints, 0)
	}
}

func (c *Column) markNull(row int) {
	if marked := len(c.Nulls); row >= marked {
		c.Nulls = slices.Grow(c.Nulls, row+1-marked)[:row+1]
		clear(c.Nulls[marked:])
	}
	c.Nulls[row] = true
}

// AppendRows adds the given rows of from, which has the same type.
func (c *Column) AppendRows(from *Column, rows []int32) {
	if len(from.Nulls) > 0 {
		start := c.Len()
		for i, row := range rows {
			if from.IsNull(int(row)) {
				c.markNull(start + i)
			}
		}
	}
	if len(from.far) > 0 {
		for i, row := range rows {
			if from.IsClamped(int(row)) {
				c.markFar(len(c.Ints)+i, from.far[row])
			}
		}
	}
	switch c.Type.Kind {
	case Float64:
		c.Floats = gather(c.Floats, from.Floats, rows)
	case Decimal:
		c.Decimals = gather(c.Decimals, from.Decimals, rows)
	case String, Bytes:
		for _, row := range rows {
			c.AppendBytes(from.Bytes(int(row)))
		}
	case List:
		for _, row := range rows {
			c.Children[0].AppendRange(from.Children[0], int(from.Offsets[row]), int(from.Offsets[row+1]))
			c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
		}
	case Struct:
		for i, child := range c.Children {
			child.AppendRows(from.Children[i], rows)
		}
	default:
		c.Ints = gather(c.Ints, from.Ints, rows)
	}
}

func gather[T any](to, from []T, rows []int32) []T {
	start := len(to)
	to = slices.Grow(to, len(rows))[:start+len(rows)]
	added := to[start:]
	for i, row := range rows {
		added[i] = from[row]
	}
	return to
}

// AppendRange adds the rows of from that are at least start and below end.
func (c *Column) AppendRange(from *Column, start, end int) {
	shift := c.Len() - start
	for row := start; row < min(end, len(from.Nulls)); row++ {
		if from.Nulls[row] {
			c.markNull(row + shift)
		}
	}
	for row := start; row < min(end, len(from.far)); row++ {
		if from.IsClamped(row) {
			c.markFar(row+shift, from.far[row])
		}
	}
	switch c.Type.Kind {
	case Float64:
		c.Floats = append(c.Floats, from.Floats[start:end]...)
	case Decimal:
		c.Decimals = append(c.Decimals, from.Decimals[start:end]...)
	case String, Bytes, List:
		c.appendSpans(from, start, end)
	case Struct:
		for i, child := range c.Children {
			child.AppendRange(from.Children[i], start, end)
		}
	default:
		c.Ints = append(c.Ints, from.Ints[start:end]...)
	}
}

func (c *Column) appendSpans(from *Column, start, end int) {
	first, last := from.Offsets[start], from.Offsets[end]
	shift := c.Offsets[len(c.Offsets)-1] - first
	for _, offset := range from.Offsets[start+1 : end+1] {
		c.Offsets = append(c.Offsets, offset+shift)
	}
	if c.Type.Kind == List {
		c.Children[0].AppendRange(from.Children[0], int(first), int(last))
	} else {
		c.Data = append(c.Data, from.Data[first:last]...)
	}
}

// Truncate keeps the first rows, and the memory of the rest for reuse. It also
// drops a row that is only partly written.
func (c *Column) Truncate(rows int) {
	marked := min(rows, len(c.Nulls))
	for marked > 0 && !c.Nulls[marked-1] { // Loops skip their null checks when Nulls is empty.
		marked--
	}
	c.Nulls = c.Nulls[:marked]
	c.far = c.far[:min(rows, len(c.far))]
	for len(c.far) > 0 && !c.IsClamped(len(c.far)-1) {
		c.far = c.far[:len(c.far)-1]
	}
	switch c.Type.Kind {
	case Float64:
		c.Floats = c.Floats[:rows]
	case Decimal:
		c.Decimals = c.Decimals[:rows]
	case String, Bytes:
		c.Offsets = c.Offsets[:rows+1]
		c.Data = c.Data[:c.Offsets[rows]]
	case List:
		c.Offsets = c.Offsets[:rows+1]
		c.Children[0].Truncate(int(c.Offsets[rows]))
	case Struct:
		for _, child := range c.Children {
			child.Truncate(rows)
		}
	default:
		c.Ints = c.Ints[:rows]
	}
}

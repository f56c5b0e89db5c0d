package keyed

import (
	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// Cells is one value column of a table, indexed by row id. Operators update
// the slices in place; Intern may move them. A new row's cell is null, and a
// null cell holds zero.
type Cells struct {
	Field    columnar.Field
	Valid    []bool
	Ints     []int64
	Floats   []float64
	Decimals []decimal128.Num

	layout  layout
	blobs   blobs
	scratch []byte

	// leader and followers are set by Follow. Follows marks the cells whose bytes are the leader's.
	leader    *Cells
	followers []*Cells
	follows   []bool
}

type layout uint8

const (
	asInts layout = iota
	asFloats
	asDecimals
	asBytes
	asEncoded // lists and structs, in the row codec
)

func layoutOf(t columnar.Type) layout {
	switch t.Kind {
	case columnar.Float64:
		return asFloats
	case columnar.Decimal:
		return asDecimals
	case columnar.String, columnar.Bytes:
		return asBytes
	case columnar.List, columnar.Struct:
		return asEncoded
	default:
		return asInts
	}
}

func (c *Cells) grow(rows int) {
	c.Valid = extend(c.Valid, rows)
	switch c.layout {
	case asInts:
		c.Ints = extend(c.Ints, rows)
	case asFloats:
		c.Floats = extend(c.Floats, rows)
	case asDecimals:
		c.Decimals = extend(c.Decimals, rows)
	default:
		if c.leader != nil {
			c.follows = extend(c.follows, rows)
		} else {
			c.blobs.grow(rows)
		}
	}
}

func (c *Cells) reset() {
	c.Valid, c.Ints, c.Floats, c.Decimals = c.Valid[:0], c.Ints[:0], c.Floats[:0], c.Decimals[:0]
	c.follows = c.follows[:0]
	c.blobs.reset()
}

// Bytes returns a String or Bytes cell. It is valid until any cell of the column, or of one that it follows, is set.
func (c *Cells) Bytes(id int32) []byte { return c.blob(id) }

// SetBytes sets a String or Bytes cell to a copy of value.
func (c *Cells) SetBytes(id int32, value []byte) {
	c.Valid[id] = true
	c.setBlob(id, value)
}

// SetNull makes a cell null.
func (c *Cells) SetNull(id int32) {
	c.Valid[id] = false
	switch c.layout {
	case asInts:
		c.Ints[id] = 0
		if c.HasClamped() {
			c.setFar(id, nil)
		}
	case asFloats:
		c.Floats[id] = 0
	case asDecimals:
		c.Decimals[id] = decimal128.Num{}
	default:
		c.setBlob(id, nil)
	}
}

// Set copies one row of a column into a cell.
func (c *Cells) Set(id int32, from *columnar.Column, row int) {
	if from.IsNull(row) {
		c.SetNull(id)
		return
	}
	c.Valid[id] = true
	switch c.layout {
	case asInts:
		c.Ints[id] = from.Ints[row]
		if from.IsClamped(row) || c.HasClamped() {
			c.setFar(id, c.farOf(from, row))
		}
	case asFloats:
		c.Floats[id] = from.Floats[row]
	case asDecimals:
		c.Decimals[id] = from.Decimals[row]
	case asBytes:
		c.setBlob(id, from.Bytes(row))
	case asEncoded:
		c.scratch = appendValue(c.scratch[:0], from, row, false)
		c.setBlob(id, c.scratch)
	}
}

// Copy copies a cell of another column of the same type.
func (c *Cells) Copy(id int32, from *Cells, row int32) {
	switch c.Valid[id] = from.Valid[row]; c.layout {
	case asInts:
		c.Ints[id] = from.Ints[row]
		c.setFar(id, from.far(row))
	case asFloats:
		c.Floats[id] = from.Floats[row]
	case asDecimals:
		c.Decimals[id] = from.Decimals[row]
	default:
		c.setBlob(id, from.blob(row))
	}
}

// Scatter copies row i of a column into cell ids[i].
func (c *Cells) Scatter(ids []int32, from *columnar.Column) {
	if c.layout != asInts || len(from.Nulls) > 0 || from.HasClamped() || c.HasClamped() {
		for row, id := range ids {
			c.Set(id, from, row)
		}
		return
	}
	for row, id := range ids {
		c.Ints[id], c.Valid[id] = from.Ints[row], true
	}
}

// SetRows copies row rows[i] of a column into cell ids[i].
func (c *Cells) SetRows(ids []int32, from *columnar.Column, rows []int32) {
	switch hasNulls := len(from.Nulls) > 0; {
	case c.layout == asInts && !hasNulls && !from.HasClamped() && !c.HasClamped():
		for i, id := range ids {
			c.Ints[id], c.Valid[id] = from.Ints[rows[i]], true
		}
	case c.layout == asBytes && !hasNulls:
		for i, id := range ids {
			c.SetBytes(id, from.Bytes(int(rows[i])))
		}
	default:
		for i, id := range ids {
			c.Set(id, from, int(rows[i]))
		}
	}
}

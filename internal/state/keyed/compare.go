package keyed

import (
	"bytes"
	"cmp"
	"time"

	"github.com/apache/arrow/go/v17/arrow/decimal128"

	"github.com/varve-stream/varve/columnar"
)

// Values are those of a column or of cells, to be compared. They are valid until either grows.
type Values struct {
	kind     columnar.Kind
	ints     []int64
	floats   []float64
	decimals []decimal128.Num
	column   *columnar.Column
	cells    *Cells
}

// ColumnValues returns a column's values.
func ColumnValues(c *columnar.Column) Values {
	return Values{kind: c.Type.Kind, ints: c.Ints, floats: c.Floats, decimals: c.Decimals, column: c}
}

// Values returns the cells' values.
func (c *Cells) Values() Values {
	return Values{kind: c.Field.Type.Kind, ints: c.Ints, floats: c.Floats, decimals: c.Decimals, cells: c}
}

// Compare orders two values of one type, which are not null.
func (v *Values) Compare(i int32, other *Values, j int32) int {
	switch v.kind {
	case columnar.Float64:
		return cmp.Compare(v.floats[i], other.floats[j])
	case columnar.Decimal:
		return v.decimals[i].Cmp(other.decimals[j])
	case columnar.String, columnar.Bytes:
		return bytes.Compare(v.bytes(i), other.bytes(j))
	case columnar.Uint64:
		return cmp.Compare(uint64(v.ints[i]), uint64(other.ints[j]))
	case columnar.Timestamp:
		if v.ints[i] == other.ints[j] && isClamp(v.ints[i]) {
			return v.time(i).Compare(other.time(j))
		}
	}
	return cmp.Compare(v.ints[i], other.ints[j])
}

func (v *Values) time(i int32) time.Time {
	if v.cells != nil {
		return v.cells.time(i)
	}
	return v.column.Time(int(i))
}

func (v *Values) bytes(i int32) []byte {
	if v.cells != nil {
		return v.cells.Bytes(i)
	}
	return v.column.Bytes(int(i))
}

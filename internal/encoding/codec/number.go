package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

func (f *Format) isNumber() bool {
	return f.spec.Type == Long || f.spec.Type == Int || f.spec.Type == Double
}

// number reads and writes what Java's LongSerializer, IntegerSerializer and DoubleSerializer do: one value, big-endian.
type number struct {
	format string
	size   int
	// unread says that no column wants the value.
	unread bool
	// converted holds a value in the format's own type, and text is its way there.
	converted *columnar.Column
	text      []byte
}

func newNumber(format string) *number {
	n := &number{format: format, size: 8, converted: columnar.NewColumn(columnar.Type{Kind: bareKinds[format]})}
	if format == Int {
		n.size = 4
	}
	return n
}

func (n *number) Decode(value []byte, into *columnar.Batch) (err error) {
	switch {
	case len(value) != n.size:
		return fmt.Errorf("format %s takes %d bytes, and %.24q has %d", n.format, n.size, value, len(value))
	case n.unread:
		return cell.EndRow(into, 0, nil)
	case n.format == Int:
		err = cell.AppendInt(int64(int32(binary.BigEndian.Uint32(value))), into.Columns[0])
	case n.format == Long:
		err = cell.AppendInt(int64(binary.BigEndian.Uint64(value)), into.Columns[0])
	default:
		err = cell.AppendFloat(math.Float64frombits(binary.BigEndian.Uint64(value)), into.Columns[0])
	}
	return cell.EndRow(into, 1, err)
}

func (n *number) AppendRow(dst []byte, columns []*columnar.Column, row int) ([]byte, error) {
	c := columns[0]
	if c.Type.Kind != n.converted.Type.Kind {
		if err := n.convert(c, row); err != nil {
			return nil, fmt.Errorf("%.48s does not fit format %s exactly", cell.Spell(nil, c, row), n.format)
		}
		c, row = n.converted, 0
	}
	switch n.format {
	case Int:
		return binary.BigEndian.AppendUint32(dst, uint32(c.Ints[row])), nil
	case Long:
		return binary.BigEndian.AppendUint64(dst, uint64(c.Ints[row])), nil
	}
	return binary.BigEndian.AppendUint64(dst, math.Float64bits(c.Floats[row])), nil
}

func (n *number) convert(c *columnar.Column, row int) error {
	n.converted.Truncate(0)
	if c.Type.Kind == columnar.Timestamp || c.Type.Kind == columnar.Date || c.Type.Kind == columnar.Bool {
		count, err := cell.Count(c, row, c.Type.Unit)
		if err != nil {
			return err
		}
		return cell.AppendInt(count, n.converted)
	}
	n.text = cell.Spell(n.text[:0], c, row)
	if err := cell.AppendRaw(n.text, n.converted); err != nil {
		return err
	}
	// Two large whole numbers must not become one key.
	isWhole := c.Type.Kind == columnar.Int64 || c.Type.Kind == columnar.Uint64
	if n.format == Double && isWhole && math.Abs(n.converted.Floats[0]) >= 1<<53 {
		return strconv.ErrRange
	}
	return nil
}

package tablefile

import (
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	"github.com/parquet-go/parquet-go/encoding/rle"
	parquet "github.com/parquet-go/parquet-go/format"

	"github.com/varve-stream/varve/columnar"
)

// pageWriter takes rows apart into the entries of one stored column.
type pageWriter struct {
	inMicros                  bool
	defined, repeated, values []byte
	plain, runs               []byte
}

// add follows a route from an optional field, which is within depth lists, to its leaf.
func (p *pageWriter) add(c *columnar.Column, row int, route []int, at level, depth uint8) {
	if c.IsNull(row) {
		p.mark(at)
		return
	}
	at.defined++
	switch {
	case len(route) == 0:
		p.addValue(c, row, at)
	case c.Type.Kind == columnar.Struct:
		p.add(c.Children[route[0]], row, route[1:], at, depth)
	case c.Offsets[row] == c.Offsets[row+1]:
		p.mark(at)
	default:
		p.addElements(c, row, route, at, depth+1)
	}
}

func (p *pageWriter) addElements(c *columnar.Column, row int, route []int, at level, depth uint8) {
	elements := c.Children[0]
	route = route[1:]
	if isKey := c.Type.IsMap() && route[0] == 0; !isKey { // A key is not optional, so it has no level of its own.
		at.defined++
	}
	if c.Type.IsMap() { // A pair is the repeated group itself.
		elements, route = elements.Children[route[0]], route[1:]
	}
	for i := int(c.Offsets[row]); i < int(c.Offsets[row+1]); i++ {
		p.add(elements, i, route, at, depth)
		at.repeated = depth
	}
}

func (p *pageWriter) mark(at level) {
	p.defined = append(p.defined, at.defined)
	p.repeated = append(p.repeated, at.repeated)
}

func (p *pageWriter) addValue(c *columnar.Column, row int, at level) {
	p.mark(at)
	switch kind := c.Type.Kind; {
	case kind == columnar.Bool:
		p.values = append(p.values, byte(c.Ints[row]))
	case kind == columnar.Int32 || kind == columnar.Date:
		p.values = binary.LittleEndian.AppendUint32(p.values, uint32(c.Ints[row]))
	case kind == columnar.Float64:
		p.values = binary.LittleEndian.AppendUint64(p.values, math.Float64bits(c.Floats[row]))
	case kind == columnar.String || kind == columnar.Bytes:
		p.values = binary.LittleEndian.AppendUint32(p.values, uint32(len(c.Bytes(row))))
		p.values = append(p.values, c.Bytes(row)...)
	case kind == columnar.Decimal:
		var whole [16]byte
		binary.BigEndian.PutUint64(whole[:], uint64(c.Decimals[row].HighBits()))
		binary.BigEndian.PutUint64(whole[8:], c.Decimals[row].LowBits())
		p.values = append(p.values, whole[len(whole)-decimalBytes(c.Type.Precision):]...)
	case p.inMicros:
		p.values = binary.LittleEndian.AppendUint64(p.values, uint64(c.Time(row).UnixMicro()))
	default:
		p.values = binary.LittleEndian.AppendUint64(p.values, uint64(c.Ints[row]))
	}
}

// finish returns the page, which is valid until the next, and begins another.
func (p *pageWriter) finish(l leafWriter) ([]byte, error) {
	p.plain = p.plain[:0]
	if err := cmp.Or(p.putLevels(p.repeated, l.full.repeated), p.putLevels(p.defined, l.full.defined)); err != nil {
		return nil, err
	}
	if l.physical == parquet.Boolean {
		p.values = packBits(p.values)
	}
	p.plain = append(p.plain, p.values...)
	p.defined, p.repeated, p.values = p.defined[:0], p.repeated[:0], p.values[:0]
	return p.plain, nil
}

func (p *pageWriter) putLevels(levels []byte, highest uint8) (err error) {
	if highest == 0 {
		return nil
	}
	p.runs, err = (&rle.Encoding{BitWidth: bits.Len8(highest)}).EncodeLevels(p.runs, levels)
	p.plain = binary.LittleEndian.AppendUint32(p.plain, uint32(len(p.runs)))
	p.plain = append(p.plain, p.runs...)
	return err
}

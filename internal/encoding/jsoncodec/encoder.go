package jsoncodec

import (
	"encoding/base64"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// Encoder writes rows as JSON objects. It belongs to one goroutine at a time.
type Encoder struct{ members []member }

// member is what an encoder keeps for a column.
type member struct {
	// leadIn comes before the value, as `,"price":` does. Head is its start, which is copied without a call.
	leadIn []byte
	head   [16]byte
	clock  clock
}

// NewEncoder returns an encoder of the given columns.
func NewEncoder(schema columnar.Schema) *Encoder {
	e := &Encoder{members: make([]member, len(schema))}
	for i, f := range schema {
		m := &e.members[i]
		m.leadIn = appendLeadIn(nil, i, f.Name)
		copy(m.head[:], m.leadIn)
	}
	return e
}

// AppendRow writes one row of columns, which match the encoder's schema.
// Timestamps are RFC 3339 in UTC, decimals are exact numbers, bytes are base64,
// and floats that JSON lacks are the strings "NaN", "Infinity" and "-Infinity".
func (e *Encoder) AppendRow(dst []byte, columns []*columnar.Column, row int) []byte {
	dst = append(dst, '{')
	for i := range e.members {
		m, c := &e.members[i], columns[i]
		if len(m.leadIn) <= len(m.head) {
			dst = append(dst, m.head[:]...)[:len(dst)+len(m.leadIn)]
		} else {
			dst = append(dst, m.leadIn...)
		}
		switch kind := c.Type.Kind; {
		case c.IsNull(row):
			dst = append(dst, "null"...)
		case kind == columnar.Int64, kind == columnar.Int32:
			dst = appendInt(dst, c.Ints[row])
		case kind == columnar.String:
			dst = AppendQuoted(dst, c.Bytes(row))
		case kind == columnar.Timestamp && c.Ints[row] >= 0 && !c.IsClamped(row):
			dst = m.clock.appendTime(dst, c.Ints[row])
		case kind == columnar.Decimal:
			dst = appendDecimal(dst, c.Decimals[row], c.Type.Scale)
		default:
			dst = style{}.appendValue(dst, c, row)
		}
	}
	return append(dst, '}')
}

// AppendKey writes one row of columns as a Kafka key: one column as its bare
// text or bytes, several as a JSON array. Equal values give equal keys. If the
// only column is null, or there is no column, it returns dst and true.
func AppendKey(dst []byte, columns []*columnar.Column, row int) (key []byte, isNull bool) {
	keyStyle := style{unsignedZero: true}
	if len(columns) > 1 {
		dst = append(dst, '[')
		for i, c := range columns {
			dst = keyStyle.appendValue(appendComma(dst, i), c, row)
		}
		return append(dst, ']'), false
	}
	if len(columns) == 0 || columns[0].IsNull(row) {
		return dst, true
	}
	switch c := columns[0]; {
	case c.Type.Kind == columnar.Int64:
		return appendInt(dst, c.Ints[row]), false
	case len(c.Children) == 0 && !keyStyle.isZero(c, row):
		return cell.Spell(dst, c, row), false
	}
	return keyStyle.appendValue(dst, columns[0], row), false
}

// Omissions says which of a value's fields are left out when they are null, at any depth. Nil leaves none out.
type Omissions struct {
	// IfNull is for the field that holds the value.
	IfNull bool
	// Below has one for each field of a struct, or one for the items of a list or the values of a map.
	Below []*Omissions
}

// AppendValue writes one row of c as [Encoder.AppendRow] writes a column's, less the omissions.
func AppendValue(dst []byte, c *columnar.Column, row int, omit *Omissions) []byte {
	return style{omit: omit}.appendValue(dst, c, row)
}

// style is how values are written.
type style struct {
	// unsignedZero writes the float -0 as 0, which it equals.
	unsignedZero bool
	omit         *Omissions
}

func (s style) below(i int) style {
	if s.omit != nil {
		s.omit = s.omit.Below[i]
	}
	return s
}

func (s style) isZero(c *columnar.Column, row int) bool {
	return s.unsignedZero && c.Type.Kind == columnar.Float64 && c.Floats[row] == 0
}

func (s style) appendValue(dst []byte, c *columnar.Column, row int) []byte {
	switch kind := c.Type.Kind; {
	case c.IsNull(row):
		return append(dst, "null"...)
	case kind == columnar.Int64:
		return appendInt(dst, c.Ints[row])
	case kind == columnar.String:
		return AppendQuoted(dst, c.Bytes(row))
	case kind == columnar.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), c.Bytes(row)), '"')
	case kind == columnar.Date, kind == columnar.Timestamp,
		kind == columnar.Float64 && (math.IsNaN(c.Floats[row]) || math.IsInf(c.Floats[row], 0)):
		return append(cell.Spell(append(dst, '"'), c, row), '"')
	case s.isZero(c, row):
		return append(dst, '0')
	case kind == columnar.Struct:
		return s.appendStruct(dst, c, row)
	case kind == columnar.List && c.Type.IsMap():
		return s.below(0).appendMap(dst, c, row)
	case kind == columnar.List:
		return s.below(0).appendList(dst, c, row)
	}
	return cell.Spell(dst, c, row)
}

func (s style) appendStruct(dst []byte, c *columnar.Column, row int) []byte {
	dst = append(dst, '{')
	written := 0
	for i, child := range c.Children {
		if field := s.below(i); field.omit == nil || !field.omit.IfNull || !child.IsNull(row) {
			dst = field.appendValue(appendLeadIn(dst, written, c.Type.Fields[i].Name), child, row)
			written++
		}
	}
	return append(dst, '}')
}

func (s style) appendList(dst []byte, c *columnar.Column, row int) []byte {
	dst = append(dst, '[')
	first := int(c.Offsets[row])
	for i := range int(c.Offsets[row+1]) - first {
		dst = s.appendValue(appendComma(dst, i), c.Children[0], first+i)
	}
	return append(dst, ']')
}

func (s style) appendMap(dst []byte, c *columnar.Column, row int) []byte {
	keys, values, first := c.Children[0].Children[0], c.Children[0].Children[1], int(c.Offsets[row])
	dst = append(dst, '{')
	for i := range int(c.Offsets[row+1]) - first {
		dst = appendComma(dst, i)
		start := len(dst)
		if dst = s.appendValue(dst, keys, first+i); dst[start] != '"' {
			dst = append(slices.Insert(dst, start, '"'), '"')
		}
		dst = s.appendValue(append(dst, ':'), values, first+i)
	}
	return append(dst, '}')
}

func appendComma(dst []byte, index int) []byte {
	if index == 0 {
		return dst
	}
	return append(dst, ',')
}

func appendLeadIn(dst []byte, index int, name string) []byte {
	return append(AppendQuoted(appendComma(dst, index), []byte(name)), ':')
}

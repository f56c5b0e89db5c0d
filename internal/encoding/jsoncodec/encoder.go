package jsoncodec

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// Encoder writes rows as JSON objects. It belongs to one goroutine at a time.
type Encoder struct {
	// leadIns holds what comes before each column's value, such as `,"price":`.
	leadIns [][]byte
	// times holds each column's last timestamp, since a window's bounds repeat in all its rows.
	times []speltTime
}

type speltTime struct {
	nanos int64
	text  []byte
}

// NewEncoder returns an encoder of the given columns.
func NewEncoder(schema columnar.Schema) *Encoder {
	e := &Encoder{leadIns: make([][]byte, len(schema)), times: make([]speltTime, len(schema))}
	for i, f := range schema {
		e.leadIns[i] = appendLeadIn(nil, i, f.Name)
	}
	return e
}

// AppendRow writes one row of columns, which match the encoder's schema.
// Timestamps are RFC 3339 in UTC, decimals are exact numbers, bytes are base64,
// and floats that JSON lacks are the strings "NaN", "Infinity" and "-Infinity".
func (e *Encoder) AppendRow(dst []byte, columns []*columnar.Column, row int) []byte {
	dst = append(dst, '{')
	for i, text := range e.leadIns {
		c := columns[i]
		switch dst = append(dst, text...); {
		case c.Type.Kind == columnar.Int64 && !c.IsNull(row):
			dst = strconv.AppendInt(dst, c.Ints[row], 10)
		case c.Type.Kind == columnar.String && !c.IsNull(row):
			dst = AppendQuoted(dst, c.Bytes(row))
		case c.Type.Kind == columnar.Timestamp && !c.IsNull(row) && !c.IsClamped(row):
			last := &e.times[i]
			if last.text == nil || last.nanos != c.Ints[row] {
				last.nanos, last.text = c.Ints[row], style{}.appendValue(last.text[:0], c, row)
			}
			dst = append(dst, last.text...)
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
	if c := columns[0]; len(c.Children) == 0 && !keyStyle.isZero(c, row) {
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

package jsoncodec

import (
	"encoding/base64"
	"math"
	"slices"
	"strconv"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/scalar"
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
		case c.Type.Kind == columnar.Timestamp && !c.IsNull(row):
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
	return keyStyle.appendBare(dst, columns[0], row), false
}

// style is how values are written.
type style struct {
	// unsignedZero writes the float -0 as 0, which it equals.
	unsignedZero bool
}

func (s style) appendValue(dst []byte, c *columnar.Column, row int) []byte {
	switch kind := c.Type.Kind; {
	case c.IsNull(row):
		return append(dst, "null"...)
	case kind == columnar.String:
		return appendQuoted(dst, c.Bytes(row))
	case kind == columnar.Bytes:
		return append(base64.StdEncoding.AppendEncode(append(dst, '"'), c.Bytes(row)), '"')
	case kind == columnar.Date, kind == columnar.Timestamp,
		kind == columnar.Float64 && (math.IsNaN(c.Floats[row]) || math.IsInf(c.Floats[row], 0)):
		return append(s.appendBare(append(dst, '"'), c, row), '"')
	}
	return s.appendBare(dst, c, row)
}

// appendBare writes a value that is not null, without quotes around it.
func (s style) appendBare(dst []byte, c *columnar.Column, row int) []byte {
	switch c.Type.Kind {
	case columnar.Bool:
		return strconv.AppendBool(dst, c.Ints[row] != 0)
	case columnar.Uint64:
		return strconv.AppendUint(dst, uint64(c.Ints[row]), 10)
	case columnar.Float64:
		if s.unsignedZero && c.Floats[row] == 0 {
			return append(dst, '0')
		}
		return scalar.AppendFloat(dst, c.Floats[row])
	case columnar.Decimal:
		return scalar.AppendDecimal(dst, c.Decimals[row], c.Type.Scale)
	case columnar.String, columnar.Bytes:
		return append(dst, c.Bytes(row)...)
	case columnar.Date:
		return scalar.AppendDate(dst, c.Ints[row])
	case columnar.Timestamp:
		return scalar.AppendTimestamp(dst, c.Ints[row])
	case columnar.List:
		if c.Type.IsMap() {
			return s.appendMap(dst, c, row)
		}
		dst = append(dst, '[')
		first := int(c.Offsets[row])
		for i := range int(c.Offsets[row+1]) - first {
			dst = s.appendValue(appendComma(dst, i), c.Children[0], first+i)
		}
		return append(dst, ']')
	case columnar.Struct:
		dst = append(dst, '{')
		for i, child := range c.Children {
			dst = s.appendValue(appendLeadIn(dst, i, c.Type.Fields[i].Name), child, row)
		}
		return append(dst, '}')
	default:
		return strconv.AppendInt(dst, c.Ints[row], 10)
	}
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
	return append(appendQuoted(appendComma(dst, index), []byte(name)), ':')
}

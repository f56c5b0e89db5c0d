package jsoncodec

import (
	"bytes"
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scalar"
)

var (
	errNotBool    = errors.New("neither true nor false")
	errInt32Range = errors.New("out of range")
	errNotBase64  = errors.New("not a string in base64")
	errNotArray   = errors.New("not an array")
	errNotObject  = errors.New("not an object")
	errNested     = errors.New("not a single value: declare a list or a struct")
	errNoUnit     = errors.New("a number needs its unit: declare timestamp(s), timestamp(ms), timestamp(us) or timestamp(ns)")
	errColumnFull = errors.New("the column would pass 2 GiB: use smaller batches")
)

// appendFields adds what the last scan found for each field.
func (d *Decoder) appendFields(fields []*field, columns []*columnar.Column) error {
	for i, f := range fields {
		if appendPlain(d.scanner.data, f, f.found, columns[i]) {
			continue
		}
		if err := d.appendValue(f, f.found, columns[i]); err != nil {
			return err
		}
	}
	return nil
}

// appendValue adds a value whose syntax has been checked. After an error the
// column may hold part of a row, or a wrong one, and must be truncated.
func (d *Decoder) appendValue(f *field, t token, c *columnar.Column) error {
	data, kind := d.scanner.data, f.typ.Kind
	if t.end == 0 || data[t.start] == 'n' {
		c.AppendNull()
		return nil
	}
	var err error
	switch first := data[t.start]; {
	case kind == columnar.List && first == '[':
		return d.appendList(f.element, t.start, c)
	case kind == columnar.Struct && first == '{':
		return d.appendStruct(f.members, t.start, c)
	case kind == columnar.List:
		err = errNotArray
	case kind == columnar.Struct:
		err = errNotObject
	case first == '[' || first == '{':
		err = errNested
	case first != '"':
		err = appendBare(&f.typ, data[t.start:t.end], c)
	case t.escaped:
		d.unescaped = appendUnescaped(d.unescaped[:0], data[t.start+1:t.end-1])
		err = appendText(&f.typ, d.unescaped, c)
	default:
		err = appendText(&f.typ, data[t.start+1:t.end-1], c)
	}
	if err != nil {
		return valueError(f, data[t.start:t.end], err)
	}
	return nil
}

func valueError(f *field, value []byte, reason error) error {
	oneLine := strings.NewReplacer("\n", " ", "\r", " ").Replace(excerpt(value))
	return fmt.Errorf("column %q: cannot read %s as %s: %w", f.path, oneLine, f.typ, reason)
}

// appendPlain adds a token of 1 to 16 digits to a column of whole numbers or of
// timestamps with a unit, eight digits at a time. It leaves the rest to appendValue.
func appendPlain(data []byte, f *field, t token, c *columnar.Column) bool {
	size := t.end - t.start
	if f.plainFactor == 0 || size < 1 || size > 16 {
		return false
	}
	value, ok := leadingDigits(word(data, t.start), (size-1)&7+1)
	if size > 8 {
		low, lowOK := leadingDigits(word(data, t.end-8), 8)
		value, ok = value*1e8+low, ok && lowOK
	}
	if !ok || value > f.plainLimit {
		return false
	}
	c.Ints = append(c.Ints, value*f.plainFactor)
	return true
}

// leadingDigits reads the first count bytes of w, summing digits in pairs, then
// fours, then all eight.
func leadingDigits(w uint64, count int) (value int64, ok bool) {
	w = (w ^ lowBits*'0') << ((64 - 8*count) & 63)
	ok = (w|(w+lowBits*(0x7f-9)))&highBits == 0
	w = (w*10 + w>>8) & 0x00ff00ff00ff00ff
	w = (w*100 + w>>16) & 0x0000ffff0000ffff
	return int64(uint32(w*10000 + w>>32)), ok
}

// appendBare adds a number, true or false.
func appendBare(typ *columnar.Type, text []byte, c *columnar.Column) error {
	switch {
	case typ.Kind == columnar.Bytes:
		return errNotBase64
	case typ.Kind == columnar.Timestamp && typ.Unit == 0 && typ.Layout == "" && text[0] <= '9':
		return errNoUnit
	}
	return appendText(typ, text, c)
}

func appendText(typ *columnar.Type, text []byte, c *columnar.Column) error {
	if len(c.Data)+len(text) > math.MaxInt32 {
		return errColumnFull
	}
	switch typ.Kind {
	case columnar.String:
		c.AppendBytes(text)
		return nil
	case columnar.Bytes:
		return appendBase64(text, c)
	case columnar.Float64:
		value, err := scalar.ParseFloat(text)
		c.Floats = append(c.Floats, value)
		return err
	case columnar.Decimal:
		value, err := scalar.ParseDecimal(text, typ.Precision, typ.Scale)
		c.Decimals = append(c.Decimals, value)
		return err
	default:
		value, err := parseInts(typ, text)
		c.Ints = append(c.Ints, value)
		return err
	}
}

// parseInts reads a value of any type that is held in Column.Ints.
func parseInts(typ *columnar.Type, text []byte) (int64, error) {
	switch kind := typ.Kind; {
	case kind == columnar.Bool:
		return parseBool(text)
	case kind == columnar.Uint64:
		value, err := scalar.ParseUint(text)
		return int64(value), err
	case kind == columnar.Date && typ.Layout != "":
		return scalar.ParseDateLayout(text, typ.Layout)
	case kind == columnar.Date:
		return scalar.ParseDate(text)
	case typ.Unit != 0:
		return scalar.ParseTimestampUnit(text, typ.Unit)
	case typ.Layout != "":
		return scalar.ParseTimestampLayout(text, typ.Layout)
	case kind == columnar.Timestamp:
		return scalar.ParseTimestamp(text)
	}
	value, err := scalar.ParseInt(text)
	if typ.Kind == columnar.Int32 && value != int64(int32(value)) {
		return 0, errInt32Range
	}
	return value, err
}

func parseBool(text []byte) (int64, error) {
	switch string(text) {
	case "true":
		return 1, nil
	case "false":
		return 0, nil
	}
	return 0, errNotBool
}

// appendBase64 takes either alphabet, padded or not, as Protobuf's JSON does.
func appendBase64(text []byte, c *columnar.Column) error {
	encoding := base64.RawStdEncoding
	if bytes.IndexByte(text, '-') >= 0 || bytes.IndexByte(text, '_') >= 0 {
		encoding = base64.RawURLEncoding
	}
	decoded, err := encoding.AppendDecode(c.Data, bytes.TrimRight(text, "=\r\n"))
	if err != nil {
		return errNotBase64
	}
	c.Data, c.Offsets = decoded, append(c.Offsets, int32(len(decoded)))
	return nil
}

func (d *Decoder) appendList(element *field, pos int, c *columnar.Column) error {
	s := &d.scanner
	for pos = skipSpace(s.data, pos+1); s.data[pos] != ']'; {
		s.escaped = false
		end := s.value(pos, 0)
		if err := d.appendValue(element, token{pos, end, s.escaped}, c.Children[0]); err != nil {
			return err
		}
		if pos = skipSpace(s.data, end); s.data[pos] == ',' {
			pos = skipSpace(s.data, pos+1)
		}
	}
	c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
	return nil
}

func (d *Decoder) appendStruct(members *object, pos int, c *columnar.Column) error {
	members.scan(&d.scanner, pos) // It cannot fail: the whole record has been checked.
	return d.appendFields(members.fields, c.Children)
}

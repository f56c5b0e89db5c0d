package jsoncodec

import (
	"errors"
	"fmt"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

var (
	errNotArray  = errors.New("not an array")
	errNotObject = errors.New("not an object")
	errNested    = errors.New("not a single value: declare a list or a struct")
	errNoUnit    = errors.New("a number needs its unit: declare timestamp(s), timestamp(ms), timestamp(us) or timestamp(ns)")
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
	case f.key != nil && first == '{':
		return d.appendMap(f, t.start, c)
	case f.key != nil:
		err = errNotObject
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
		err = cell.AppendText(&f.typ, d.unescaped, c)
	default:
		err = cell.AppendText(&f.typ, data[t.start+1:t.end-1], c)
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
		return cell.ErrNotBase64
	case typ.Kind == columnar.Timestamp && typ.Unit == 0 && typ.Layout == "" && text[0] <= '9':
		return errNoUnit
	}
	return cell.AppendText(typ, text, c)
}

func (d *Decoder) appendList(element *field, pos int, c *columnar.Column) (err error) {
	s := &d.scanner
	for pos = skipSpace(s.data, pos+1); s.data[pos] != ']'; {
		if pos, err = d.appendItem(element, pos, c.Children[0]); err != nil {
			return err
		}
	}
	c.Offsets = append(c.Offsets, int32(c.Children[0].Len()))
	return nil
}

func (d *Decoder) appendMap(f *field, pos int, c *columnar.Column) (err error) {
	s, pairs := &d.scanner, c.Children[0]
	for pos = skipSpace(s.data, pos+1); s.data[pos] != '}'; {
		if pos, err = d.appendItem(f.key, pos, pairs.Children[0]); err != nil {
			return err
		}
		if pos, err = d.appendItem(f.element, pos, pairs.Children[1]); err != nil {
			return err
		}
	}
	c.Offsets = append(c.Offsets, int32(pairs.Len()))
	return nil
}

// appendItem adds the value at pos, and returns the position after it and its comma or colon.
func (d *Decoder) appendItem(f *field, pos int, c *columnar.Column) (int, error) {
	d.values += f.width
	if d.values > cell.MaxPerRecord {
		return 0, fmt.Errorf("column %q: %w", f.path, cell.ErrTooMany)
	}
	s := &d.scanner
	s.escaped = false
	end := s.value(pos, 0)
	err := d.appendValue(f, token{pos, end, s.escaped}, c)
	if pos = skipSpace(s.data, end); s.data[pos] == ',' || s.data[pos] == ':' {
		pos = skipSpace(s.data, pos+1)
	}
	return pos, err
}

func (d *Decoder) appendStruct(members *object, pos int, c *columnar.Column) error {
	members.scan(&d.scanner, pos) // It cannot fail: the whole record has been checked.
	return d.appendFields(members.fields, c.Children)
}

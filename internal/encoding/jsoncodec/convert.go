package jsoncodec

import (
	"errors"
	"fmt"
	"math"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

var (
	errNested = errors.New("not a single value: declare a list, a struct or a string")
	errNoUnit = errors.New("a number needs its unit: declare timestamp(s), timestamp(ms), timestamp(us) or timestamp(ns)")
	errNoDays = errors.New("a number needs its unit: declare date(days), or a layout such as date(20060102)")
)

// appendFields adds what the last scan found for each field.
func (d *Decoder) appendFields(fields []*field, columns []*columnar.Column) error {
	for i, f := range fields {
		switch data, t := d.scanner.data, &f.found; {
		case f.plainFactor != 0 && appendPlain(data, f, columns[i]):
		case f.typ.Kind == columnar.String && f.writer == nil && t.End != 0 && !t.Escaped && data[t.Start] == '"' &&
			len(columns[i].Data)+len(data) <= math.MaxInt32:
			columns[i].AppendBytes(data[t.Start+1 : t.End-1])
		default:
			if err := d.appendValue(f, *t, columns[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendValue adds a value whose syntax has been checked. After an error the
// column may hold part of a row, or a wrong one, and must be truncated.
func (d *Decoder) appendValue(f *field, t token, c *columnar.Column) error {
	data, kind := d.scanner.data, f.typ.Kind
	if t.End == 0 || data[t.Start] == 'n' {
		c.AppendNull()
		return nil
	}
	var err error
	switch first := data[t.Start]; {
	case kind == columnar.List || kind == columnar.Struct:
		return d.appendNested(f, t, c)
	case first == '"' && f.writer == nil && !isNumeric(kind):
		err = cell.AppendText(&f.spelling, d.unquoted(t), c)
	case first == '"':
		err = d.appendString(f, d.unquoted(t), c)
	case first == '{' && isNumeric(kind):
		err = d.appendVariableScale(f, t.Start, c)
	case first == '{' && kind == columnar.String && d.mayBeVariableScale(f):
		if d.appendVariableScale(f, t.Start, c) != nil { // It is some other object, and nothing was added.
			err = cell.AppendText(&f.spelling, data[t.Start:t.End], c)
		}
	case (first == '[' || first == '{') && kind != columnar.String:
		err = errNested
	case f.convertsTime:
		err = d.convertTime(f, data[t.Start:t.End], c)
	default:
		err = appendBare(&f.spelling, data[t.Start:t.End], c)
	}
	if err != nil {
		return valueError(f, data[t.Start:t.End], err)
	}
	return nil
}

// unquoted returns a string's text, which is valid until the next call.
func (d *Decoder) unquoted(t token) []byte {
	if t.Escaped {
		return d.unescape(t)
	}
	return d.scanner.data[t.Start+1 : t.End-1]
}

func (d *Decoder) unescape(t token) []byte {
	d.unescaped = appendUnescaped(d.unescaped[:0], d.scanner.data[t.Start+1:t.End-1])
	return d.unescaped
}

func (d *Decoder) appendString(f *field, text []byte, c *columnar.Column) error {
	switch kind := f.typ.Kind; {
	case f.writer != nil && f.writer.Name == decimalName && kind != columnar.Bytes:
		return d.appendUnscaled(f, text, f.writer.scale, c)
	case f.convertsTime:
		return d.convertTime(f, text, c)
	case isNumeric(kind):
		return d.appendQuotedNumber(f, text, c)
	}
	return cell.AppendText(&f.spelling, text, c)
}

func valueError(f *field, value []byte, reason error) error {
	oneLine := strings.NewReplacer("\n", " ", "\r", " ").Replace(excerpt(value))
	return fmt.Errorf("column %q: cannot read %s as %s: %w", f.path, oneLine, f.typ, reason)
}

// appendPlain adds a found value of 1 to 16 digits to a column of whole numbers or of
// timestamps with a unit, eight digits at a time. It leaves the rest to appendValue.
func appendPlain(data []byte, f *field, c *columnar.Column) bool {
	t := &f.found
	size := t.End - t.Start
	if size < 1 || size > 16 {
		return false
	}
	value, ok := leadingDigits(word(data, t.Start), (size-1)&7+1)
	if size > 8 {
		low, lowOK := leadingDigits(word(data, t.End-8), 8)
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

// appendBare adds a number, true or false, or to a string column any JSON.
func appendBare(typ *columnar.Type, text []byte, c *columnar.Column) error {
	switch {
	case typ.Kind == columnar.Bytes:
		return cell.ErrNotBase64
	case typ.Kind == columnar.Timestamp && typ.Unit == 0 && typ.Layout == "" && text[0] <= '9':
		return errNoUnit
	case typ.Kind == columnar.Date && typ.Unit == 0 && typ.Layout == "" && text[0] <= '9':
		return errNoDays
	}
	return cell.AppendText(typ, text, c)
}

package jsoncodec

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

// DecodeKey is [Decoder.Decode] for what [AppendKey] writes: one column's bare text
// or bytes, or a JSON array with a value for each of several.
func (d *Decoder) DecodeKey(key []byte, into *columnar.Batch) error {
	fields := d.record.fields
	if len(fields) == 1 && len(fields[0].typ.Fields) == 0 {
		return cell.EndRow(into, 1, appendBareKey(fields[0], key, into.Columns[0]))
	}
	return cell.EndRow(into, len(fields), d.appendJSONKey(key, into.Columns))
}

func appendBareKey(f *field, text []byte, c *columnar.Column) (err error) {
	switch {
	case f.typ.Kind == columnar.Bytes:
		c.AppendBytes(text)
	case !utf8.Valid(text):
		return valueError(f, fmt.Appendf(nil, "%q", excerpt(text)), errors.New("not UTF-8"))
	default:
		if err = cell.AppendText(&f.typ, text, c); err != nil {
			return valueError(f, fmt.Appendf(nil, "%q", excerpt(text)), err)
		}
	}
	return nil
}

func (d *Decoder) appendJSONKey(key []byte, columns []*columnar.Column) (err error) {
	s, fields := &d.scanner, d.record.fields
	s.load(key)
	d.values, d.connectWrote = 0, false
	d.bind(nil)
	pos := skipSpace(s.data, 0)
	if end := s.value(pos, 0); end == invalid || skipSpace(s.data, end) != len(key) {
		return d.notKey(key)
	}
	if len(fields) == 1 {
		_, err = d.appendItem(fields[0], pos, columns[0])
		return err
	}
	if s.data[pos] != '[' {
		return d.notKey(key)
	}
	pos = skipSpace(s.data, pos+1)
	for i, f := range fields {
		if s.data[pos] == ']' {
			return d.notKey(key)
		}
		if pos, err = d.appendItem(f, pos, columns[i]); err != nil {
			return err
		}
	}
	if s.data[pos] != ']' {
		return d.notKey(key)
	}
	return nil
}

func (d *Decoder) notKey(key []byte) error {
	var names []string
	for _, f := range d.record.fields {
		names = append(names, f.name)
	}
	if len(names) == 1 {
		return fmt.Errorf("column %q: %q is not JSON", names[0], excerpt(key))
	}
	return fmt.Errorf("%q is not a JSON array of %s", excerpt(key), strings.Join(names, ", "))
}

package jsoncodec

import (
	"errors"
	"fmt"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/cell"
)

var (
	errNotArray  = errors.New("not an array")
	errNotObject = errors.New("not an object")
	errNotPair   = errors.New("not a key and a value")
)

// appendNested adds a list, a map or a struct, or a string that holds one as JSON.
func (d *Decoder) appendNested(f *field, t token, c *columnar.Column) error {
	text := d.scanner.text(t)
	if d.AllowsUnavailable && string(text) == `"`+Unavailable+`"` {
		d.Unread = append(d.Unread, Cell{c, c.Len()})
		c.AppendNull()
		return nil
	}
	if text[0] == '"' {
		var err error
		t, err = d.enter(f, t)
		defer d.leave(f)
		if err != nil {
			return valueError(f, text, err)
		}
	}
	switch first := d.scanner.data[t.Start]; {
	case first == 'n':
		c.AppendNull()
		return nil
	case first == '{' && f.members != nil:
		return d.appendStruct(f.members, t.Start, c)
	case first == '{' && f.key != nil:
		return d.appendMap(f, t.Start, c)
	case first == '[' && f.key != nil && (f.key.typ.Kind != columnar.String || f.key.writer != nil):
		return d.appendPairs(f, t.Start, c)
	case f.members != nil || f.key != nil:
		return valueError(f, text, errNotObject)
	case first == '[':
		return d.appendList(f.element, t.Start, c)
	}
	return valueError(f, text, errNotArray)
}

// enter turns the decoder to the JSON inside a string, and checks it. Call leave afterwards, even after an error.
func (d *Decoder) enter(f *field, t token) (token, error) {
	f.inner.load(d.unquoted(t))
	d.scanner, f.inner = f.inner, d.scanner
	s := &d.scanner
	start := skipSpace(s.data, 0)
	end := s.value(start, 0)
	if end != invalid && skipSpace(s.data, end) != len(s.data)-paddingBytes {
		end = s.fail(end, "nothing more")
	}
	if end == invalid {
		return token{}, fmt.Errorf("the string is not JSON: at its byte %d, expected %s", s.failedAt, s.expected)
	}
	return token{Start: start, End: end}, nil
}

func (d *Decoder) leave(f *field) { d.scanner, f.inner = f.inner, d.scanner }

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
	d.entries.EndMap(c)
	return nil
}

// appendPairs adds a map as Connect writes one whose keys are not strings: [[1,"a"],[2,"b"]].
func (d *Decoder) appendPairs(f *field, pos int, c *columnar.Column) (err error) {
	s := &d.scanner
	for pos = skipSpace(s.data, pos+1); s.data[pos] != ']'; {
		var pair token
		if pair, pos = s.item(pos); s.data[pair.Start] != '[' {
			return valueError(f, s.text(pair), errNotPair)
		}
		at := skipSpace(s.data, pair.Start+1)
		for i, part := range [...]*field{f.key, f.element} {
			if s.data[at] == ']' || part.isKey && s.data[at] == 'n' {
				return valueError(f, s.text(pair), errNotPair)
			}
			if at, err = d.appendItem(part, at, c.Children[0].Children[i]); err != nil {
				return err
			}
		}
		if s.data[at] != ']' {
			return valueError(f, s.text(pair), errNotPair)
		}
	}
	d.entries.EndMap(c)
	return nil
}

// appendItem adds the value at pos, and returns the position after it and its comma or colon.
func (d *Decoder) appendItem(f *field, pos int, c *columnar.Column) (int, error) {
	d.values += f.width
	if d.values > cell.MaxPerRecord {
		return 0, fmt.Errorf("column %q: %w", f.path, cell.ErrTooMany)
	}
	t, next := d.scanner.item(pos)
	return next, d.appendValue(f, t, c)
}

func (d *Decoder) appendStruct(members *object, pos int, c *columnar.Column) error {
	members.scan(&d.scanner, pos) // It cannot fail: the whole record has been checked.
	if members.marks&miscasedName != 0 {
		if err := members.checkCase(&d.scanner, pos); err != nil {
			return err
		}
	}
	outer := d.connectWrote
	d.connectWrote = outer || members.marks.fromDebezium()
	err := d.appendFields(members.fields, c.Children)
	d.connectWrote = outer
	return err
}

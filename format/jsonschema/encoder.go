package jsonschema

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
)

func (s *schema) NewEncoder(columns columnar.Schema) (codec.Encoder, error) {
	if s.badPattern != nil {
		return nil, fmt.Errorf("cannot check rows against the schema, so rewrite its pattern in RE2's syntax: %w", s.badPattern)
	}
	e := &checkedEncoder{schema: s.root, bare: s.isBare(columns)}
	var err error
	switch {
	case !e.bare:
		e.root, err = newWriter(shapeOf(s.root), columnar.Type{Kind: columnar.Struct, Fields: columns}, "")
	case len(columns) == 1:
		e.root, err = newWriter(shapeOf(s.root), columns[0].Type, columns[0].Name+".")
	default:
		err = fmt.Errorf("the schema describes one value, and there are %d columns: `select` one", len(columns))
	}
	if err != nil {
		return nil, err
	}
	if s.isDerivedFrom(columns) {
		return derivedEncoder{jsoncodec.NewEncoder(columns), e}, nil
	}
	return e, nil
}

// isDerivedFrom compares values, since a registry respells a schema's text.
func (s *schema) isDerivedFrom(columns columnar.Schema) bool {
	text, err := derive(s.Name(), columns)
	if err != nil {
		return false
	}
	derived, err := objects{}.read("", text)
	return err == nil && reflect.DeepEqual(derived, s.objects.at(s.root, "").members)
}

// derivedEncoder checks only rows with a float that JSON has no number for. All others fit.
type derivedEncoder struct {
	plain   *jsoncodec.Encoder
	checked *checkedEncoder
}

func (e derivedEncoder) AppendRow(dst []byte, columns []*columnar.Column, row int) ([]byte, error) {
	if !allFinite(columns[:len(e.checked.root.members)], row, row+1) {
		return e.checked.AppendRow(dst, columns, row)
	}
	return e.plain.AppendRow(dst, columns, row), nil
}

func allFinite(columns []*columnar.Column, start, end int) bool {
	for _, c := range columns {
		switch kind := c.Type.Kind; {
		case kind == columnar.Float64 && slices.ContainsFunc(c.Floats[start:end], func(v float64) bool { return math.IsNaN(v) || math.IsInf(v, 0) }),
			kind == columnar.List && !allFinite(c.Children, int(c.Offsets[start]), int(c.Offsets[end])),
			kind == columnar.Struct && !allFinite(c.Children, start, end):
			return false
		}
	}
	return true
}

type checkedEncoder struct {
	schema *jsonschema.Schema
	root   *writer
	bare   bool
}

func (e *checkedEncoder) AppendRow(dst []byte, columns []*columnar.Column, row int) (out []byte, err error) {
	if e.bare {
		out = e.root.appendValue(dst, columns[0], row)
	} else {
		out = e.root.appendObject(dst, columns, row)
	}
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(out[len(dst):]))
	if err == nil {
		err = e.schema.Validate(value)
	}
	if err != nil {
		return dst, fmt.Errorf("the row does not fit the JSON Schema: %w", oneLine(err))
	}
	return out, nil
}

// writer spells values as jsoncodec does, but for the nulls that it leaves out.
type writer struct {
	leadIn    []byte
	omitsNull bool
	members   []*writer
	item      *writer
}

func leadIn(name string) []byte {
	quoted, _ := json.Marshal(name) // A string always has a spelling.
	return append(quoted, ':')
}

func newWriter(sh shape, t columnar.Type, prefix string) (w *writer, err error) {
	w = new(writer)
	switch {
	case t.IsMap():
		w.item, err = newWriter(sh.values(), t.Fields[0].Type.Fields[1].Type, prefix)
	case t.Kind == columnar.List:
		w.item, err = newWriter(sh.items(), t.Fields[0].Type, prefix)
	case t.Kind == columnar.Struct:
		for _, f := range t.Fields {
			property := sh.property(f.Name)
			if len(property) == 0 && sh.isClosed() {
				return nil, fmt.Errorf("column %q is not a property that the schema allows: `select` only those that it has", prefix+f.Name)
			}
			member, err := newWriter(property, f.Type, prefix+f.Name+".")
			if err != nil {
				return nil, err
			}
			member.leadIn, member.omitsNull = leadIn(f.Name), !sh.requires(f.Name) && !sh.allowsNull(f.Name)
			w.members = append(w.members, member)
		}
	}
	return w, err
}

func (w *writer) appendObject(dst []byte, columns []*columnar.Column, row int) []byte {
	dst = append(dst, '{')
	for i, member := range w.members {
		if !member.omitsNull || !columns[i].IsNull(row) {
			dst = append(member.appendValue(append(dst, member.leadIn...), columns[i], row), ',')
		}
	}
	return closeWith(dst, '}')
}

func (w *writer) appendValue(dst []byte, c *columnar.Column, row int) []byte {
	switch {
	case c.IsNull(row):
		return append(dst, "null"...)
	case c.Type.Kind == columnar.Struct:
		return w.appendObject(dst, c.Children, row)
	case c.Type.IsMap():
		dst = append(dst, '{')
		for entry := int(c.Offsets[row]); entry < int(c.Offsets[row+1]); entry++ {
			start := len(dst)
			if dst = appendScalar(dst, c.Children[0].Children[0], entry); dst[start] != '"' {
				dst = append(slices.Insert(dst, start, '"'), '"')
			}
			dst = append(w.item.appendValue(append(dst, ':'), c.Children[0].Children[1], entry), ',')
		}
		return closeWith(dst, '}')
	case c.Type.Kind == columnar.List:
		dst = append(dst, '[')
		for item := c.Offsets[row]; item < c.Offsets[row+1]; item++ {
			dst = append(w.item.appendValue(dst, c.Children[0], int(item)), ',')
		}
		return closeWith(dst, ']')
	}
	return appendScalar(dst, c, row)
}

func closeWith(dst []byte, bracket byte) []byte {
	return append(bytes.TrimSuffix(dst, []byte(",")), bracket)
}

// appendScalar has jsoncodec write an object of one unnamed column, and keeps the value.
func appendScalar(dst []byte, c *columnar.Column, row int) []byte {
	start := len(dst)
	dst = jsoncodec.NewEncoder(columnar.Schema{{Type: c.Type}}).AppendRow(dst, []*columnar.Column{c}, row)
	return append(dst[:start], dst[start+len(`{"":`):len(dst)-1]...)
}

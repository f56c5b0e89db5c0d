package jsonschema

import (
	"bytes"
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
	e.row.Type = columnar.Type{Kind: columnar.Struct, Fields: columns}
	var err error
	switch {
	case !e.bare:
		e.omit, err = omissionsOf(shapeOf(s.root), e.row.Type, "")
	case len(columns) == 1:
		e.omit, err = omissionsOf(shapeOf(s.root), columns[0].Type, columns[0].Name+".")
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
	if !allFinite(columns[:len(e.checked.row.Type.Fields)], row, row+1) {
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
	omit   *jsoncodec.Omissions
	bare   bool
	// row shows the columns as the fields of a struct.
	row columnar.Column
}

func (e *checkedEncoder) AppendRow(dst []byte, columns []*columnar.Column, row int) ([]byte, error) {
	e.row.Children = columns[:len(e.row.Type.Fields)]
	c := &e.row
	if e.bare {
		c = columns[0]
	}
	out := jsoncodec.AppendValue(dst, c, row, e.omit)
	value, err := jsonschema.UnmarshalJSON(bytes.NewReader(out[len(dst):]))
	if err == nil {
		err = e.schema.Validate(value)
	}
	if err != nil {
		return dst, fmt.Errorf("the row does not fit the JSON Schema: %w", oneLine(err))
	}
	return out, nil
}

// omissionsOf finds the properties that may be absent, but not null.
func omissionsOf(sh shape, t columnar.Type, prefix string) (*jsoncodec.Omissions, error) {
	if t.Kind == columnar.List {
		items, itemType := sh.items(), t.Fields[0].Type
		if t.IsMap() {
			items, itemType = sh.values(), itemType.Fields[1].Type
		}
		item, err := omissionsOf(items, itemType, prefix)
		return &jsoncodec.Omissions{Below: []*jsoncodec.Omissions{item}}, err
	}
	omit := new(jsoncodec.Omissions)
	for _, f := range t.Fields {
		property := sh.property(f.Name)
		if len(property) == 0 && sh.isClosed() {
			return nil, fmt.Errorf("column %q is not a property that the schema allows: `select` only those that it has", prefix+f.Name)
		}
		member, err := omissionsOf(property, f.Type, prefix+f.Name+".")
		if err != nil {
			return nil, err
		}
		member.IfNull = !sh.requires(f.Name) && !sh.allowsNull(f.Name)
		omit.Below = append(omit.Below, member)
	}
	return omit, nil
}

package jsonschema

import (
	"errors"
	"fmt"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

const noOneType = "has no one type"

func (s *schema) Columns() (columnar.Schema, error) {
	root, walk := shapeOf(s.root), columnWalk{objects: s.objects}
	switch {
	case root.jsonType() == "object" && root.hasProperties():
		return walk.properties(root, "", 1)
	case root.jsonType() == "object" && len(root.values()) == 0:
		return nil, errors.New("the schema lists no properties: declare `columns`")
	}
	t, err := walk.typeOf(root, s.column, 1)
	switch {
	case err != nil:
		return nil, err
	case t.Kind == columnar.Struct:
		return t.Fields, nil
	}
	return columnar.Schema{{Name: s.column, Type: t}}, nil
}

type columnWalk struct {
	objects objects
	visits  int
}

func refuse(path, reason string) error {
	return fmt.Errorf("property %q %s: declare `columns`, with a type for it or without it", path, reason)
}

func (w *columnWalk) properties(sh shape, prefix string, depth int) (columns columnar.Schema, err error) {
	seen := map[string]bool{}
	for _, s := range sh {
		for _, name := range w.objects.at(s, "/properties").order {
			if seen[name] || s.Properties[name] == nil {
				continue
			}
			seen[name] = true
			t, err := w.typeOf(sh.property(name), prefix+name, depth)
			if err != nil {
				return nil, err
			}
			columns = append(columns, columnar.Field{Name: name, Type: t})
		}
	}
	if len(columns) == 0 {
		return nil, refuse(prefix+"*", noOneType)
	}
	return columns, nil
}

func (w *columnWalk) typeOf(sh shape, path string, depth int) (t columnar.Type, err error) {
	switch w.visits++; {
	case depth > codec.MaxDepth:
		return t, refuse(path, fmt.Sprintf("is recursive, or nests more than %d deep", codec.MaxDepth))
	case w.visits > codec.MaxColumns:
		return t, refuse(path, fmt.Sprintf("takes the schema past %d columns", codec.MaxColumns))
	}
	switch name := sh.jsonType(); {
	case name == "boolean":
		t.Kind = columnar.Bool
	case name == "integer":
		t.Kind = columnar.Int64
	case name == "number":
		t.Kind = columnar.Float64
	case name == "string":
		t.Kind = w.stringKind(sh)
	case name == "array":
		t, err = w.typeOf(sh.items(), path, depth+1)
		t = columnar.ListOf(t)
	case name == "object" && sh.hasProperties():
		t.Kind = columnar.Struct
		t.Fields, err = w.properties(sh, path+".", depth+1)
	case name == "object" && len(sh.values()) > 0:
		t, err = w.typeOf(sh.values(), path, depth+2)
		t = columnar.MapOf(columnar.Type{Kind: columnar.String}, t)
	default:
		return w.commonType(sh, path, depth)
	}
	return t, err
}

// commonType takes a choice whose branches all have the same type, such as documented constants.
func (w *columnWalk) commonType(sh shape, path string, depth int) (common columnar.Type, err error) {
	at := slices.IndexFunc(sh, func(s *jsonschema.Schema) bool { return len(choices(s)) > 1 })
	if at < 0 {
		return common, refuse(path, noOneType)
	}
	for i, branch := range choices(sh[at]) {
		t, err := w.typeOf(shapeOf(branch), path, depth+1)
		if err != nil {
			return t, err
		}
		if i > 0 && !t.Equal(common) {
			return t, refuse(path, noOneType)
		}
		common = t
	}
	return common, nil
}

func (w *columnWalk) stringKind(sh shape) columnar.Kind {
	for _, s := range sh {
		switch keywords := w.objects.at(s, "").members; {
		case keywords["format"] == "date-time":
			return columnar.Timestamp
		case keywords["format"] == "date":
			return columnar.Date
		case keywords["contentEncoding"] == "base64":
			return columnar.Bytes
		}
	}
	return columnar.String
}

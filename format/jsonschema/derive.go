package jsonschema

import (
	"encoding/json"
	"fmt"
	"strings"

	"github.com/varve-stream/varve/columnar"
)

var derivedTypes = map[columnar.Kind]struct{ name, keywords string }{
	columnar.Bool: {name: "boolean"}, columnar.Int32: {name: "integer"}, columnar.Int64: {name: "integer"},
	columnar.Uint64: {name: "integer"}, columnar.Float64: {name: "number"}, columnar.Decimal: {name: "number"},
	columnar.String:    {name: "string"},
	columnar.Bytes:     {"string", `,"contentEncoding":"base64"`},
	columnar.Date:      {"string", `,"format":"date"`},
	columnar.Timestamp: {"string", `,"format":"date-time"`},
}

// derive closes every object, since a registry takes a new property of an open one for an incompatible change.
func derive(name string, columns columnar.Schema) (string, error) {
	return fmt.Sprintf(`{"$schema":"http://json-schema.org/draft-07/schema#","title":%s,"type":"object"%s}`, quote(name), deriveProperties(columns)), nil
}

func deriveProperties(columns columnar.Schema) string {
	properties := make([]string, len(columns))
	for i, f := range columns {
		properties[i] = quote(f.Name) + ":" + deriveType(f.Type)
	}
	return `,"properties":{` + strings.Join(properties, ",") + `},"additionalProperties":false`
}

func deriveType(t columnar.Type) string {
	derived := derivedTypes[t.Kind]
	switch {
	case t.IsMap():
		derived.name, derived.keywords = "object", `,"additionalProperties":`+deriveType(t.Fields[0].Type.Fields[1].Type)
	case t.Kind == columnar.List:
		derived.name, derived.keywords = "array", `,"items":`+deriveType(t.Fields[0].Type)
	case t.Kind == columnar.Struct:
		derived.name, derived.keywords = "object", deriveProperties(t.Fields)
	}
	return `{"type":["null","` + derived.name + `"]` + derived.keywords + "}"
}

func quote(text string) string {
	quoted, _ := json.Marshal(text) // A string always has a spelling.
	return string(quoted)
}

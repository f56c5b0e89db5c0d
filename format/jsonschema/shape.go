package jsonschema

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// shape is all the schemas that one value must satisfy when it is not null.
type shape []*jsonschema.Schema

// shapeOf follows $ref, allOf, and each choice between null and one other schema.
func shapeOf(schemas ...*jsonschema.Schema) (all shape) {
	seen := map[*jsonschema.Schema]bool{nil: true}
	var add func(...*jsonschema.Schema)
	add = func(schemas ...*jsonschema.Schema) {
		for _, s := range schemas {
			if seen[s] {
				continue
			}
			seen[s] = true
			add(s.Ref)
			add(s.AllOf...)
			all = append(all, s)
			if len(choices(s)) == 1 {
				add(choices(s)...)
			}
		}
	}
	add(schemas...)
	return all
}

// choices returns the branches of oneOf and anyOf that are more than null.
func choices(s *jsonschema.Schema) []*jsonschema.Schema {
	return slices.DeleteFunc(slices.Concat(s.OneOf, s.AnyOf), func(branch *jsonschema.Schema) bool {
		return branch.Types != nil && slices.Equal(branch.Types.ToStrings(), []string{"null"})
	})
}

// jsonType returns the one type besides null that the shape names or implies, or nothing.
func (sh shape) jsonType() string {
	common := []string{"boolean", "integer", "number", "string", "array", "object"}
	all := len(common)
	for _, s := range sh {
		if allowed := typesOf(s); allowed != nil {
			common = slices.DeleteFunc(common, func(t string) bool {
				return !slices.Contains(allowed, t) && (t != "integer" || !slices.Contains(allowed, "number"))
			})
		}
	}
	switch {
	case len(common) == 1:
		return common[0]
	case slices.Equal(common, []string{"integer", "number"}):
		return "number"
	case len(common) == all && (sh.hasProperties() || len(sh.values()) > 0):
		return "object"
	case len(common) == all && len(sh.items()) > 0:
		return "array"
	}
	return ""
}

func typesOf(s *jsonschema.Schema) (types []string) {
	var values []any
	switch {
	case s.Types != nil:
		return s.Types.ToStrings()
	case s.Enum != nil:
		values = s.Enum.Values
	case s.Const != nil:
		values = []any{*s.Const}
	}
	for _, value := range values {
		t := "null"
		switch value := value.(type) {
		case bool:
			t = "boolean"
		case string:
			t = "string"
		case []any:
			t = "array"
		case map[string]any:
			t = "object"
		case json.Number:
			t = "integer"
			if strings.ContainsAny(string(value), ".eE") {
				t = "number"
			}
		}
		types = append(types, t)
	}
	return types
}

func (sh shape) below(pick func(*jsonschema.Schema) any) shape {
	var found []*jsonschema.Schema
	for _, s := range sh {
		if inner, ok := pick(s).(*jsonschema.Schema); ok {
			found = append(found, inner)
		}
	}
	return shapeOf(found...)
}

func (sh shape) property(name string) shape {
	return sh.below(func(s *jsonschema.Schema) any { return s.Properties[name] })
}

func (sh shape) values() shape {
	return sh.below(func(s *jsonschema.Schema) any { return s.AdditionalProperties })
}

// items is empty for a tuple.
func (sh shape) items() shape {
	return sh.below(func(s *jsonschema.Schema) any {
		if s.Items2020 != nil && len(s.PrefixItems) == 0 {
			return s.Items2020
		}
		return s.Items
	})
}

func (sh shape) hasProperties() bool {
	return slices.ContainsFunc(sh, func(s *jsonschema.Schema) bool { return len(s.Properties) > 0 })
}

func (sh shape) requires(name string) bool {
	return slices.ContainsFunc(sh, func(s *jsonschema.Schema) bool { return slices.Contains(s.Required, name) })
}

func (sh shape) isClosed() bool {
	return slices.ContainsFunc(sh, func(s *jsonschema.Schema) bool {
		return s.AdditionalProperties == false && len(s.PatternProperties) == 0
	})
}

// allowsNull asks the schemas that describe a property, not their branches.
func (sh shape) allowsNull(name string) bool {
	return !slices.ContainsFunc(sh, func(s *jsonschema.Schema) bool {
		property := s.Properties[name]
		if property == nil {
			property, _ = s.AdditionalProperties.(*jsonschema.Schema)
		}
		return property != nil && property.Validate(nil) != nil
	})
}

package op

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Names is a set of column names.
type Names map[string]bool

// With returns a copy that has more.
func (s Names) With(more ...string) Names {
	union := make(Names, len(s)+len(more))
	for name := range s {
		union[name] = true
	}
	for _, name := range more {
		union[name] = true
	}
	return union
}

// Of returns the fields of a schema that are in the set.
func (s Names) Of(schema columnar.Schema) columnar.Schema {
	return slices.DeleteFunc(slices.Clone(schema), func(f columnar.Field) bool { return !s[f.Name] })
}

// ContainsAll reports whether a list has every wanted name.
func ContainsAll(list, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(name string) bool { return !slices.Contains(list, name) })
}

// SortedUnion has each name once.
func SortedUnion(lists ...[]string) []string {
	union := slices.Concat(lists...)
	slices.Sort(union)
	return slices.Compact(union)
}

// NamesIn returns the set of some schemas' names.
func NamesIn(schemas ...columnar.Schema) Names {
	return Names{}.With(slices.Concat(schemas...).Names()...)
}

// SharedNames returns the names in a that b has too.
func SharedNames(a, b columnar.Schema) []string {
	return slices.DeleteFunc(a.Names(), func(name string) bool { return b.Index(name) < 0 })
}

// SharedFields returns the fields of a that b has too, with the same type.
func SharedFields(a, b columnar.Schema) columnar.Schema {
	return slices.DeleteFunc(slices.Clone(a), func(f columnar.Field) bool {
		at := b.Index(f.Name)
		return at < 0 || !b[at].Type.Equal(f.Type) && !IsUntyped(f) && !IsUntyped(b[at])
	})
}

// HeldType drops how input spells a type, which stored state does not depend on.
func HeldType(t columnar.Type) columnar.Type {
	t.Unit, t.Layout, t.Fields = 0, "", HeldSchema(t.Fields)
	return t
}

// HeldSchema is HeldType for each field.
func HeldSchema(schema columnar.Schema) columnar.Schema {
	schema = slices.Clone(schema)
	for i := range schema {
		schema[i].Type = HeldType(schema[i].Type)
	}
	return schema
}

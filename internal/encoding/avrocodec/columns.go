package avrocodec

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

var primitiveColumns = [...]columnar.Kind{
	kindNull: columnar.String, kindBoolean: columnar.Bool, kindInt: columnar.Int32, kindLong: columnar.Int64,
	kindFloat: columnar.Float64, kindDouble: columnar.Float64, kindBytes: columnar.Bytes, kindString: columnar.String,
	kindFixed: columnar.Bytes, kindEnum: columnar.String, kindRecord: columnar.Struct, kindArray: columnar.List,
	kindMap: columnar.List, kindUnion: columnar.Struct,
}

// columnKind is the kind of column that suits a type best.
func (n *node) columnKind() columnar.Kind {
	switch n.meaning {
	case meansDate:
		return columnar.Date
	case meansTimestamp:
		return columnar.Timestamp
	case meansDecimal:
		return columnar.Decimal
	case meansUUID:
		return columnar.String
	}
	return cmp.Or(n.spells, primitiveColumns[n.kind])
}

func (s *schema) Columns() (columnar.Schema, error) {
	if len(s.row().fields) == 0 {
		return nil, errors.New("the Avro record has no fields, so it gives no columns")
	}
	var m mapper
	t, err := m.typeOf(s.row(), "", 0)
	return t.Fields, err
}

// mapper finds the types of columns.
type mapper struct {
	count int
	// open are the records that enclose the current type.
	open []*node
}

func (m *mapper) typeOf(n *node, path string, depth int) (t columnar.Type, err error) {
	if n.kind == kindUnion && n.choices() < 2 {
		if i := slices.IndexFunc(n.branches, func(b *node) bool { return b.kind != kindNull }); i >= 0 {
			return m.typeOf(n.branches[i], path, depth)
		}
		n = &node{kind: kindNull}
	}
	if why := m.obstacle(n, depth); why != "" {
		return t, errorAt(path, "%s: declare `columns` without it", why)
	}
	m.count++
	t.Kind = n.columnKind()
	members := n.fields
	switch {
	case n.meaning == meansDecimal:
		t.Precision, t.Scale = min(n.precision, columnar.MaxPrecision), n.scale
	case n.isVariableDecimal() && depth > 0:
		return columnar.Type{Kind: columnar.Decimal, Precision: columnar.MaxPrecision, Scale: variableScale}, nil
	case n.kind == kindArray:
		t, err = m.typeOf(n.item, path, depth+1)
		return columnar.ListOf(t), err
	case n.kind == kindMap:
		m.count += 2
		t, err = m.typeOf(n.item, path, depth+2)
		return columnar.MapOf(columnar.Type{Kind: columnar.String}, t), err
	case n.kind == kindRecord:
		m.open = append(m.open, n)
		defer func() { m.open = m.open[:len(m.open)-1] }()
	case n.kind == kindUnion:
		for i, name := range n.branchNames() {
			if name != "" {
				members = append(members, field{name: name, typ: n.branches[i]})
			}
		}
	}
	for _, f := range members {
		member, err := m.typeOf(f.typ, codec.Join(path, f.name), depth+1)
		if err != nil {
			return columnar.Type{}, err
		}
		t.Fields = append(t.Fields, columnar.Field{Name: f.name, Type: member})
	}
	return t, nil
}

// obstacle says why no column holds a type, if none does.
func (m *mapper) obstacle(n *node, depth int) string {
	switch {
	case slices.Contains(m.open, n):
		return fmt.Sprintf("%s is recursive", n)
	case depth > codec.MaxDepth:
		return fmt.Sprintf("it nests more than %d deep", codec.MaxDepth)
	case m.count > codec.MaxColumns:
		return fmt.Sprintf("it takes the schema past %d columns", codec.MaxColumns)
	case n.kind == kindRecord && len(n.fields) == 0:
		return fmt.Sprintf("%s has no fields", n)
	case n.meaning == meansDecimal && (n.scale < 0 || n.scale > columnar.MaxPrecision):
		return fmt.Sprintf("%s has a scale outside 0 to %d", n, columnar.MaxPrecision)
	}
	return ""
}

// branchNames names the fields of the struct that holds a union. Null has no name.
// Types that share a short name keep their namespaces.
func (n *node) branchNames() []string {
	names, uses := make([]string, len(n.branches)), map[string]int{}
	for i, b := range n.branches {
		names[i] = shortName(b.name)
		if b.name == "" && b.kind != kindNull {
			names[i] = kindNames[b.kind]
		}
		uses[names[i]]++
	}
	for i, b := range n.branches {
		if uses[names[i]] > 1 && b.name != "" {
			names[i] = strings.ReplaceAll(b.name, ".", "_")
			for uses[names[i]] > 0 {
				names[i] += "_"
			}
			uses[names[i]]++
		}
	}
	return names
}

// spread returns the field of t for each branch of a union, or -1. It returns nil
// unless t is a struct that names some branch of a union with several choices.
func (n *node) spread(t columnar.Type) []int {
	if t.Kind != columnar.Struct || n.choices() < 2 {
		return nil
	}
	ordinals := make(map[string]int, len(t.Fields))
	for i, f := range t.Fields {
		ordinals[f.Name] = i + 1
	}
	var slots []int
	for _, name := range n.branchNames() {
		slots = append(slots, ordinals[name]-1)
	}
	if slices.Max(slots) < 0 {
		return nil
	}
	return slots
}

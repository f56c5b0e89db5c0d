package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// unwrap gives what an [ast.Node] holds. It gives any other message back, and an empty node too.
func unwrap(m proto.Message) proto.Message {
	if n, ok := m.(*ast.Node); ok && n.GetNode() != nil {
		r := n.ProtoReflect()
		return r.Get(r.WhichOneof(r.Descriptor().Oneofs().Get(0))).Message().Interface()
	}
	return m
}

// eachField visits the fields that are set, in a fixed order, which protobuf's own Range does not have.
func eachField(m proto.Message, visit func(protoreflect.FieldDescriptor, protoreflect.Value)) {
	r := m.ProtoReflect()
	if _, isEmpty := m.(*ast.Node); isEmpty {
		return
	}
	for fields, i := r.Descriptor().Fields(), 0; i < fields.Len(); i++ {
		if f := fields.Get(i); r.Has(f) {
			visit(f, r.Get(f))
		}
	}
}

func eachChild(m proto.Message, visit func(proto.Message)) {
	eachField(unwrap(m), func(f protoreflect.FieldDescriptor, v protoreflect.Value) {
		if f.Message() != nil && f.IsList() {
			for i := range v.List().Len() {
				visit(unwrap(v.List().Get(i).Message().Interface()))
			}
		} else if f.Message() != nil {
			visit(unwrap(v.Message().Interface()))
		}
	})
}

// walk visits every part of a tree, innermost first.
func walk(m proto.Message, visit func(proto.Message)) {
	eachChild(m, func(child proto.Message) { walk(child, visit) })
	visit(unwrap(m))
}

// place is the byte offset of a part, or else the least that a part within it has. It is -1 if none has.
func place(m proto.Message) int {
	if located, ok := unwrap(m).(interface{ GetLocation() int32 }); ok && located.GetLocation() >= 0 {
		return int(located.GetLocation())
	}
	at := -1
	eachChild(m, func(child proto.Message) {
		if inner := place(child); inner >= 0 && (at < 0 || inner < at) {
			at = inner
		}
	})
	return at
}

// same reports whether two expressions are written alike, but for how they name the columns of this scope.
func (s *scope) same(a, b proto.Message) bool { return s.alike(unwrap(a), unwrap(b), true) }

func (s *scope) alike(a, b proto.Message, isInScope bool) bool {
	s.spend(1, 0)
	if a.ProtoReflect().Descriptor() != b.ProtoReflect().Descriptor() {
		return false
	}
	if ref, ok := a.(*ast.ColumnRef); ok && isInScope {
		first, _ := s.resolve(ref)
		second, _ := s.resolve(b.(*ast.ColumnRef))
		return first.expr.String() == second.expr.String()
	}
	_, isQuery := a.(*ast.SelectStmt)
	valuesOfA, childrenOfA := split(a)
	valuesOfB, childrenOfB := split(b)
	return slices.Equal(valuesOfA, valuesOfB) &&
		slices.EqualFunc(childrenOfA, childrenOfB, func(a, b proto.Message) bool { return s.alike(a, b, isInScope && !isQuery) })
}

// split gives a part's own values without its places, with the shape of the rest, and its children.
func split(m proto.Message) (values []any, children []proto.Message) {
	eachField(m, func(f protoreflect.FieldDescriptor, v protoreflect.Value) {
		switch name := string(f.Name()); {
		case name == "location" || strings.HasSuffix(name, "list_start") || strings.HasSuffix(name, "list_end"):
		case f.IsList():
			values = append(values, name, v.List().Len())
		case f.Message() != nil:
			values = append(values, name)
		default:
			values = append(values, name, v.Interface())
		}
	})
	eachChild(m, func(child proto.Message) { children = append(children, child) })
	return values, children
}

func texts(nodes []*ast.Node) []string {
	return rel.Map(nodes, func(n *ast.Node) string { return n.GetString_().GetSval() })
}

// builtinName is that of a function, an operator or a type.
func builtinName(parts []*ast.Node, at int) string {
	names := texts(parts)
	if len(names) > 2 || len(names) == 2 && names[0] != "pg_catalog" {
		fail(at, "there are no schemas: write %s by itself", names[len(names)-1])
	}
	return names[len(names)-1]
}

func isStar(n *ast.Node) bool {
	fields := n.GetColumnRef().GetFields()
	return len(fields) > 0 && fields[len(fields)-1].GetAStar() != nil
}

// bareName is the name of a reference that has no table, or empty.
func bareName(n *ast.Node) string {
	if fields := n.GetColumnRef().GetFields(); len(fields) == 1 {
		return fields[0].GetString_().GetSval()
	}
	return ""
}

func isSetOperation(q *ast.SelectStmt) bool { return q.Larg != nil }

func mentionedIn(tree *ast.SelectStmt) map[string]bool {
	names := map[string]bool{}
	walk(tree, func(m proto.Message) {
		if ref, ok := m.(*ast.ColumnRef); ok {
			names[texts(ref.Fields)[len(ref.Fields)-1]] = true
		}
	})
	return names
}

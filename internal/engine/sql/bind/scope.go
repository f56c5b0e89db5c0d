package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// field is a column as the query's text knows it.
type field struct {
	name string
	expr *rel.Expr
	// isHidden keeps it out of a star.
	isHidden bool
	// key, if not empty, is the primary key that decides its value.
	key rel.Columns
	// at is the place of a query's result, and literal is the result if it is one whose type a set operation may still decide.
	at      int
	literal *rel.Expr
}

// table is what can stand before a dot.
type table struct {
	name   string
	at     int
	fields []field
	// whole, if not nil, is what the name means by itself, as with unnest(tags) AS tag.
	whole *rel.Expr
}

// namespace has the tables that a reference can name, and the fields that it can name without one.
type namespace struct {
	tables []table
	fields []field
}

func (n namespace) and(other namespace) namespace {
	return namespace{slices.Concat(n.tables, other.tables), slices.Concat(n.fields, other.fields)}
}

// scope is one clause of one block: what it can name, and what it may call.
type scope struct {
	*binder
	namespace
	outer *scope
	path  string
	with  []*common
	// block is the query that it is part of, and isInputSorted says that this reads a subquery with an ORDER BY.
	block         *ast.SelectStmt
	isInputSorted bool

	// clause says in messages where this is. Each of the rest collects calls of one kind, and is nil where they are not allowed.
	clause  string
	groups  *grouping
	windows *windowing
	sets    *unnesting
}

// in is the scope of a clause that allows only plain expressions.
func (s *scope) in(clause string) *scope {
	inner := *s
	inner.clause, inner.groups, inner.windows, inner.sets = clause, nil, nil, nil
	return &inner
}

// seeing is [scope.in] with other names.
func (s *scope) seeing(names namespace, clause string) *scope {
	inner := s.in(clause)
	inner.namespace = names
	return inner
}

// node makes a node of this block.
func (s *scope) node(op rel.Op, at int, inputs ...*rel.Node) *rel.Node {
	return s.admit(rel.New(op, s.path, max(at, 0), inputs...))
}

func (s *scope) filter(input *rel.Node, at int, conditions ...*rel.Expr) *rel.Node {
	if conditions = rel.Conjuncts(conditions...); len(conditions) == 0 {
		return input
	}
	return s.node(rel.Filter{Conditions: conditions}, at, input)
}

func (s *scope) project(input *rel.Node, at int, items []rel.Item) *rel.Node {
	return s.node(rel.Project{Items: byName(items)}, at, input)
}

func byName(items []rel.Item) []rel.Item {
	return slices.SortedFunc(slices.Values(items), func(a, b rel.Item) int { return strings.Compare(a.Name, b.Name) })
}

// ident is a name that refers to something. The parser has folded it unless it was quoted.
type ident struct {
	name, typed string
	at          int
}

// identAt is the name that comes some dots after a place.
func (b *binder) identAt(name string, at int32, dots int) ident {
	return ident{name, b.script.typed(b.script.index(int(at)) + 2*dots), int(at)}
}

func (id ident) isQuoted() bool { return strings.HasPrefix(id.typed, `"`) }

// find gives the items that a name refers to: those that have just that name, or else those that have it in another case.
// How the name was typed is not in the canonical text, so it can cause a refusal, but never another choice.
func find[T interface{ label() string }](id ident, items []T) []T {
	var exact, folded []T
	for _, item := range items {
		if item.label() == id.name {
			exact = append(exact, item)
		} else if strings.EqualFold(item.label(), id.name) && !strings.ContainsFunc(id.name, func(r rune) bool { return 'A' <= r && r <= 'Z' }) {
			folded = append(folded, item)
		}
	}
	switch {
	case len(exact) > 0 && slices.ContainsFunc(folded, func(item T) bool { return item.label() == id.typed }):
		fail(id.at, "%s could mean %q or %q: put the one that you mean in double quotes", id.typed, id.typed, id.name)
	case len(exact) > 0:
		return exact
	case len(folded) > 0 && id.isQuoted():
		fail(id.at, "nothing is named %q, and a name in quotes must match in case too: did you mean %q?", id.name, folded[0].label())
	}
	return folded
}

// findOne is [find] for a name that must not be ambiguous.
func findOne[T interface{ label() string }](id ident, items []T) (item T, ok bool) {
	found := find(id, items)
	switch {
	case len(found) == 0:
		return item, false
	case len(found) > 1 && found[0].label() != found[1].label():
		fail(id.at, "%s could mean %q or %q: put the one that you mean in double quotes", id.name, found[0].label(), found[1].label())
	case len(found) > 1:
		fail(id.at, "more than one column is named %q: put a table's name before it, or give them other names with AS", id.name)
	}
	return found[0], true
}

// plainName lets [find] search a list of names.
type plainName string

func (n plainName) label() string { return string(n) }
func (f field) label() string     { return f.name }
func (t table) label() string     { return t.name }

func plainNames(names []string) []plainName {
	return rel.Map(names, func(name string) plainName { return plainName(name) })
}

// resolve finds a column, and the scope that has it.
func (s *scope) resolve(ref *ast.ColumnRef) (field, *scope) {
	names, at := texts(ref.Fields), int(ref.Location)
	id := s.identAt(names[len(names)-1], ref.Location, len(names)-1)
	switch {
	case id.name == "":
		fail(at, "* can stand only by itself in a select list, or in count(*)")
	case len(names) > 2:
		fail(at, "a column is named as table.column: for a field of a struct, write (%s).%s", strings.Join(names[:2], "."), strings.Join(names[2:], "."))
	case len(names) == 2:
		t, owner := s.table(ref)
		f, ok := findOne(id, t.fields)
		if !ok {
			fail(at, "%s has no column %q: %s", t.name, id.name, suggest.Among(id.name, rel.Map(shown(t.fields), field.label)))
		}
		return f, owner
	}
	for owner := s; owner != nil; owner = owner.outer {
		if f, ok := findOne(id, owner.fields); ok {
			return f, owner
		}
	}
	var choices []string
	for owner := s; owner != nil; owner = owner.outer {
		if t, ok := findOne(id, owner.tables); ok && t.whole != nil {
			return field{name: t.name, expr: t.whole}, owner
		} else if ok {
			fail(at, "%q is a table, and a whole row cannot be a value: name one of its columns", id.name)
		}
		choices = append(choices, rel.Map(shown(owner.fields), field.label)...)
	}
	fail(at, "no column %q: %s", id.name, s.adviceFor(id, choices))
	return field{}, nil
}

func (s *scope) adviceFor(id ident, choices []string) string {
	if slices.ContainsFunc(s.block.GetTargetList(), func(n *ast.Node) bool { return n.GetResTarget().Name == id.name }) {
		return "a name from AS can stand only by itself, in GROUP BY or ORDER BY, so repeat its expression here, or use a subquery"
	}
	advice := suggest.Among(id.name, distinct(choices))
	if id.isQuoted() {
		return "text goes in 'single quotes', and if it is a column, " + advice
	}
	return advice
}

// table finds what stands before the dot of a reference.
func (s *scope) table(ref *ast.ColumnRef) (table, *scope) {
	names := texts(ref.Fields)
	id := s.identAt(names[0], ref.Location, 0)
	var choices []string
	for owner := s; owner != nil; owner = owner.outer {
		if t, ok := findOne(id, owner.tables); ok {
			return t, owner
		}
		choices = append(choices, rel.Map(owner.tables, table.label)...)
	}
	if len(find(id, s.fields)) > 0 && names[1] != "" {
		fail(id.at, "%q is a column and not a table: for a field of a struct, write (%s).%s", id.name, id.name, names[1])
	}
	fail(id.at, "no table %q can be read from here: %s", id.name, suggest.Among(id.name, distinct(choices)))
	return table{}, nil
}

func shown(fields []field) []field {
	return slices.DeleteFunc(slices.Clone(fields), func(f field) bool { return f.isHidden })
}

func distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

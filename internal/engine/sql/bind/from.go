package bind

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// relation is a part of FROM.
type relation struct {
	node *rel.Node
	namespace
	isSorted bool
	// method is how it must be joined, if it is as_of or lookup.
	method rel.JoinMethod
}

func (s *scope) from(items []*ast.Node, at int) relation {
	if len(items) == 0 {
		return relation{node: s.node(rel.OneRow{}, at)}
	}
	all := s.leftItem(items[0], namespace{})
	for _, item := range items[1:] {
		all = s.join(all, &ast.JoinExpr{Jointype: ast.JoinType_JOIN_INNER, Rarg: item}, namespace{})
	}
	return all
}

// leftItem is [scope.item] anywhere but on the right of a join.
func (s *scope) leftItem(n *ast.Node, before namespace) relation {
	r := s.item(n, before)
	if r.method != rel.Whole {
		misplacedMethod(place(n))
	}
	return r
}

// item binds a part of FROM. If that is lateral, it can read what came before it.
func (s *scope) item(n *ast.Node, before namespace) relation {
	switch item := unwrap(n).(type) {
	case *ast.RangeVar:
		return s.named(item)
	case *ast.JoinExpr:
		joined := s.join(s.leftItem(item.Larg, before), item, before)
		if item.Alias != nil {
			joined.namespace = aliased(shown(joined.fields), "", item.Alias, place(n))
		}
		return joined
	case *ast.RangeSubselect:
		if !item.Lateral {
			before = namespace{}
		}
		q, name := item.Subquery.GetSelectStmt(), item.Alias.GetAliasname()
		if name == "" {
			name = anonymous(q)
		}
		r := s.seeing(before, "FROM").query(q, s.pathFor(name))
		return relation{node: r.node, namespace: aliased(written(r.fields), "", item.Alias, place(n)), isSorted: len(r.order) > 0}
	case *ast.RangeFunction:
		return s.seeing(before, "FROM").function(item)
	case *ast.RangeTableSample:
		fail(place(n), "TABLESAMPLE is not supported: filter on a column instead")
	}
	fail(place(n), "this cannot stand in FROM: use a node's name, a subquery or unnest")
	return relation{}
}

// aliased gives fields the names that an alias has for them and for their table.
func aliased(fields []field, name string, alias *ast.Alias, at int) namespace {
	fields, name = slices.Clone(fields), cmp.Or(alias.GetAliasname(), name)
	if given, there := len(alias.GetColnames()), len(shown(fields)); given > there {
		fail(at, "%s is given %d names for its columns, and has only %d", name, given, there)
	}
	for i, renamed := range texts(alias.GetColnames()) {
		fields[i].name = renamed
	}
	if name == "" {
		return namespace{fields: fields}
	}
	return namespace{[]table{{name: name, at: at, fields: fields}}, fields}
}

// named binds a WITH query or a node of the job.
func (s *scope) named(v *ast.RangeVar) relation {
	if v.Schemaname != "" {
		fail(int(v.Location), "there are no schemas: name the node by itself, in double quotes if its name has a dot")
	}
	id := s.identAt(v.Relname, v.Location, 0)
	if c := s.common(id); c != nil {
		r := s.read(c, cmp.Or(v.Alias.GetAliasname(), id.name), id.at)
		r.namespace = aliased(r.fields, c.name, v.Alias, id.at)
		return r
	}
	node, fields := s.scan(id, v.Alias)
	return relation{node: node, namespace: aliased(fields, node.Op.(rel.Scan).Node, v.Alias, id.at)}
}

func (s *scope) scan(id ident, alias *ast.Alias) (*rel.Node, []field) {
	names := s.catalog.Names()
	name, ok := findOne(id, plainNames(distinct(names)))
	if !ok {
		for level := s; level != nil; level = level.outer {
			names = slices.Concat(names, rel.Map(level.with, (*common).label))
		}
		fail(id.at, "no table %q: %s", id.name, suggest.Among(id.name, distinct(names)))
	}
	edge, ok := s.catalog.Table(string(name))
	if !ok {
		fail(id.at, "%q has no rows that this query can read", name)
	}
	path := s.pathFor(cmp.Or(alias.GetAliasname(), string(name)))
	scan := rel.Scan{Node: string(name), Key: edge.TableKey(), EventTime: edge.EventColumn, IsTable: edge.IsTable()}
	var fields []field
	var key rel.Columns
	for i, f := range edge.All() {
		isHidden := i >= len(edge.Columns)
		if isHidden && !s.mentioned[strings.ToLower(f.Name)] {
			continue
		}
		column := rel.Column{Name: s.columnOf(path, f.Name), Type: rel.Type{Type: op.HeldType(f.Type)}}
		scan.Picks = append(scan.Picks, rel.Pick{Column: column, From: f.Name})
		fields = append(fields, field{name: f.Name, expr: rel.Ref(column), isHidden: isHidden})
		if slices.Contains(scan.Key, f.Name) {
			key = append(key, column)
		}
	}
	for i := range fields {
		fields[i].key = key
	}
	return s.admit(rel.New(scan, path, id.at)), fields
}

// function binds a call in FROM.
func (s *scope) function(f *ast.RangeFunction) relation {
	at := place(f)
	call := f.Functions[0].GetList().Items[0].GetFuncCall()
	if word := s.script.word(s.script.index(at)); call == nil && slices.Contains(s.catalog.Names(), word) {
		fail(at, "%s is a keyword: to mean the node, write %q", word, word)
	}
	if f.IsRowsfrom || len(f.Coldeflist) > 0 || call == nil {
		fail(at, "this cannot stand in FROM: use a node's name, a subquery or unnest")
	}
	name := builtinName(call.Funcname, at)
	requirePlain(call, name)
	if _, ok := timeFunctions[name]; ok && !f.Ordinality {
		return s.timeFunction(name, call, f.Alias)
	} else if ok {
		fail(at, "%s cannot have WITH ORDINALITY: number its rows with row_number()", name)
	}
	if !scalar.IsSet(name) {
		fail(at, "%s is not a function that gives rows: %s", name, suggest.Among(name, []string{"unnest", "generate_series", "tumble", "hop", "session", "as_of", "lookup"}))
	}
	list := apply(name, at, s.exprs(call.Args)...)
	alias := cmp.Or(f.Alias.GetAliasname(), name)
	inner := *s
	inner.path = s.pathFor(alias)
	unnest := rel.Unnest{List: list, Item: rel.Column{Name: inner.column("item"), Type: scalar.Item(list.Type)}}
	item := rel.Ref(unnest.Item)
	fields := []field{{name: alias, expr: item}}
	if item.Type.Kind == columnar.Struct {
		fields = rel.Map(item.Type.Fields, func(part columnar.Field) field {
			return field{name: part.Name, expr: apply("subscript", at, item, rel.Text(part.Name))}
		})
	} else if strings.Contains(name, "_array_elements") {
		fields[0].name = "value"
	}
	if f.Ordinality {
		unnest.Ordinal = inner.column("ordinality")
		fields = append(fields, field{name: "ordinality", expr: rel.Ref(rel.Column{Name: unnest.Ordinal, Type: rel.IntType})})
	}
	names := aliased(fields, alias, f.Alias, at)
	if !f.Ordinality {
		names.tables[0].whole = item
	}
	return relation{node: inner.node(unnest, at, inner.node(rel.OneRow{}, at)), namespace: names}
}

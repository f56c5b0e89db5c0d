package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// common is a WITH query.
type common struct {
	name string
	// bind makes it anew, with columns of its own.
	bind func() relation
	// ready is bound and, unless it is shared, not yet read.
	ready    *relation
	isShared bool
}

func (c *common) label() string { return c.name }

// define binds the WITH queries of a block, each of which can read those before it.
func (s *scope) define(q *ast.SelectStmt) {
	if q.WithClause == nil {
		return
	}
	if q.WithClause.Recursive {
		fail(int(q.WithClause.Location), "WITH RECURSIVE is not supported: write out a fixed number of steps as joins")
	}
	readers := map[string]int{}
	countReaders(q, readers, 1)
	for _, n := range q.WithClause.Ctes {
		cte := n.GetCommonTableExpr()
		at, body := int(cte.Location), cte.Ctequery.GetSelectStmt()
		switch {
		case body == nil:
			fail(at, "a WITH query must be a SELECT")
		case cte.SearchClause != nil || cte.CycleClause != nil:
			fail(at, "SEARCH and CYCLE belong to WITH RECURSIVE, which is not supported")
		case slices.ContainsFunc(s.with, func(c *common) bool { return c.name == cte.Ctename }):
			fail(at, "two WITH queries are named %q: rename one", cte.Ctename)
		}
		// MATERIALIZED changes no answer, so it needs nothing.
		before := *s
		c := &common{name: cte.Ctename, bind: func() relation {
			r := before.query(body, before.pathFor(cte.Ctename))
			names := aliased(written(r.fields), cte.Ctename, &ast.Alias{Colnames: cte.Aliascolnames}, at)
			return relation{node: r.node, namespace: names, isSorted: len(r.order) > 0}
		}}
		c.ready = new(c.bind())
		countReaders(body, readers, -1)
		if node := c.ready.node; readers[strings.ToLower(c.name)] > 1 && len(node.Outer) == 0 {
			c.ready.node, c.isShared = s.admit(node.Then(rel.Shared{})), true
		}
		s.with = append(slices.Clip(s.with), c)
	}
}

// countReaders counts the uses of each name. One that an inner WITH hides is counted too, which at worst shares a query for one reader.
func countReaders(q *ast.SelectStmt, readers map[string]int, each int) {
	walk(q, func(m proto.Message) {
		if v, ok := m.(*ast.RangeVar); ok {
			readers[strings.ToLower(v.Relname)] += each
		}
	})
}

// common finds a WITH query, or gives nil.
func (s *scope) common(id ident) *common {
	for level := s; level != nil; level = level.outer {
		if c, ok := findOne(id, level.with); ok {
			return c
		}
	}
	return nil
}

// read gives one use of a WITH query, whose columns no other use has.
func (s *scope) read(c *common, alias string, at int) relation {
	if c.ready == nil {
		return c.bind()
	}
	r := *c.ready
	if !c.isShared {
		c.ready = nil
		return r
	}
	path, renamed := s.pathFor(alias), map[string]*rel.Expr{}
	var items []rel.Item
	for _, f := range slices.SortedFunc(slices.Values(r.fields), func(a, b field) int { return strings.Compare(a.expr.Name, b.expr.Name) }) {
		item := rel.Item{Name: s.columnOf(path, f.name), Expr: f.expr}
		items, renamed[f.expr.Name] = append(items, item), rel.Ref(item.Column())
	}
	r.node = s.admit(rel.New(rel.Project{Items: items}, path, at, r.node))
	r.fields = rel.Map(r.fields, func(f field) field { return field{name: f.name, expr: renamed[f.expr.Name]} })
	return r
}

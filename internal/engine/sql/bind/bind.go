// Package bind turns the text of a query into a plan. It resolves names, and leaves types to package scalar.
//
// The tree is put in canonical form before it is bound, so the plan depends on nothing that [Query.Canonical] leaves out.
// Inside the package a refusal is a panic with a [rel.Error], which the entry points return.
package bind

import (
	"errors"
	"fmt"
	"strings"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// Catalog has the nodes that a query can read. Table is called only for those that it names.
type Catalog interface {
	Names() []string
	Table(name string) (op.Edge, bool)
}

// Query is a bound query.
type Query struct {
	Plan *rel.Node
	// Outputs are the user's names in the user's order, each a column of Plan.
	Outputs []rel.Item
	// Canonical spells alike the queries that differ only in layout, case or the order of a select list. Plan depends on nothing else.
	Canonical string
	// Order, from [Once] only, is the outermost ORDER BY, over Plan's columns.
	Order []rel.Order
}

// Bind binds a query that is kept up to date. Every error is a [rel.Error].
func Bind(text string, catalog Catalog) (*Query, error) { return bind(text, catalog, false) }

// Once binds a query that is answered once, so that its order matters and its names may repeat.
func Once(text string, catalog Catalog) (*Query, error) { return bind(text, catalog, true) }

// binder is what all the blocks of a query have in common.
type binder struct {
	catalog Catalog
	script  script
	// mentioned has the last name of each reference to a column.
	mentioned map[string]bool
	// taken counts the claims to each name.
	taken map[string]int
	budget
}

func bind(text string, catalog Catalog, isOnce bool) (query *Query, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			query, err = nil, refusalFor(cause)
		}
	}()
	script := scan(text)
	tree := script.parse()
	normalize(tree)
	s := &scope{binder: &binder{catalog: catalog, script: script, mentioned: mentionedIn(tree), taken: map[string]int{}}}
	result := s.query(tree, "")
	query = &Query{Outputs: outputs(written(result.fields), isOnce), Canonical: spell(tree)}
	if isOnce {
		query.Order, result.node = result.order, result.withOrder
	}
	query.Plan = s.convertOutputs(result.node, query)
	return query, nil
}

// outputs names the results. A name that cannot stand is refused, or changed if mayRename is set.
func outputs(fields []field, mayRename bool) (items []rel.Item) {
	if len(fields) == 0 {
		fail(0, "the query selects nothing: list its columns after SELECT")
	}
	uses := map[string]int{}
	for i, f := range fields {
		name := f.name
		switch {
		case op.IsReserved(name) && mayRename:
			name = strings.TrimLeft(name, "_")
		case op.IsReserved(name):
			fail(f.at, "%q cannot name a result, since Varve has a column of its own by that name: give it another with AS", name)
		case uses[name] > 0 && !mayRename:
			fail(f.at, "column %d of the result is named %q, as an earlier one is: give it another name with AS", i+1, name)
		}
		for uses[name]++; uses[name] > 1; uses[name]++ {
			name = fmt.Sprintf("%s_%d", name, uses[name])
		}
		items = append(items, rel.Item{Name: name, Expr: f.expr})
	}
	return items
}

// convertOutputs gives the results the types that can leave a query.
func (s *scope) convertOutputs(node *rel.Node, query *Query) *rel.Node {
	ordering := rel.Reads(rel.Map(query.Order, func(o rel.Order) *rel.Expr { return o.Expr })...)
	items, converted := ordering.Items(), map[string]*rel.Expr{}
	for _, item := range node.Columns.Sorted().Items() {
		if out := scalar.Output(item.Expr); out.Kind != rel.ColumnRef || !out.Type.Equal(item.Expr.Type.Type) {
			shown := rel.Item{Name: s.column("shown(" + item.Name + ")"), Expr: out}
			items, converted[item.Name] = append(items, shown), rel.Ref(shown.Column())
		} else if !ordering.Has(item.Name) {
			items = append(items, item)
		}
	}
	if len(converted) == 0 {
		return node
	}
	for i, o := range query.Outputs {
		query.Outputs[i].Expr = o.Expr.Substitute(converted)
	}
	return s.project(node, 0, items)
}

func refusalFor(cause any) error {
	var refusal *rel.Error
	if err, ok := cause.(error); ok && errors.As(err, &refusal) {
		return &rel.Error{At: max(refusal.At, 0), Message: refusal.Message}
	}
	return rel.Errorf(0, "the query could not be read, which is a fault in Varve: %v", cause)
}

func fail(at int, format string, args ...any) { panic(rel.Errorf(at, format, args...)) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

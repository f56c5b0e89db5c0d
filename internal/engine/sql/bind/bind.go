// Package bind turns the text of a query into a plan. It resolves names, and leaves types to package scalar.
package bind

import (
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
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
	// Order, from [BindOnce] only, is the outermost ORDER BY, over Plan's columns.
	Order []rel.Order
}

// Bind binds a query that is kept up to date. Every error is a [rel.Error].
func Bind(text string, catalog Catalog) (*Query, error) {
	return nil, rel.Errorf(0, "queries cannot be bound yet")
}

// BindOnce binds a query that is answered once, so that its order matters and its names may repeat.
func BindOnce(text string, catalog Catalog) (*Query, error) { return Bind(text, catalog) }

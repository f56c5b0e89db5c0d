package rel

import (
	"slices"
	"strings"
)

// Column is a column of a node. Its name is stored, and means one thing wherever it is in scope.
type Column struct {
	Name string
	Type Type
}

// Columns is a list or a set of them.
type Columns []Column

// Names returns their names.
func (cs Columns) Names() []string { return Map(cs, func(c Column) string { return c.Name }) }

// Has reports whether one has a name.
func (cs Columns) Has(name string) bool {
	return slices.ContainsFunc(cs, func(c Column) bool { return c.Name == name })
}

// Covers reports whether it has all of some others.
func (cs Columns) Covers(others Columns) bool { return len(others.Without(cs)) == 0 }

// Without returns those that are not among others.
func (cs Columns) Without(others Columns) Columns {
	return slices.DeleteFunc(slices.Clone(cs), func(c Column) bool { return others.Has(c.Name) })
}

// Among returns those that are among others.
func (cs Columns) Among(others Columns) Columns {
	return slices.DeleteFunc(slices.Clone(cs), func(c Column) bool { return !others.Has(c.Name) })
}

// Sorted has each once, by name.
func (cs Columns) Sorted() Columns {
	sorted := slices.SortedFunc(slices.Values(cs), func(a, b Column) int { return strings.Compare(a.Name, b.Name) })
	return slices.CompactFunc(sorted, func(a, b Column) bool { return a.Name == b.Name })
}

// Items passes each on under its name.
func (cs Columns) Items() []Item { return Map(cs, func(c Column) Item { return Item{c.Name, Ref(c)} }) }

// Item names an expression.
type Item struct {
	Name string
	Expr *Expr
}

// Column is the one that it makes.
func (i Item) Column() Column { return Column{i.Name, i.Expr.Type} }

package optimize

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// implied returns what ORs imply for some of the columns that they read: (a and x) or (b and y) holds only where a or b does.
func implied(conditions []*rel.Expr, columns rel.Columns) (found []*rel.Expr) {
	for _, e := range conditions {
		if !e.Is(rel.Or) {
			continue
		}
		if weaker := weaken(e, columns); weaker.Kind != rel.Constant {
			found = append(found, rel.Conjuncts(factor(weaker))...)
		}
	}
	return found
}

// weaken takes for true each part of a condition that can fail or reads other columns.
func weaken(e *rel.Expr, columns rel.Columns) *rel.Expr {
	switch {
	case e.Is(rel.And) || e.Is(rel.Or):
		return connect(e.Name, e.At, rel.Map(e.Args, func(arg *rel.Expr) *rel.Expr { return weaken(arg, columns) }))
	case isSafe(e) && columns.Covers(rel.Reads(e)):
		return e
	}
	return rel.Bool(true)
}

// isExact reports whether nothing can tell equal values of a type apart, as a cast to text can 0.0 and -0.0.
func isExact(t rel.Type) bool {
	return !slices.Contains([]columnar.Kind{columnar.Float64, columnar.List, columnar.Struct}, t.Kind) &&
		!slices.Contains([]rel.Form{rel.Interval, rel.JSON, rel.JSONB}, t.Form)
}

// equatesColumns reports whether a condition makes one column as good as another.
func equatesColumns(e *rel.Expr) bool {
	if !e.Is(rel.Equal) || !every(e.Args, isColumn) {
		return false
	}
	a, b := e.Args[0], e.Args[1]
	return a.Name != b.Name && isExact(a.Type) && isExact(b.Type) && a.Type.Equal(b.Type.Type)
}

// classes are sets of columns that are equal and not null, each in the order in which they were met.
type classes [][]*rel.Expr

func equalColumns(conditions []*rel.Expr) (found classes) {
	for _, e := range keep(conditions, equatesColumns) {
		found.unite(e.Args[0], e.Args[1])
	}
	return found
}

// find returns the place of a column's class, or -1.
func (cs classes) find(name string) int {
	return slices.IndexFunc(cs, func(class []*rel.Expr) bool {
		return slices.ContainsFunc(class, func(e *rel.Expr) bool { return e.Name == name })
	})
}

// unite puts two columns in one class, and reports whether that is news.
func (cs *classes) unite(a, b *rel.Expr) bool {
	for _, e := range []*rel.Expr{a, b} {
		if cs.find(e.Name) < 0 {
			*cs = append(*cs, []*rel.Expr{e})
		}
	}
	i, j := cs.find(a.Name), cs.find(b.Name)
	if i == j {
		return false
	}
	first, second := min(i, j), max(i, j)
	(*cs)[first] = append((*cs)[first], (*cs)[second]...)
	*cs = slices.Delete(*cs, second, second+1)
	return true
}

// copies repeats each comparison of a column with constants for the columns that equal it.
func (cs classes) copies(conditions []*rel.Expr) (copied []*rel.Expr) {
	for _, e := range keep(conditions, comparesPlainly) {
		reads := rel.Reads(e)
		if len(reads) != 1 || cs.find(reads[0].Name) < 0 {
			continue
		}
		for _, other := range cs[cs.find(reads[0].Name)] {
			if other.Name != reads[0].Name {
				copied = append(copied, e.Substitute(map[string]*rel.Expr{reads[0].Name: other}))
			}
		}
	}
	return copied
}

func comparesPlainly(e *rel.Expr) bool {
	if e.Is(rel.And) || e.Is(rel.Or) {
		return every(e.Args, comparesPlainly)
	}
	return (isComparison(e) || e.Is(rel.In)) && every(rel.Map(e.Args, unwidened), isPlain)
}

// unwidened looks through the cast that an int32 needs to meet any other integer, which keeps its values apart.
func unwidened(e *rel.Expr) *rel.Expr {
	if e.Is(rel.Cast) && e.Args[0].Type.Kind == columnar.Int32 && e.Type.Kind == columnar.Int64 {
		return e.Args[0]
	}
	return e
}

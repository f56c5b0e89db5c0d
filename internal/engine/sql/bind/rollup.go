package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// groupingSets writes out a GROUP BY as sets of keys. There is always at least one.
func groupingSets(q *ast.SelectStmt, keyFor func(*ast.Node) string) [][]string {
	var keysOf func(n *ast.Node) []string
	keysOf = func(n *ast.Node) []string {
		if row := n.GetRowExpr(); row.GetRowFormat() == ast.CoercionForm_COERCE_IMPLICIT_CAST {
			return slices.Concat(rel.Map(row.Args, keysOf)...)
		}
		return []string{keyFor(n)}
	}
	var setsOf func(n *ast.Node) [][]string
	setsOf = func(n *ast.Node) [][]string {
		set, sets := n.GetGroupingSet(), [][]string{nil}
		if set == nil {
			return [][]string{keysOf(n)}
		}
		if set.Kind == ast.GroupingSetKind_GROUPING_SET_SETS {
			sets = nil
		}
		for _, part := range set.Content {
			switch set.Kind {
			case ast.GroupingSetKind_GROUPING_SET_ROLLUP:
				sets = append(sets, slices.Concat(sets[len(sets)-1], keysOf(part)))
			case ast.GroupingSetKind_GROUPING_SET_CUBE:
				sets = product(sets, [][]string{nil, keysOf(part)})
			default:
				sets = append(sets, setsOf(part)...)
			}
			checkSets(sets, n)
		}
		return sets
	}
	sets := [][]string{nil}
	for _, n := range q.GroupClause {
		sets = product(sets, setsOf(n))
		checkSets(sets, n)
	}
	if slices.SortFunc(sets, slices.Compare); q.GroupDistinct {
		return slices.CompactFunc(sets, slices.Equal)
	}
	return sets
}

func product(left, right [][]string) (sets [][]string) {
	for _, l := range left {
		for _, r := range right {
			sets = append(sets, distinct(slices.Concat(l, r)))
		}
	}
	return sets
}

func checkSets(sets [][]string, n *ast.Node) {
	if len(sets) > maxGroupingSets {
		fail(place(n), "this makes more than %d grouping sets: list those that you need with GROUPING SETS", maxGroupingSets)
	}
}

// flag is a call of grouping(), whose bits say which of its keys a row's set lacks.
type flag struct {
	column rel.Column
	keys   []string
}

// integerType is PostgreSQL's integer.
var integerType = rel.Type{Type: rel.IntType.Type, Form: rel.Integer}

func (s *scope) groupingFlag(call *ast.GroupingFunc) *rel.Expr {
	const mostBits = 31
	g, at := s.groups, int(call.Location)
	if g == nil {
		fail(at, "grouping() cannot be in %s", s.clause)
	}
	if len(call.Args) > mostBits {
		fail(at, "grouping() takes %d arguments at most", mostBits)
	}
	keys := rel.Map(call.Args, func(n *ast.Node) string {
		if k := g.keyLike(n); k != nil {
			return k.Expr.String()
		}
		if ref := n.GetColumnRef(); ref != nil {
			f, owner := s.resolve(ref)
			if spelt := f.expr.String(); owner == s && slices.Contains(slices.Concat(g.sets...), spelt) {
				return spelt
			}
		}
		fail(place(n), "grouping() takes only what is in this query's GROUP BY")
		return ""
	})
	if len(g.sets) == 1 {
		return &rel.Expr{Kind: rel.Constant, Type: integerType, Value: int64(0), At: at}
	}
	i := slices.IndexFunc(g.flags, func(f flag) bool { return slices.Equal(f.keys, keys) })
	if i < 0 {
		i, g.flags = len(g.flags), append(g.flags, flag{rel.Column{Name: s.column("grouping(" + strings.Join(keys, ", ") + ")"), Type: integerType}, keys})
	}
	return rel.Ref(g.flags[i].column)
}

func (f flag) in(set []string) rel.Item {
	var bits int64
	for _, key := range f.keys {
		if bits *= 2; !slices.Contains(set, key) {
			bits++
		}
	}
	return rel.Item{Name: f.column.Name, Expr: &rel.Expr{Kind: rel.Constant, Type: integerType, Value: bits}}
}

// union aggregates once for each set, from an input that has the keys and the arguments computed. They share that unless it reads an outer query.
func (g *grouping) union(input *rel.Node, at int, measures []rel.Measure) *rel.Node {
	s, keys := g.input, slices.Sorted(maps.Keys(g.keys))
	items := g.items(keys)
	for i, m := range measures {
		if m.Argument != nil {
			item := rel.Item{Name: s.column("argument(" + m.Spell() + ")"), Expr: m.Argument}
			items, measures[i].Argument = append(items, item), rel.Ref(item.Column())
		}
	}
	if input = s.project(input, at, items); len(input.Outer) == 0 {
		input = s.node(rel.Shared{}, at, input)
	}
	return s.node(rel.Union{}, at, rel.Map(g.sets, func(set []string) *rel.Node {
		branch := *s
		branch.path = s.pathFor("set" + tag(strings.Join(set, ", ")))
		by := rel.Columns(rel.Map(g.items(set), rel.Item.Column))
		results := rel.Map(measures, func(m rel.Measure) rel.Item { return rel.Item{Name: m.Name, Expr: rel.Ref(m.Column)} })
		for _, spelt := range keys {
			k := g.keys[spelt]
			value := rel.Null(k.Expr.Type)
			if by.Has(k.Name) {
				value = rel.Ref(k.Column())
			}
			results = append(results, rel.Item{Name: k.result.Name, Expr: value})
		}
		results = append(results, rel.Map(g.flags, func(f flag) rel.Item { return f.in(set) })...)
		return branch.project(branch.node(rel.Aggregate{By: by.Items(), Measures: measures}, at, input), at, results)
	})...)
}

package bind

import (
	"maps"
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"
	"google.golang.org/protobuf/proto"

	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

// grouping is a block's GROUP BY and its aggregates. Whether a block with no GROUP BY is grouped is known only once it is bound.
type grouping struct {
	// input is the scope of the rows before they are grouped, and columns are theirs.
	input   *scope
	columns rel.Columns
	// keys and measures go by their spelling. Each set lists the spellings of its keys.
	keys     map[string]*key
	computed []*key
	sets     [][]string
	measures map[string]rel.Measure
	flags    []flag
	// ungrouped is the first use of a column that a grouped block could not make.
	ungrouped error
	// notInSets is why a key cannot be left out of a grouping set as PostgreSQL would leave it out.
	notInSets error
}

// key is something that rows are grouped by.
type key struct {
	rel.Item
	// source is nil for a plain column.
	source *ast.Node
	// result is its value in a group, which is null in a set that lacks it.
	result *rel.Expr
}

// groupBy binds the keys, and the targets that they name.
func (s *scope) groupBy(node *rel.Node, targets []*target) (*rel.Node, *grouping) {
	g := &grouping{input: s, columns: node.Columns, keys: map[string]*key{}, measures: map[string]rel.Measure{}}
	in := s.in("GROUP BY")
	in.sets = &unnesting{}
	named := map[*target]string{}
	g.sets = groupingSets(s.block, func(n *ast.Node) string {
		t := &target{at: place(n), source: n}
		// Here a column of the input comes before a result of the same name.
		if name := bareName(n); name == "" || len(find(s.identAt(name, int32(t.at), 0), s.fields)) == 0 {
			if result := s.resultFor(n, targets, "GROUP BY"); result != nil {
				t = result
			}
		}
		if named[t] == "" {
			named[t] = g.add(in, t)
		}
		return named[t]
	})
	if g.notInSets != nil && len(g.sets) > 1 {
		panic(g.notInSets)
	}
	for _, spelt := range slices.Sorted(maps.Keys(g.keys)) {
		g.name(g.keys[spelt])
	}
	for t, spelt := range named {
		t.expr = g.keys[spelt].result
	}
	return in.sets.apply(s, node), g
}

// add makes a target a key, and gives its spelling.
func (g *grouping) add(in *scope, t *target) string {
	if k := g.keyLike(t.source); k != nil {
		return k.Expr.String()
	}
	k := &key{Item: rel.Item{Expr: groupable(scalar.Settle(in.target(t)), t.at)}, source: t.source}
	spelt := k.Expr.String()
	if t.source.GetColumnRef() != nil {
		k.source = nil
	}
	if other := g.keys[spelt]; other == nil {
		g.keys[spelt] = k
	} else if other.source != nil || k.source != nil {
		g.notInSets = rel.Errorf(t.at, "this always equals another key of the grouping sets: write both alike, or remove one")
	}
	if reads := rel.Reads(k.Expr); len(reads) > 0 && len(reads.Among(g.columns)) == 0 && !reads.Has(in.sets.item.Name) {
		g.notInSets = rel.Errorf(t.at, "a key of grouping sets cannot read only an outer query's columns: select it in a subquery first")
	}
	// A constant elsewhere in the block stays one, and columns are found by their spelling.
	if k.source != nil && k.source.GetAConst() == nil {
		g.computed = append(g.computed, k)
	}
	return spelt
}

func (g *grouping) name(k *key) {
	if k.Name = k.Expr.Name; k.Expr.Kind != rel.ColumnRef || !g.columns.Has(k.Name) {
		k.Name = g.input.column("group(" + k.Expr.String() + ")")
	}
	if k.result = rel.Ref(k.Column()); len(g.sets) > 1 {
		k.result.Name = g.input.column("set(" + k.Expr.String() + ")")
	}
}

// keyLike finds the key that is written as an expression is, unless that is a plain column.
func (g *grouping) keyLike(n *ast.Node) *key {
	if n == nil || n.GetColumnRef() != nil {
		return nil
	}
	for _, k := range g.computed {
		if g.input.same(k.source, n) {
			return g.keys[k.Expr.String()]
		}
	}
	return nil
}

func groupable(e *rel.Expr, at int) *rel.Expr {
	if err := scalar.Comparable(e); err != nil {
		fail(at, "%v", err)
	}
	return e
}

// value reads one of this scope's own fields.
func (s *scope) value(f field, at int) *rel.Expr {
	g := s.groups
	if g == nil {
		return f.expr
	}
	var grouped func(e *rel.Expr) *rel.Expr
	grouped = func(e *rel.Expr) *rel.Expr {
		spelt := e.String()
		isDecided := len(f.key) > 0 && len(g.sets) == 1 && !slices.ContainsFunc(f.key, func(c rel.Column) bool { return g.keys[c.Name] == nil })
		if g.keys[spelt] == nil && isDecided {
			g.keys[spelt] = &key{Item: rel.Item{Expr: groupable(e, at)}}
			g.name(g.keys[spelt])
		}
		switch {
		case g.keys[spelt] != nil:
			return g.keys[spelt].result
		case e.Kind == rel.ColumnRef && g.ungrouped == nil:
			g.ungrouped = rel.Errorf(at, "column %q must be in GROUP BY, or inside an aggregate such as max", f.name)
		}
		// A column of USING is an expression over those of both sides.
		e = new(*e)
		e.Args, e.At = rel.Map(e.Args, grouped), at
		return e
	}
	return grouped(f.expr)
}

// aggregate binds a call in the innermost block whose columns it reads, as PostgreSQL does.
func (s *scope) aggregate(name string, call *ast.FuncCall) *rel.Expr {
	at := int(call.Location)
	owner := s.ownerOf(call)
	g := owner.groups
	if g == nil {
		fail(at, "an aggregate such as %s cannot be in %s%s", name, owner.clause, map[bool]string{true: ": use HAVING"}[owner.clause == "WHERE"])
	}
	if strings.HasSuffix(name, "_agg") {
		owner.requireOwnOrder(len(call.AggOrder) > 0 || call.AggDistinct, at, name)
	}
	return must(scalar.Aggregate(owner.in("the argument of an aggregate").aggregation(name, call), func(m rel.Measure) *rel.Expr {
		if m.Argument != nil && m.Argument.Has(func(e *rel.Expr) bool { return e.Query != nil }) {
			if reads := rel.Reads(m.Argument); len(reads) > 0 && len(reads.Among(g.columns)) == 0 {
				fail(at, "this aggregate reads only an outer query's columns, through a subquery: compute it in that query")
			}
		}
		spelt := m.Spell() + m.Type.String()
		if _, ok := g.measures[spelt]; !ok {
			m.Name = owner.column(m.Spell())
			g.measures[spelt] = m
		}
		return rel.Ref(g.measures[spelt].Column)
	}))
}

func (s *scope) ownerOf(call *ast.FuncCall) *scope {
	read, hasSubquery := map[*scope]bool{}, false
	var visit func(m proto.Message)
	visit = func(m proto.Message) {
		switch part := m.(type) {
		case *ast.SelectStmt:
			hasSubquery = true
		case *ast.ColumnRef:
			_, owner := s.resolve(part)
			read[owner] = true
		default:
			eachChild(m, visit)
		}
	}
	visit(call)
	for level := s; level != nil && !hasSubquery; level = level.outer {
		if read[level] {
			return level
		}
	}
	return s
}

func (s *scope) aggregation(name string, call *ast.FuncCall) scalar.Aggregation {
	a := scalar.Aggregation{
		Name: name, At: int(call.Location), Args: s.exprs(call.Args), Distinct: call.AggDistinct, Order: s.terms(call.AggOrder), WithinGroup: call.AggWithinGroup,
	}
	if len(a.Args) == 0 && call.AggStar != (name == "count") && !a.WithinGroup {
		fail(a.At, "only count takes *, and it takes either that or a value")
	}
	if call.AggFilter != nil {
		a.Filter = s.condition(call.AggFilter)
	}
	return a
}

// apply groups the rows, if the block turned out to be grouped.
func (g *grouping) apply(input *rel.Node, at int) *rel.Node {
	s := g.input
	if len(s.block.GroupClause) == 0 && s.block.HavingClause == nil && len(g.measures) == 0 {
		return input
	}
	if g.ungrouped != nil {
		panic(g.ungrouped)
	}
	if len(s.block.GroupClause) > 0 {
		at = place(s.block.GroupClause[0])
	}
	measures := slices.SortedFunc(maps.Values(g.measures), func(a, b rel.Measure) int { return strings.Compare(a.Name, b.Name) })
	if len(g.sets) > 1 {
		return g.union(input, at, measures)
	}
	return s.node(rel.Aggregate{By: g.items(slices.Collect(maps.Keys(g.keys))), Measures: measures}, at, input)
}

func (g *grouping) items(keys []string) []rel.Item {
	return byName(rel.Map(keys, func(spelt string) rel.Item { return g.keys[spelt].Item }))
}

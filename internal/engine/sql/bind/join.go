package bind

import (
	"slices"
	"strings"

	"github.com/sqlc-dev/oliphant/ast"

	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
	"github.com/varve-stream/varve/internal/engine/sql/scalar"
)

var joinTypes = map[ast.JoinType]rel.JoinType{
	ast.JoinType_JOIN_INNER: rel.Inner, ast.JoinType_JOIN_LEFT: rel.Left, ast.JoinType_JOIN_RIGHT: rel.Left, ast.JoinType_JOIN_FULL: rel.Full,
}

// join binds the right side of a join, and its condition.
func (s *scope) join(left relation, j *ast.JoinExpr, before namespace) relation {
	at := place(j.Rarg)
	right := s.item(j.Rarg, before.and(left.namespace))
	join, names := rel.Join{Type: joinTypes[j.Jointype], Method: right.method}, left.and(right.namespace)
	if j.IsNatural || len(j.UsingClause) > 0 {
		join.On, names = merge(j, left.namespace, right.namespace, at)
	}
	for i, t := range names.tables {
		if i >= len(left.tables) && slices.ContainsFunc(names.tables[:i], func(other table) bool { return other.name == t.name }) {
			fail(t.at, "two tables in FROM are named %q: give one an alias", t.name)
		}
	}
	if j.Quals != nil {
		join.On = rel.Conjuncts(s.seeing(names, "a join's condition").condition(j.Quals))
	}

	isLateral := len(right.node.Outer.Among(left.node.Columns)) > 0
	keepsRight := j.Jointype == ast.JoinType_JOIN_RIGHT || j.Jointype == ast.JoinType_JOIN_FULL
	switch {
	case right.method != rel.Whole && (keepsRight || len(join.On) == 0):
		misplacedMethod(at)
	case isLateral && keepsRight:
		fail(at, "the right side of a RIGHT or FULL JOIN cannot read its left side: use LEFT JOIN")
	case isLateral && j.Rarg.GetRangeFunction() != nil && (join.Type == rel.Inner || len(join.On) == 0):
		// A row's own list needs no join.
		unnest := right.node.Op.(rel.Unnest)
		unnest.KeepsEmpty = join.Type == rel.Left
		return relation{node: s.filter(s.admit(right.node.With(unnest, left.node)), at, join.On...), namespace: names}
	case j.Jointype == ast.JoinType_JOIN_RIGHT:
		left, right = right, left
	}
	node := s.node(join, at, left.node, right.node)
	if join.Method == rel.AsOf || join.Method == rel.Lookup && !right.node.Op.(rel.Scan).IsTable {
		requireKey(node, join.On)
	}
	return relation{node: node, namespace: names}
}

// requireKey is for a join that has one right row for each key, so that any other condition could not find the rest.
func requireKey(join *rel.Node, on []*rel.Expr) {
	for _, condition := range on {
		_, _, equates := join.Equates(condition)
		if len(rel.Reads(condition).Among(join.Inputs[1].Columns)) > 0 && (!equates || !condition.Is(rel.Equal)) {
			fail(condition.At, "this join keeps the newest right row for each key, so its ON takes only = between the two sides: "+
				"test that row in WHERE, or choose among the rows in a node before this one")
		}
	}
}

// merge gives the conditions of USING or NATURAL, and the names after them, in which each pair of columns is one.
func merge(j *ast.JoinExpr, left, right namespace, at int) (on []*rel.Expr, names namespace) {
	using := texts(j.UsingClause)
	if j.IsNatural {
		using = namesInCommon(shown(left.fields), shown(right.fields), at)
	}
	var merged []field
	left.fields, right.fields = slices.Clone(left.fields), slices.Clone(right.fields)
	take := func(side *namespace, which, name string) field {
		f, ok := findOne(ident{name: name, at: at}, side.fields)
		if !ok {
			fail(at, "the %s side of the join has no column %q for USING: %s", which, name, suggest.Among(name, rel.Map(shown(side.fields), field.label)))
		}
		side.fields = slices.DeleteFunc(side.fields, func(other field) bool { return other.name == f.name })
		return f
	}
	for i, name := range using {
		if slices.Contains(using[:i], name) {
			fail(at, "column %q is named twice in the join: remove one", name)
		}
		l, r := take(&left, "left", name), take(&right, "right", name)
		on = append(on, apply(rel.Equal, at, l.expr, r.expr))
		both := must(scalar.Unify(at, l.expr, r.expr))
		f := field{name: l.name, expr: both[0], key: l.key}
		switch {
		case j.Jointype == ast.JoinType_JOIN_FULL:
			f.expr, f.key = apply(rel.Coalesce, at, both...), nil
		case j.Jointype == ast.JoinType_JOIN_RIGHT, j.Jointype == ast.JoinType_JOIN_INNER && both[0].Kind != rel.ColumnRef && both[1].Kind == rel.ColumnRef:
			f.expr, f.key = both[1], r.key
		}
		merged = append(merged, f)
	}
	// NATURAL finds them in the written order of a select list, which the plan must not depend on.
	slices.SortFunc(on, func(a, b *rel.Expr) int { return strings.Compare(a.String(), b.String()) })
	names = namespace{fields: merged}.and(left).and(right)
	if j.JoinUsingAlias != nil {
		names.tables = append(names.tables, table{name: j.JoinUsingAlias.Aliasname, at: at, fields: merged})
	}
	return on, names
}

func namesInCommon(left, right []field, at int) (names []string) {
	for _, l := range left {
		if slices.ContainsFunc(right, func(r field) bool { return r.name == l.name }) {
			names = append(names, l.name)
		} else if i := slices.IndexFunc(right, func(r field) bool { return strings.EqualFold(r.name, l.name) }); i >= 0 {
			fail(at, "columns %q and %q differ only in case, so NATURAL could mean either: write USING or ON", l.name, right[i].name)
		}
	}
	return names
}

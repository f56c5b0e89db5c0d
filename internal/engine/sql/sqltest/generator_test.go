//go:build peers

package sqltest

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// generator makes well-typed queries over [storyTables], whose answers do not depend on how they are run.
type generator struct {
	*chooser
	// scans is how many more tables the query may read, which bounds the size of its joins.
	scans, aliases int
	with           []namedQuery
	// reverses writes each select list backwards, unless its order matters.
	reverses bool
}

type namedQuery struct {
	name  string
	kinds []kind
	scans int
}

// generate follows a tree of choices, and adds to it.
func generate(root *choice, random *rand.Rand) string {
	return (&generator{chooser: &chooser{random: random, at: root}}).statement()
}

// reformat writes the query of some choices in another layout, case and order.
func reformat(root *choice) string {
	query := (&generator{chooser: &chooser{at: root}, reverses: true}).statement()
	return strings.NewReplacer("SELECT ", "select -- a comment\n", " FROM ", "\n  from ", " AND ", " /* too */ and ", "a1", "A1").Replace(query)
}

func (g *generator) statement() string {
	g.scans = 5 - g.intN(4)
	with := g.sometimes(7, func() string {
		named := namedQuery{"w", g.kinds(), g.scans}
		text := "WITH w AS (" + g.query(nil, named.kinds...) + ") "
		named.scans -= g.scans
		g.with, g.scans = append(g.with, named), max(g.scans, named.scans+1, 2)
		return text
	})
	kinds := g.kinds()
	if g.oneIn(5) {
		kinds = append(kinds, inexact)
	}
	return with + g.query(nil, kinds...)
}

func (g *generator) kinds() []kind {
	return within(g.chooser, "", func() []kind {
		kinds := []kind{integer}
		for range g.intN(4) {
			kinds = append(kinds, oneOf(g.chooser, exactKinds...))
		}
		return kinds
	})
}

func (g *generator) alias() string {
	g.aliases++
	return fmt.Sprint("a", g.aliases)
}

// query has the columns c1, c2 and so on. It may read the columns of the blocks around it.
func (g *generator) query(outer []term, kinds ...kind) string {
	return g.queryIn(g.reverses, outer, kinds...)
}

func (g *generator) queryIn(reverse bool, outer []term, kinds ...kind) string {
	return within(g.chooser, "query", func() string {
		if slices.Contains(kinds, inexact) {
			return g.block(reverse, outer, kinds, "")
		}
		switch form := g.intN(20); {
		case form >= 18 && g.scans > 1:
			both := "(" + g.queryIn(false, outer, kinds...) + g.fill(") <UNION¦UNION¦INTERSECT¦EXCEPT><¦ ALL> (", scope{}, 0, 0) + g.queryIn(false, outer, kinds...) + ")"
			return both + g.sometimes(5, func() string { return g.orderBy(len(kinds)) + g.limit() })
		case form >= 16:
			return g.block(reverse, outer, kinds, "") + g.orderBy(len(kinds)) + g.limit()
		case form == 15:
			return g.block(reverse, outer, kinds, "DISTINCT ON (c1) ") + g.orderBy(len(kinds))
		case form >= 13:
			return g.block(reverse, outer, kinds, "DISTINCT ")
		}
		return g.block(reverse, outer, kinds, "")
	})
}

// orderBy takes every column, so that rows which tie are alike.
func (g *generator) orderBy(columns int) string {
	var terms []string
	for i := range columns {
		terms = append(terms, fmt.Sprint("c", i+1, g.direction()))
	}
	return " ORDER BY " + strings.Join(terms, ", ")
}

func (g *generator) limit() string {
	return oneOf(g.chooser, " LIMIT 1", " LIMIT 2", " LIMIT 3", " LIMIT 5", " LIMIT 2 OFFSET 1", " FETCH FIRST 4 ROWS ONLY", " LIMIT 0", " OFFSET 2", " FETCH FIRST 2 ROWS WITH TIES")
}

func (g *generator) block(reverse bool, outer []term, kinds []kind, distinct string) string {
	rest, s := g.rows(outer)
	rest += g.sometimes(3, func() (clauses string) {
		clauses, s = g.grouping(s)
		return clauses
	})
	s.allowsWindow = g.oneIn(3)
	var items []string
	for i, k := range kinds {
		items = append(items, fmt.Sprint(g.expr(s, k, 2), " AS c", i+1))
	}
	if reverse {
		slices.Reverse(items)
	}
	return "SELECT " + distinct + strings.Join(items, ", ") + rest
}

// rows gives FROM and WHERE.
func (g *generator) rows(outer []term) (string, scope) {
	from := g.from(outer)
	s := from.scope
	s.outer = outer
	var conditions []string
	if len(outer) > 0 && !g.oneIn(4) {
		conditions = append(conditions, g.link(s.own, outer))
	}
	if condition := g.sometimes(2, func() string { return g.expr(s, boolean, 2) }); condition != "" {
		conditions = append(conditions, condition)
	}
	where := strings.Join(conditions, oneOf(g.chooser, " AND ", " AND ", " AND ", " OR "))
	if g.oneIn(8) { // what follows WHERE may divide by this column
		divisor := oneOf(g.chooser, ofKind(s.own, integer)...).sql
		where = "(" + cmp.Or(where, "true") + ") AND " + divisor + " <> 0"
		s.computed = slices.Repeat([]term{{"(12 / " + divisor + ")", integer}}, 3)
	}
	if where == "" {
		return " FROM " + from.sql, s
	}
	return " FROM " + from.sql + " WHERE " + where, s
}

func (g *generator) grouping(rows scope) (clauses string, s scope) {
	s = scope{outer: rows.outer, ungrouped: slices.Concat(rows.own, rows.computed)}
	columns := slices.DeleteFunc(slices.Clone(rows.own), func(t term) bool { return !slices.Contains(exactKinds, t.kind) })
	form := oneOf(g.chooser, "%s", "%s", "%s", "%s", "%s", "ROLLUP (%s)", "ROLLUP (%s)", "CUBE (%s)", "GROUPING SETS (%s)")
	var keys []string
	if at := slices.IndexFunc(columns, func(t term) bool { return strings.HasSuffix(t.sql, ".window_start") }); at >= 0 && !g.oneIn(5) {
		keys, s.own = append(keys, columns[at].sql), append(s.own, columns[at])
	}
	for range oneOf(g.chooser, 1, 0, 1, 2) {
		key := oneOf(g.chooser, slices.Concat(ofKind(columns, integer), columns)...)
		if form == "%s" && g.oneIn(4) {
			key.sql = "coalesce(" + key.sql + ", " + g.leaf(scope{own: columns}, key.kind) + ")"
			s.computed = append(s.computed, key)
		} else {
			s.own = append(s.own, key)
		}
		keys = append(keys, key.sql)
	}
	if keys == nil {
		return " GROUP BY ()" + g.having(s), s
	}
	if form == "%s" {
		s.identity = keys
	} else {
		s.computed = append(s.computed, term{"grouping(" + strings.Join(keys, ", ") + ")", integer})
	}
	return " GROUP BY " + fmt.Sprintf(form, strings.Join(keys, ", ")) + g.having(s), s
}

func (g *generator) having(s scope) string {
	return g.sometimes(4, func() string { return " HAVING " + g.expr(s, boolean, 2) })
}

// scalar is a subquery that never has two rows.
func (g *generator) scalar(s scope, k kind) string {
	switch form := g.intN(6); {
	case form == 3 && k != inexact:
		return "(" + g.block(false, s.visible(), []kind{k}, "") + g.orderBy(1) + " LIMIT 1)"
	case form == 4:
		from := g.table(oneOf(g.chooser, "t1", "t2", "s1"))
		from.outer = s.visible()
		return "(SELECT " + g.expr(from.scope, k, 1) + " FROM " + from.sql + " WHERE " + from.identity[0] + " = " + g.leaf(scope{own: s.visible()}, integer) + ")"
	case form == 5:
		from := g.table(oneOf(g.chooser, "t1", "t2", "s2"))
		grouped, key := scope{outer: s.visible(), ungrouped: from.own}, from.own[1].sql
		return "(SELECT " + g.expr(grouped, k, 1) + " FROM " + from.sql + " WHERE " + key + " = " + g.leaf(scope{own: s.visible()}, integer) + " GROUP BY " + key + g.having(grouped) + ")"
	}
	return g.aggregating(s, oneOf(g.chooser, aggregates[k]...), k)
}

func (g *generator) aggregating(s scope, template string, k kind) string {
	rest, inner := g.rows(s.visible())
	return "(SELECT " + g.aggregate(scope{ungrouped: slices.Concat(inner.own, inner.computed)}, template, k) + rest + ")"
}

// relation is an item of FROM.
type relation struct {
	sql string
	scope
}

func (g *generator) from(outer []term) relation {
	return within(g.chooser, "from", func() relation {
		switch form := g.intN(26); {
		case form < 9 || g.scans <= 0:
			if len(g.with) > 0 && g.scans > 0 && !g.oneIn(3) {
				g.scans -= g.with[0].scans
				return g.aliased(g.with[0].name, g.with[0].kinds)
			}
			return g.table(oneOf(g.chooser, "t1", "t1", "t2", "t2", "t3", "s1", "s2", "e1"))
		case form < 12:
			kinds := g.kinds()
			return g.aliased("("+g.query(outer, kinds...)+")", kinds)
		case form == 12:
			return g.inTime()
		case form == 16:
			return g.stream()
		case form == 13:
			return g.unnest(g.from(outer))
		case form == 14:
			return g.ranked()
		case form == 15:
			return g.seldom(outer)
		}
		return g.join(outer)
	})
}

func (g *generator) table(name string) relation {
	g.scans--
	alias := g.alias()
	r := relation{sql: name + " " + alias}
	for i, column := range storyTables[0].schema().Names() {
		r.own = append(r.own, term{alias + "." + column, kind("iiidfsDTbLNj"[i])})
	}
	r.identity = map[string][]string{"t3": {alias + ".id", alias + ".k"}, "s2": nil}[name]
	if name != "t3" && name != "s2" {
		r.identity = []string{alias + ".id"}
	}
	if name[0] == 'e' {
		r.eventTime = alias + ".ts"
	}
	return r
}

func (g *generator) aliased(sql string, kinds []kind) relation {
	alias := g.alias()
	r := relation{sql: sql + " " + alias}
	for i, k := range kinds {
		r.own = append(r.own, term{fmt.Sprint(alias, ".c", i+1), k})
	}
	return r
}

func joined(sql string, left, right relation) relation {
	r := relation{sql: "(" + left.sql + sql + ")", scope: scope{own: slices.Concat(left.own, right.own)}}
	if left.identity != nil && right.identity != nil {
		r.identity = slices.Concat(left.identity, right.identity)
	}
	return r
}

var joinTypes = []string{" JOIN ", " LEFT JOIN ", " JOIN ", " LEFT JOIN ", " RIGHT JOIN ", " FULL JOIN "}

func (g *generator) join(outer []term) relation {
	g.scans-- // the right side needs one
	left := g.from(outer)
	g.scans++
	if g.oneIn(6) {
		kinds := g.kinds()
		right := g.aliased("LATERAL ("+g.query(slices.Concat(left.own, outer), kinds...)+")", kinds)
		return joined(oneOf(g.chooser, joinTypes[:2]...)+right.sql+" ON "+oneOf(g.chooser, "true", "true", right.own[0].sql+" > 1"), left, right)
	}
	right := g.from(outer)
	if g.oneIn(12) {
		return joined(" CROSS JOIN "+right.sql, left, right)
	}
	return g.joinOn(g.link(left.own, right.own), left, right, outer)
}

func (g *generator) joinOn(condition string, left, right relation, outer []term) relation {
	condition += g.sometimes(3, func() string {
		return oneOf(g.chooser, " AND ", " AND ", " OR ") + g.expr(scope{own: slices.Concat(left.own, right.own), outer: outer}, boolean, 1)
	})
	joinType := oneOf(g.chooser, joinTypes...)
	if joinType == " FULL JOIN " { // PostgreSQL needs an equality, so it gets one that always holds
		condition = fmt.Sprintf("(%s){{}{ AND ((%s IS NULL) IS NULL) = ((%s IS NULL) IS NULL)}}", condition, left.own[0].sql, right.own[0].sql)
	}
	return joined(joinType+right.sql+" ON "+condition, left, right)
}

func (g *generator) unnest(left relation) relation {
	item, list := integer, intList
	if g.oneIn(2) {
		item, list = text, textList
	}
	right := g.aliased("unnest("+g.leaf(left.scope, list)+") WITH ORDINALITY", []kind{item, integer})
	right.sql, right.identity = right.sql+"(c1, c2)", []string{right.own[1].sql}
	return joined(oneOf(g.chooser, joinTypes[:2]...)+right.sql+" ON true", left, right)
}

// seldom is VALUES, a join with USING, or a WITH that is read twice. Each may be correlated.
func (g *generator) seldom(outer []term) relation {
	kinds := []kind{integer, oneOf(g.chooser, exactKinds...)}
	switch g.intN(3) {
	case 0:
		return g.aliased(g.fill("(SELECT * FROM (VALUES (#i, #*), (#i, #*)) v(c1, c2))", scope{own: outer}, kinds[1], 1), kinds)
	case 1:
		return g.aliased(fmt.Sprintf("(SELECT c1, coalesce(l.c2, r.c2) AS c2 FROM (%s) l%s(%s) r USING (c1))", g.query(outer, kinds...), oneOf(g.chooser, joinTypes...), g.query(outer, kinds...)), kinds)
	}
	scans := g.scans
	g.scans /= 2
	twice := g.query(outer, kinds...)
	g.scans = scans - 2*(scans/2-g.scans)
	return g.aliased("(WITH twice AS ("+twice+") SELECT l.c1, r.c2 FROM twice l LEFT JOIN twice r ON l.c1 <= r.c1)", kinds)
}

// ranked is how a top is written.
func (g *generator) ranked() relation {
	from := g.table(oneOf(g.chooser, "t1", "t2", "s1", "e1"))
	partition := g.sometimes(2, func() string { return "PARTITION BY " + g.leaf(from.scope, integer) + " " })
	by := oneOf(g.chooser, exactKinds...)
	value := g.leaf(from.scope, by)
	return g.aliased(fmt.Sprintf("(SELECT * FROM (SELECT %s AS c1, %s AS c2, row_number() OVER (%sORDER BY %[2]s%[4]s, %[1]s) AS c3 FROM %[5]s) ranked WHERE c3 %s)",
		from.identity[0], value, partition, g.direction(), from.sql, oneOf(g.chooser, "= 1", "<= 2", "< 4", "= 2")), []kind{integer, by, integer})
}

// stream has an event time, which has passed through a filter, a union, an interval join or window functions.
func (g *generator) stream() relation {
	return within(g.chooser, "stream", func() relation {
		from, form := relation{}, g.intN(6)
		switch {
		case form < 3 || g.scans <= 0:
			return g.table(oneOf(g.chooser, "e1", "e2"))
		case form == 3:
			from = g.inTime()
		default:
			from = g.stream()
		}
		from.allowsWindow = true
		ts := oneOf(g.chooser, ofKind(from.own, timestamp)...).sql
		sql := fmt.Sprintf("SELECT %s AS c1, %s AS c2, %s AS c3 FROM %s", g.expr(from.scope, integer, 1), from.own[1].sql, ts, from.sql)
		sql += oneOf(g.chooser, "", " WHERE "+from.own[0].sql+" <> 2", " UNION ALL SELECT id, k, ts FROM e2")
		r := g.aliased("("+sql+")", []kind{integer, integer, timestamp})
		r.eventTime = r.own[2].sql
		return r
	})
}

// inTime is a stream's windows, or an interval join.
func (g *generator) inTime() relation {
	name := oneOf(g.chooser, "e1", "e2")
	if g.oneIn(2) {
		left, right := g.stream(), g.stream()
		bounds := oneOf(g.chooser, "%s BETWEEN %s AND %[2]s + INTERVAL '40 minutes'", "%s > %s - INTERVAL '1 hour' AND %[1]s < %[2]s + INTERVAL '20 minutes'")
		return g.joinOn(fmt.Sprintf(bounds, right.eventTime, left.eventTime)+oneOf(g.chooser, " AND "+left.own[1].sql+" = "+right.own[1].sql, ""), left, right, nil)
	}
	left := g.table(name)
	ours, step := "tumble(%s, INTERVAL '1 hour')", "1 hour"
	if g.oneIn(2) {
		ours, step = "hop(%s, INTERVAL '1 hour', INTERVAL '20 minutes')", "20 minutes"
	}
	alias := strings.TrimPrefix(left.sql, name+" ")
	left.sql = fmt.Sprintf("{{"+ours+"}{windows_of_%[1]s('1 hour', '%s')}} %s", name, step, alias)
	left.own = append(left.own, term{alias + ".window_start", timestamp}, term{alias + ".window_end", timestamp})
	left.identity, left.eventTime = append(left.identity, alias+".window_start"), ""
	return left
}

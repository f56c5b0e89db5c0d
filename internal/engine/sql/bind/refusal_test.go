package bind

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/sql/rel"
)

// refusals has a ^ at the place of each mistake, and a part of its message.
var refusals = [][2]string{
	// Syntax.
	{`^`, "empty"},
	{`SELECT 'é', id FROM orders WHERE ^GROUP BY 1`, `syntax error at or near "GROUP"`},
	{`SELECT id FROM orders WHERE^ -- later`, "at end of input"},
	{`SELECT 'é' FROM (SELECT id FROM orders WHERE id IN (SELECT 'é', id + ^FROM customers)) t`, `near "FROM"`},
	{`SELECT (SELECT id FROM ^) FROM orders`, `near ")"`},
	{`SELECT ((SELECT 1) UNION SELECT 2 + ^) FROM orders`, `near ")"`},
	{`SELECT ^'open FROM orders`, "unterminated"},
	{"SELECT 1 ^\x00 + 1", "not text"},
	{`SELECT 1; ^SELECT 2`, "second statement"},
	{`^DELETE FROM orders`, "only SELECT"},
	{`SELECT id, ^FROM orders`, "remove the comma"},
	{`SELECT id, ^order FROM orders`, "double quotes"},
	{`SELECT 1 FROM ^order`, "double quotes"},
	{`SELECT 1 FROM page^-views`, "hyphen"},
	{`SELECT 1 FROM ^user`, `write "user"`},

	// Other dialects.
	{`SELECT 1 FROM orders ^ASOF JOIN customers ON true`, "as_of(prices)"},
	{`SELECT 1 FROM orders o ^ASOF LEFT JOIN customers ON true`, "as_of(prices)"},
	{`SELECT 1 FROM clicks ^LOOKUP JOIN customers ON true`, "lookup(products)"},
	{`SELECT 1 FROM (SELECT 1) ^ANTI JOIN customers ON true`, "NOT EXISTS"},
	{`SELECT 1 FROM orders LEFT ^SEMI JOIN customers ON true`, "EXISTS"},
	{`SELECT 1 FROM orders o JOIN customers ^FOR SYSTEM_TIME AS OF o.id ON true`, "as_of(prices)"},
	{`SELECT 1 FROM ^TABLE(TUMBLE(TABLE clicks, DESCRIPTOR(seen), INTERVAL '1' HOUR))`, "tumble(clicks"},
	{`SELECT count(*) FROM clicks GROUP BY ^TUMBLE(seen, INTERVAL '1' HOUR)`, "goes in FROM"},
	{`SELECT 1 FROM tumble(clicks, ^seen, INTERVAL '1 hour')`, "takes no column"},
	{`SELECT id FROM orders QUALIFY ^rank() OVER () = 1`, "no QUALIFY"},
	{`SELECT id FROM orders WHERE true ^QUALIFY rank() OVER () = 1`, "no QUALIFY"},
	{`SELECT id FROM orders EMIT ^CHANGES`, "leave out EMIT"},
	{"SELECT ^`id` FROM orders", "backticks"},

	// Names.
	{`SELECT id FROM ^ordrs`, `did you mean "orders"`},
	{`WITH recent AS (SELECT 1) SELECT * FROM ^recnt`, `did you mean "recent"`},
	{`SELECT ^cent FROM orders`, `did you mean "cents"`},
	{`SELECT ^o.cent FROM orders o`, `did you mean "cents"`},
	{`SELECT ^orders.id FROM orders o`, `no table "orders"`},
	{`SELECT id FROM customers WHERE country = ^"DE"`, "single quotes"},
	{`SELECT ^"country" FROM sales`, `did you mean "Country"`},
	{`SELECT ^Country FROM sales, customers`, `could mean "Country" or "country"`},
	{`SELECT ^id FROM orders, customers`, "more than one column"},
	{`SELECT 1 FROM orders, ^orders`, "give one an alias"},
	{`SELECT o.id, ^c.id FROM orders o, customers c`, "another name with AS"},
	{`SELECT ^__timestamp FROM clicks`, "with AS"},
	{`SELECT ^user FROM carts`, `write "user"`},
	{`SELECT ^o FROM orders o`, "whole row"},
	{`SELECT sum(cents) AS total FROM orders HAVING ^total > 1`, "repeat its expression"},
	{`SELECT 1 FROM orders o, (SELECT ^o.id) t`, `no table "o"`},
	{`SELECT 1 FROM orders o, customers c JOIN clicks ON ^o.id = visitor`, `no table "o"`},
	{`SELECT 1 FROM orders o RIGHT JOIN LATERAL (SELECT ^o.id) t ON true`, "cannot read its left side"},
	{`SELECT 1 FROM orders JOIN ^customers USING (customer)`, "right side"},
	{`SELECT 1 FROM sales NATURAL JOIN ^customers`, "only in case"},
	{`SELECT 1 FROM ^public.orders`, "no schemas"},
	{`SELECT 1 FROM ^customers c(a, b, c)`, "only 2"},

	// Grouping, windows and order.
	{`SELECT ^cents, count(*) FROM orders`, "must be in GROUP BY"},
	{`SELECT (SELECT ^o.cents) FROM orders o GROUP BY customer`, "must be in GROUP BY"},
	{`SELECT ^cents FROM orders GROUP BY ROLLUP (id)`, "must be in GROUP BY"},
	{`SELECT ^country FROM clicks JOIN lookup(customers) ON id = visitor GROUP BY id`, "must be in GROUP BY"},
	{`SELECT id FROM orders WHERE ^count(*) > 1`, "use HAVING"},
	{`SELECT id FROM orders o WHERE EXISTS (SELECT ^max(o.id) FROM customers)`, "cannot be in WHERE"},
	{`SELECT (SELECT ^max((SELECT o.id)) FROM customers) FROM orders o`, "outer query"},
	{`SELECT max(^count(*)) FROM orders`, "argument of an aggregate"},
	{`SELECT ^count() FROM orders`, "only count takes *"},
	{`SELECT id FROM orders GROUP BY ^2`, "not in the select list"},
	{`SELECT id FROM orders ORDER BY ^'id'`, "constant"},
	{`SELECT 1 FROM orders GROUP BY ROLLUP (id, ^CAST(id AS bigint))`, "another key"},
	{`SELECT (SELECT o.id FROM customers GROUP BY ROLLUP (^o.id)) FROM orders o`, "outer query"},
	{`SELECT grouping(^cents) FROM orders GROUP BY ROLLUP (id)`, "only what is in"},
	{`SELECT DISTINCT id FROM orders ORDER BY ^cents`, "must be in the select list"},
	{`SELECT DISTINCT ON (id) id FROM orders ORDER BY ^cents, id`, "must start with"},
	{`SELECT * FROM (SELECT id FROM orders ORDER BY cents) t LIMIT ^1`, "does not carry over"},
	{`SELECT id FROM orders LIMIT ^id`, "must be a constant"},
	{`SELECT id FROM orders LIMIT ^-1`, "negative"},
	{`SELECT id FROM orders WHERE ^rank() OVER () = 1`, "cannot be in WHERE"},
	{`SELECT ^rank() FROM orders`, "needs OVER"},
	{`SELECT rank() OVER ^w FROM orders`, "no window"},
	{`SELECT lag(id, ^cents) OVER () FROM orders`, "must be a constant"},
	{`SELECT sum(id) OVER (ORDER BY id RANGE ^-1 PRECEDING) FROM orders`, "negative"},
	{`SELECT count(*) OVER (ORDER BY seen RANGE ^5 PRECEDING) FROM clicks`, "must be an interval"},
	{`SELECT id FROM orders UNION SELECT ^id, country FROM customers`, "same columns"},
	{`SELECT id FROM orders UNION SELECT ^country FROM customers`, ""},
	{`SELECT id FROM orders WHERE id ^IN (SELECT * FROM customers)`, "as many"},
	{`SELECT 1 FROM ^lookup(customers)`, "only after JOIN"},
	{`SELECT 1 FROM clicks FULL JOIN ^as_of(customers) ON id = visitor`, "only after JOIN"},
	{`SELECT 1 FROM hop(clicks, '1 minute', ^'1 hour')`, "longer than the size"},
	{`SELECT 1 FROM tumble(clicks, ^INTERVAL '2 months')`, "1, 3 or 12"},

	// Forms that are not supported.
	{`^WITH RECURSIVE w AS (SELECT 1) SELECT * FROM w`, "RECURSIVE"},
	{`WITH ^w AS (DELETE FROM orders RETURNING id) SELECT * FROM w`, "must be a SELECT"},
	{`SELECT id INTO ^other FROM orders`, "INTO"},
	{`SELECT id FROM orders ^FOR UPDATE`, "FOR UPDATE"},
	{`SELECT id FROM orders TABLESAMPLE ^system (1)`, "TABLESAMPLE"},
	{`SELECT country ^COLLATE "C" FROM customers`, "COLLATE"},
	{`SELECT sum(id) OVER ^(ROWS 1 PRECEDING EXCLUDE TIES) FROM orders`, "EXCLUDE"},
	{`SELECT ^count(DISTINCT id) OVER () FROM orders`, "DISTINCT"},
	{`SELECT ^abs(id) FILTER (WHERE true) FROM orders`, "no aggregate"},
	{`SELECT id FROM orders ORDER BY ^id USING >`, "USING"},
	{`SELECT ^tags[1:2] FROM carts`, "slices"},
	{`SELECT ^$1`, "parameters"},
	{`SELECT ^XMLCONCAT('a')`, "XMLCONCAT is not supported"},
	{`SELECT unnest(items) AS a, ^unnest(tags) AS b FROM carts`, "only one"},
	{`SELECT CASE WHEN true THEN ^unnest(tags) END FROM carts`, "cannot be in CASE"},
	{`SELECT 1 FROM ROWS FROM (^unnest(ARRAY[1]), unnest(ARRAY[2]))`, "cannot stand in FROM"},
}

func TestAMistakeIsRefusedAtItsPlace(t *testing.T) {
	for _, refusal := range refusals {
		t.Run(refusal[0], func(t *testing.T) { requireRefusal(t, refusal[0], refusal[1]) })
	}
}

func nested(open, inside, end string, depth int) string {
	return strings.Repeat(open, depth) + inside + strings.Repeat(end, depth)
}

// Without its limit, most of these would outlast the test.
func TestLimits(t *testing.T) {
	doubling := "WITH w0 AS (SELECT id FROM orders)"
	for i := range 40 {
		doubling += fmt.Sprintf(", w%d AS (SELECT (SELECT max(id) FROM w%d) + (SELECT min(id) FROM w%[2]d) AS id)", i+1, i)
	}
	for _, c := range [][2]string{
		{"SELECT 1" + strings.Repeat(" ", maxBytes), "bytes"},
		{"SELECT " + nested("(", "1", ")", maxNesting+1), "nest more than 100"},
		{"SELECT " + nested("CASE WHEN true THEN ", "1", " END", maxNesting+1), "nest more than 100"},
		{"SELECT " + nested("(SELECT ", "1", ")", maxSubqueries+1), "nest more than 16"},
		{"SELECT " + nested("(((((SELECT ", "1", ") + 1) + 1) + 1) + 1)", maxSubqueries), "nests too much"},
		{"SELECT " + nested("substring(", "'a'", ", 1)", 60), "nests too much"},
		{"SELECT 1 AS " + strings.Repeat("a", maxNameBytes+1), "this name has 64 bytes"},
		{`SELECT * FROM "` + strings.Repeat("é", 32) + `"`, "this name has 64 bytes"},
		{"SELECT " + nested("substring(t.end || ", "'a'", ", 1)", 60), "nests too much"},
		{"SELECT " + nested("substring((SELECT 1 end), ", "'a'", ", 1)", 60), "nests too much"},
		{"SELECT 1" + strings.Repeat(" + 1", maxDepth), "chained"},
		{"SELECT 1" + strings.Repeat("+-", maxBytes/3) + "1", "symbols"},
		{strings.Repeat(" ", maxBytes/2) + "SELECT " + nested("((SELECT ", "1", ") + 1)", 13), "nests too much"},
		{"SELECT 1" + strings.Repeat(", rank() OVER w", 1000) + " FROM orders WINDOW w AS (ORDER BY id" + strings.Repeat(", id", 2000) + ")", "too large"},
		{"SELECT " + nested("(", "(id > 1)", " BETWEEN (id > 2) AND (id > 3))", 60) + " FROM orders", "too large"},
		{doubling + " SELECT id FROM w40", "too large"},
		{nested("SELECT *, *, * FROM (", "TABLE orders", ") t", 10), "1600 at most"},
		{"SELECT 1 FROM orders GROUP BY CUBE (id" + strings.Repeat(", cents", 40) + ")", "grouping sets"},
		{"SELECT 1 FROM orders WHERE true" + strings.Repeat(" AND EXISTS (TABLE orders)", maxNodes), "steps"},
	} {
		_, err := Bind(c[0], shop)
		require.ErrorContains(t, err, c[1], "%.100s", c[0])
	}
	bound(t, "SELECT "+nested("(", "id", ")", maxNesting)+" FROM orders")
	bound(t, "SELECT "+nested("(SELECT ", "id", ")", maxSubqueries)+" FROM orders")
}

type watched struct {
	tables
	asked []string
}

func (w *watched) Table(name string) (op.Edge, bool) {
	w.asked = append(w.asked, name)
	return w.tables.Table(name)
}

func TestTheCatalogIsAskedOnlyForWhatIsNamed(t *testing.T) {
	catalog := &watched{tables: shop}
	_, err := Bind(`WITH orders AS (SELECT * FROM sales) SELECT * FROM orders`, catalog)
	require.NoError(t, err)
	require.Equal(t, []string{"Sales"}, catalog.asked)
}

func FuzzBind(f *testing.F) {
	for _, refusal := range refusals {
		f.Add(strings.Replace(refusal[0], "^", "", 1))
	}
	for _, plan := range plans {
		f.Add(plan[0])
	}
	f.Fuzz(func(t *testing.T, text string) {
		query, err := Once(text, shop)
		if err == nil {
			require.Empty(t, query.Plan.Outer)
			// The canonical text leaves out nothing that the plan depends on.
			again, err := Once(query.Canonical, shop)
			require.NoError(t, err, query.Canonical)
			require.Equal(t, query.Plan.String(), again.Plan.String(), query.Canonical)
			return
		}
		var refusal *rel.Error
		require.ErrorAs(t, err, &refusal)
		require.NotContains(t, refusal.Message, "a fault in Varve")
		require.LessOrEqual(t, refusal.At, len(text))
	})
}

package bind

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSpellingsOfOneQueryHaveOneCanonicalTextAndOnePlan(t *testing.T) {
	for _, spellings := range [][]string{{
		`SELECT c.country, sum(o.cents) AS total, count(*) AS n FROM orders o JOIN customers c ON c.id = o.customer GROUP BY 1`,
		`select COUNT(*) N, -- how many
		        Sum((o.CENTS)) total, C.Country /* where */ from ORDERS as o inner join customers c on (c.id = o.customer) group by 3;`,
		`SELECT sum(o.cents) AS total, "c"."country", count(*) AS n FROM orders o JOIN customers c ON c.id = o.customer GROUP BY c.country`,
	}, {
		`SELECT id / 10 AS a, cents / 10 AS b, count(*) FROM orders GROUP BY 1, 2 ORDER BY 3, 1 LIMIT 5`,
		`SELECT count(*), cents / 10 AS b, id / 10 AS a FROM orders GROUP BY 2, 3 ORDER BY 1, 3 LIMIT 5`,
	}, {
		`SELECT id FROM orders WHERE id > 1 AND (cents > 2 AND (customer > 3 OR customer < 0))`,
		`(SELECT id FROM orders WHERE ((id > 1) AND cents > 2) AND (customer > 3 OR (customer < 0)))`,
	}, {
		`WITH w AS (SELECT id, cents FROM orders) SELECT a.* FROM w a JOIN w b USING (id), (SELECT country, id AS who FROM customers)`,
		`WITH w AS (SELECT cents, id FROM orders) SELECT a.* FROM w a JOIN w b USING (id), (SELECT id AS who, country FROM customers)`,
	}, {
		`SELECT id, cents FROM orders EXCEPT SELECT id, 0 FROM customers ORDER BY 2 LIMIT 1`,
		`SELECT cents, id FROM orders EXCEPT SELECT 0, id FROM customers ORDER BY 1 LIMIT 1`,
	}, {
		`SELECT (SELECT max(id) FROM customers) AS a, (SELECT max(id) FROM customers) + 1 AS b, rank() OVER (ORDER BY id) AS c, rank() OVER (ORDER BY cents) AS d FROM orders`,
		`SELECT rank() OVER (ORDER BY cents) AS d, (SELECT max(id) FROM customers) + 1 AS b, rank() OVER (ORDER BY id) AS c, (SELECT max(id) FROM customers) AS a FROM orders`,
	}, {
		`SELECT * FROM (SELECT id, cents FROM orders) a NATURAL JOIN (SELECT id, cents FROM orders) b`,
		`SELECT * FROM (SELECT cents, id FROM orders) a NATURAL JOIN (SELECT id, cents FROM orders) b`,
	}} {
		first := bound(t, spellings[0])
		for _, text := range append(spellings[1:], first.Canonical) {
			other := bound(t, text)
			require.Equal(t, first.Canonical, other.Canonical, text)
			require.Equal(t, first.Plan.String(), other.Plan.String(), text)
			require.ElementsMatch(t, outputsOf(first), outputsOf(other), text)
		}
	}
}

func outputsOf(query *Query) (spelt []string) {
	for _, o := range query.Outputs {
		spelt = append(spelt, o.String())
	}
	return spelt
}

func TestAListKeepsItsOrderWhereAPositionHasMeaning(t *testing.T) {
	for _, around := range [][2]string{
		{`SELECT x FROM (`, `) t(x, y)`},
		{`WITH w(x, y) AS (`, `) SELECT x FROM w`},
		{`WITH w AS (`, `) SELECT x FROM w t(x, y)`},
		{`SELECT x FROM ((`, `) a CROSS JOIN customers) t(x, y)`},
		{`SELECT * FROM (`, `) t ORDER BY 1 LIMIT 1`},
		{`SELECT * FROM (SELECT * FROM (`, `) t) u UNION SELECT id, customer FROM orders`},
		{`SELECT id, customer FROM orders UNION `, ``},
		{`SELECT id FROM orders WHERE (id, customer) IN (`, `)`},
		{`SELECT id FROM orders WHERE (id, customer) IN (SELECT * FROM (`, `) t)`},
	} {
		before, after := around[0], around[1]
		one, other := bound(t, before+`SELECT id, cents FROM orders`+after), bound(t, before+`SELECT cents, id FROM orders`+after)
		require.NotEqual(t, one.Canonical, other.Canonical)
	}
}

func TestCanonicalTextIsAQuery(t *testing.T) {
	require.Equal(t,
		`SELECT count(*) AS n, customer FROM orders WHERE cents > 100 GROUP BY customer ORDER BY 1 DESC LIMIT 3`,
		bound(t, "select Customer, count(*) n\nfrom orders where (cents>100) group by 1 order by 2 desc limit 3").Canonical)
}

func TestOutputsKeepTheWrittenOrderAndTheSpellingOfTheirSource(t *testing.T) {
	for text, want := range map[string][]string{
		`SELECT quantity, COUNTRY, quantity AS Many, 1 AS "One" FROM sales`:                              {"Quantity", "Country", "many", "One"},
		`SELECT * FROM (SELECT quantity, country FROM sales) t`:                                          {"Quantity", "Country"},
		`SELECT * FROM orders JOIN (SELECT country, id AS customer FROM customers) USING (customer)`:     {"customer", "id", "cents", "country"},
		`SELECT *, __offset AS place FROM clicks`:                                                        {"visitor", "seen", "place"},
		`SELECT * FROM tumble(clicks, INTERVAL '1 hour')`:                                                {"visitor", "seen", "window_start", "window_end"},
		`SELECT i.* FROM carts, unnest(items) WITH ORDINALITY i`:                                         {"sku", "Count", "ordinality"},
		`SELECT max(id)::text, 1 + 1, CASE WHEN true THEN 1 END, (SELECT 1 AS one), 1::text FROM orders`: {"max", "?column?", "case", "one", "text"},
		`SELECT id, cents FROM orders UNION SELECT 1, 2`:                                                 {"id", "cents"},
	} {
		require.Equal(t, want, names(bound(t, text)), text)
	}
}

func TestAQueryThatIsAnsweredOnceKeepsItsOrderAndNumbersRepeats(t *testing.T) {
	query, err := Once(`SELECT o.id, c.id, o.id, 1 AS __key FROM orders o, customers c ORDER BY cents DESC, 2`, shop)
	require.NoError(t, err)
	require.Equal(t, []string{"id", "id_2", "id_3", "key"}, names(query))
	require.Len(t, query.Order, 2)
	require.True(t, query.Order[0].Descending && query.Order[0].NullsFirst)
	require.True(t, query.Plan.Columns.Has(query.Order[0].Expr.Name))
	require.Equal(t, query.Outputs[1].Expr.Name, query.Order[1].Expr.Name)
}

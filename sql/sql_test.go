package sql_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/sql"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

type order struct {
	ID       int64  `json:"id"`
	Customer string `json:"customer"`
	Cents    int64  `json:"cents"`
}

var errRegistering = sql.Register("shout", strings.ToUpper)

func newShop() *topology.Builder {
	b := topology.NewBuilder("shop")
	topology.Read[order](b, "orders", topology.Source{Topics: []string{"orders"}})
	return b
}

func TestGoFunctionsComeBeforeInsideAndAfterAQuery(t *testing.T) {
	require.NoError(t, errRegistering)
	require.Error(t, sql.Register("other", 7))
	b := topology.NewBuilder("shop")
	orders := topology.Read[order](b, "orders", topology.Source{Topics: []string{"orders"}})
	topology.Map(orders, "taxed", func(o order) (order, error) { return order{o.ID, o.Customer, o.Cents + 10}, nil })
	large := b.SQL("large", "SELECT id, shout(customer) AS customer, cents FROM taxed WHERE cents > 100")
	topology.Map(topology.Rows[order](large), "negated", func(o order) (order, error) { return order{o.ID, o.Customer, -o.Cents}, nil }).
		Sink("out", topology.Sink{Topic: "out"})
	d := topologytest.New(t, b)
	d.Send("orders", order{1, "ann", 95}, order{2, "bob", 90})
	require.Equal(t, []order{{1, "ANN", -105}}, topologytest.Output[order](d, "out"))
}

func TestBuildKnowsWhatAQueryReads(t *testing.T) {
	b := newShop()
	b.Source("unused", topology.Source{Topics: []string{"unused"}})
	b.SQL("lost", "SELECT id FROM orders")
	b.SQL("kept", "SELECT count(*) FROM orders")
	_, err := b.Build()
	require.EqualError(t, err, `node "unused": nothing reads it: add a node to the Stream that it returned, or remove it
node "lost": nothing reads it: add a node to the Stream that it returned, or remove it`)

	b = newShop()
	b.SQL("wrong", "SELECT id,\n  cnts FROM orders").Sink("out", topology.Sink{Topic: "out"})
	_, err = b.Build()
	require.Regexp(t, `^node "wrong": line 2, column 3: .*"cents"\?$`, err.Error())
}

func TestAQuerysStateIsItsResult(t *testing.T) {
	for query, want := range map[string][]order{
		"SELECT customer, sum(cents) * 2 AS cents, min(id) AS id FROM orders GROUP BY 1 HAVING count(*) > 1":                 {{1, "ann", 80}},
		"SELECT customer, 60 / (count(*) - 1) AS cents, 0 AS id FROM orders GROUP BY 1":                                      {{0, "ann", 60}},
		"SELECT count(*) AS id, '' AS customer, 0 AS cents FROM orders WHERE id < 0":                                         {{}},
		"SELECT DISTINCT customer, 0 AS id, 0 AS cents FROM orders":                                                          {{Customer: "ann"}, {Customer: "bob"}},
		"SELECT * FROM orders ORDER BY cents DESC LIMIT 2":                                                                   {{2, "ann", 30}, {3, "bob", 20}},
		"SELECT a.id, a.customer, b.cents FROM orders a JOIN orders b ON b.id = a.id + 1":                                    {{1, "ann", 30}, {2, "ann", 20}},
		"SELECT id, customer, sum(cents) OVER (PARTITION BY customer) AS cents FROM orders":                                  {{1, "ann", 40}, {2, "ann", 40}, {3, "bob", 20}},
		"SELECT * FROM orders o WHERE NOT EXISTS (SELECT 1 FROM orders i WHERE i.customer = o.customer AND i.id > o.id + 0)": {{2, "ann", 30}, {3, "bob", 20}},
	} {
		t.Run(query, func(t *testing.T) {
			b := newShop()
			b.OnError(topology.Skip)
			b.SQL("result", query)
			d := topologytest.New(t, b)
			d.Send("orders", order{1, "ann", 10}, order{2, "ann", 30}, order{3, "bob", 20})
			require.ElementsMatch(t, want, topologytest.State[order](d, "result", ""))
		})
	}
}

func TestAFunctionOfTimeOverTheWrongRowsIsRefusedInTheWordsOfSQL(t *testing.T) {
	for query, advice := range map[string]string{
		"SELECT window_start, count(*) FROM tumble(totals, '1 hour') GROUP BY 1": "a table, whose rows can change: GROUP BY date_trunc",
		"SELECT window_start FROM hop(names, '1 hour', '30 minutes')":            "must have an event time",
		"SELECT id FROM orders JOIN as_of(totals) USING (customer)":              "use lookup",
		"SELECT id FROM names JOIN as_of(orders) USING (customer)":               "must have an event time",
		"SELECT id FROM totals JOIN lookup(orders) USING (customer)":             "use a plain JOIN",
	} {
		b := newShop()
		b.SQL("totals", "SELECT customer, count(*) FROM orders GROUP BY 1")
		b.SQL("names", "SELECT DISTINCT customer FROM orders")
		b.SQL("result", query)
		_, err := b.Build()
		require.Regexp(t, `^node "result": line 1, column \d+: .*`+advice, err.Error())
	}
}

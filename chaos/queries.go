package main

import (
	_ "github.com/varve-stream/varve/sql"
	"github.com/varve-stream/varve/topology"
)

// queries is the tables job in SQL. Its count and sum go by way of window functions, so that one change reaches many rows.
type queries struct{ tables }

func newQueries(s site) workload { return queries{newTables(s).(tables)} }

func (q queries) job() (*topology.Topology, error) {
	b := topology.NewBuilder(q.name)
	q.sources(b)
	b.SQL("placed", `SELECT o.id, c.country, o.amount FROM orders o JOIN customers c ON c.id = o.customer`)
	b.SQL("revenue", `
		SELECT country, max(place) AS count, max(running) AS sum, max(amount) * count(*) / count(*) AS max
		FROM (SELECT country, amount, row_number() OVER w AS place, sum(amount) OVER w AS running
			FROM placed WINDOW w AS (PARTITION BY country ORDER BY id)) numbered
		GROUP BY country`).Sink("revenue-out", topology.Sink{Topic: q.names.Revenue})
	b.SQL("balance", `
		WITH credits AS (SELECT payee AS account, sum(amount) AS credit FROM transfers GROUP BY 1),
			debits AS (SELECT payer AS account, sum(amount) AS debit FROM transfers GROUP BY 1)
		SELECT sum(credit) AS moved, sum(coalesce(credit, 0) - coalesce(debit, 0)) AS total
		FROM credits FULL JOIN debits USING (account) HAVING count(*) > 0`).Sink("balance-out", topology.Sink{Topic: q.names.Balance, AtEpochs: true})
	return b.Build()
}

//go:build kafka

package main

import (
	"database/sql"
	"fmt"
	"math/rand/v2"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/debezium"
	"github.com/varve-stream/varve/internal/testrig/kafkatest"
)

const revenueInSQL = `SELECT country, jsonb_build_object('country', country, 'lines', count(*), 'total', sum(quantity * price))
	FROM orders JOIN customers ON customers.id = customer JOIN products ON products.id = product WHERE status <> 'void' GROUP BY country`

func TestDebeziumsRecipeKeepsTheDatabasesAnswerThroughKills(t *testing.T) {
	page, err := os.ReadFile("../../docs/debezium.md")
	require.NoError(t, err)
	firstBlock := func(language string) string {
		_, rest, _ := strings.Cut(string(page), "```"+language+"\n")
		block, _, _ := strings.Cut(rest, "```")
		return block
	}
	cluster, database, db := startDatabase(t)
	_, err = db.ExecContext(t.Context(), firstBlock("sql"))
	require.NoError(t, err)
	seed := rand.Uint64()
	t.Log("seed", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	transact(t, db, random, 100)

	connector, name := debezium.Connector{Prefix: cluster.Name("shop")}, strings.ToLower(cluster.Name("revenue"))
	for _, table := range []string{"customers", "products", "orders"} {
		cluster.CreateTopic(connector.Topic(table), 3)
	}
	cluster.CreateTopic(name+"-by-country", 1)
	worker, err := debezium.Start(t.Context(), database, cluster.Brokers(), connector)
	require.NoError(t, err)
	t.Cleanup(worker.Close)

	job := writeFile(t, "revenue.yaml", strings.NewReplacer("shop.", connector.Prefix+".", "revenue", name).Replace(firstBlock("yaml")))
	state := t.TempDir()
	member := func() *process {
		return start(t, "run", job, "--brokers", cluster.Brokers()[0], "--state", state, "--session-timeout", "6s")
	}
	members := []*process{member(), member()}
	agrees := func() {
		want := revenueOf(t, db)
		require.NotEmpty(t, want)
		kafkatest.Eventually(t, fmt.Sprint("the output to be ", want), func() bool {
			for _, m := range members {
				select {
				case <-m.exited:
					t.Fatalf("a member has stopped: %s", &m.stderr)
				default:
				}
			}
			return reflect.DeepEqual(want, standingRows(t, cluster, name+"-by-country"))
		})
	}
	agrees()
	for victim := range members {
		transact(t, db, random, 150)
		<-members[victim].signal(os.Kill).exited
		members[victim] = member()
		transact(t, db, random, 150)
		agrees()
	}
}

// transact runs transactions of a few random statements, and rolls some back. A statement that would repeat a key does nothing.
func transact(t *testing.T, db *sql.DB, random *rand.Rand, count int) {
	ids := map[string]int{"customers": 20, "products": 10, "orders": 100}
	for range count {
		script := "BEGIN;"
		for range 1 + random.IntN(5) {
			table := []string{"customers", "products", "orders", "orders"}[random.IntN(4)]
			id, other := random.IntN(ids[table]), random.IntN(ids[table])
			switch kind := random.IntN(10); {
			case kind == 0:
				script += fmt.Sprintf("DELETE FROM %s WHERE id = %d;", table, id)
			case kind == 1:
				script += fmt.Sprintf("UPDATE %[1]s SET id = %[3]d WHERE id = %[2]d AND NOT EXISTS (SELECT FROM %[1]s WHERE id = %[3]d);", table, id, other)
			case table == "customers":
				script += fmt.Sprintf("INSERT INTO customers VALUES (%d, 'land %d') ON CONFLICT (id) DO UPDATE SET country = excluded.country;", id, random.IntN(8))
			case table == "products":
				script += fmt.Sprintf("INSERT INTO products VALUES (%d, %d / 100.0) ON CONFLICT (id) DO UPDATE SET price = excluded.price;", id, random.IntN(1e5))
			default:
				script += fmt.Sprintf(`INSERT INTO orders VALUES (%d, nullif(%d, 0), %d, %d, '%s') ON CONFLICT (id) DO UPDATE
					SET (customer, product, quantity, status) = (excluded.customer, excluded.product, excluded.quantity, excluded.status);`,
					id, random.IntN(ids["customers"]), random.IntN(ids["products"]), 1+random.IntN(9), []string{"open", "paid", "void"}[random.IntN(3)])
			}
		}
		end := "COMMIT"
		if random.IntN(10) == 0 {
			end = "ROLLBACK"
		}
		_, err := db.ExecContext(t.Context(), script+end)
		require.NoError(t, err)
	}
}

func revenueOf(t *testing.T, db *sql.DB) map[string]tableRow {
	rows, err := db.QueryContext(t.Context(), revenueInSQL)
	require.NoError(t, err)
	defer rows.Close()
	revenue := map[string]tableRow{}
	for rows.Next() {
		var (
			country string
			row     []byte
		)
		require.NoError(t, rows.Scan(&country, &row))
		revenue[country] = parseExactly(t, row)
	}
	require.NoError(t, rows.Err())
	return revenue
}

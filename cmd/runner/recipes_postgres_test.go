//go:build peers

package main

import (
	"database/sql"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/kafkatest"
	"github.com/varve-stream/varve/internal/testrig/postgres"
)

// The live job takes over the table that try wrote, and follows the first recipe's job.
func TestTheRecipeForPostgreSQL(t *testing.T) {
	t.Parallel()
	server, err := postgres.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(server.Close)
	db, err := sql.Open("pgx", server.URL)
	require.NoError(t, err)
	defer db.Close()
	cluster, random := kafkatest.New(t), rand.New(rand.NewPCG(1, 2))
	r := openRecipe(t, cluster, postgresRecipe)
	r.env = append(r.env, "DATABASE_URL="+server.URL)
	r.follow()

	orders := newOrderTable(cluster)
	revenue := openRecipe(t, cluster, changeDataRecipe).goLive("revenue.yaml")
	mirror := r.goLive("mirror")
	for _, shops := range [][]string{{"south", "east"}, {"south", "west"}} {
		orders.change(random, shops...)
		want := strings.Join(orders.revenue(), " ")
		kafkatest.Eventually(t, "the table to hold "+want, func() bool {
			var rows sql.NullString
			require.NoError(t, db.QueryRowContext(t.Context(), `SELECT string_agg(row_to_json(revenue)::text, ' ' ORDER BY shop) FROM revenue`).Scan(&rows))
			return rows.String == want
		})
	}
	revenue.stop()
	mirror.stop()
}

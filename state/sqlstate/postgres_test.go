//go:build peers

package sqlstate_test

import (
	"crypto/rand"
	"database/sql"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/testrig/postgres"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/topology"
	"github.com/varve-stream/varve/topology/topologytest"
)

func TestPostgreSQL(t *testing.T) {
	server, err := postgres.Start(t.Context())
	require.NoError(t, err)
	t.Cleanup(server.Close)
	open := func(t *testing.T) *sql.DB {
		schema := "s" + strings.ToLower(rand.Text())
		db, err := sql.Open("pgx", server.URL+"&search_path="+schema)
		require.NoError(t, err)
		t.Cleanup(func() { db.Close() })
		execute(t, db, "CREATE SCHEMA "+schema)
		return db
	}
	runSuite(t, open)

	t.Run("a read waits out a crash of the server", func(t *testing.T) {
		db := open(t)
		execute(t, db, accountsTable, `INSERT INTO accounts (id, cents) VALUES ('a', 5)`)
		d := topologytest.New(t, paying(sqlstate.Value[account](db, "accounts")))
		server.Crash()
		resumed := make(chan error, 1)
		go func() { resumed <- server.Resume(t.Context()) }()
		d.Send("in", payment{"a", 1})
		require.Equal(t, []payment{{"a", 6}}, topologytest.Output[payment](d, "out"))
		require.NoError(t, <-resumed)
		require.Empty(t, d.Records("job-dead-letters"))
	})
	t.Run("a malformed UUID costs only its record", func(t *testing.T) {
		const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
		db := open(t)
		execute(t, db, `CREATE TABLE accounts (id uuid PRIMARY KEY, cents bigint)`, `INSERT INTO accounts VALUES ('`+id+`', 5)`)
		d := topologytest.New(t, paying(sqlstate.Value[account](db, "accounts")))
		bad := []any{payment{"guest", 1}, payment{"", 1}, payment{"guest", 0}, payment{strings.ToUpper(id), 1}, payment{id + "\n", 1}}
		d.Send("in", slices.Concat([]any{payment{id, 1}}, bad, []any{payment{id, 1}})...)
		require.Equal(t, []payment{{id, 6}, {id, 7}}, topologytest.Output[payment](d, "out"))
		require.Equal(t, map[string]int64{id: 7}, accounts(t, db))
		letters := d.Records("job-dead-letters")
		require.Len(t, letters, len(bad))
		require.Contains(t, letters[0].Headers, topology.Header{
			Key: "varve-error", Value: []byte(`state "accounts": the key "guest" is not a UUID in lower case with hyphens, as the table gives them back`),
		})
	})
	t.Run("a key too large for its column is absent", func(t *testing.T) {
		db := open(t)
		execute(t, db, `CREATE TABLE names (n smallint PRIMARY KEY, value text)`, `INSERT INTO names VALUES (1, 'one')`)
		d := topologytest.New(t, naming(db))
		d.Send("in", numbered{N: new(int64(1 << 40))}, numbered{N: new(int64(1))})
		require.Equal(t, []payment{{}, {ID: "one"}}, topologytest.Output[payment](d, "out"))
	})
}

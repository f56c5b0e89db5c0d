package main

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/topology/topologytest"
)

func TestOrdersGetNamesAndAreCountedOnce(t *testing.T) {
	db, err := open(filepath.Join(t.TempDir(), "shop.db"))
	require.NoError(t, err)
	defer db.Close()
	_, err = db.Exec(`INSERT INTO customers VALUES (1, 'Ann')`)
	require.NoError(t, err)

	d := topologytest.New(t, define(db))
	d.Send("orders", order{1, 300}, order{2, 50})
	d.Commit()
	d.Send("orders", order{1, 200})
	d.Crash()
	require.Equal(t, []enriched{{order{1, 300}, "Ann", 1}, {order{2, 50}, "unknown", 1}, {order{1, 200}, "Ann", 2}}, topologytest.Output[enriched](d, "enriched-orders"))

	var spent totals
	require.NoError(t, db.QueryRow(`SELECT orders, cents FROM spending WHERE customer = 1`).Scan(&spent.Orders, &spent.Cents))
	require.Equal(t, totals{2, 500}, spent)
}

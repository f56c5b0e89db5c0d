// Enrich adds the customer's name to each order from one SQL table, and keeps each customer's totals in another.
package main

import (
	"cmp"
	"database/sql"
	"log"
	"os"

	_ "modernc.org/sqlite"

	"github.com/varve-stream/varve/cli"
	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/topology"
)

const tables = `
	CREATE TABLE IF NOT EXISTS customers (customer integer PRIMARY KEY, name text);
	CREATE TABLE IF NOT EXISTS spending (customer integer PRIMARY KEY, orders integer, cents integer);`

type order struct {
	Customer int64 `json:"customer"`
	Cents    int64 `json:"cents"`
}

type customer struct {
	Name string `json:"name"`
}

type totals struct {
	Orders int64 `json:"orders"`
	Cents  int64 `json:"cents"`
}

type enriched struct {
	order
	Name string `json:"name"`
	Nth  int64  `json:"nth"`
}

func define(db *sql.DB) *topology.Builder {
	customers, spending := sqlstate.View[customer](db, "customers"), sqlstate.Value[totals](db, "spending")
	b := topology.NewBuilder("enrich")
	orders := topology.Read[order](b, "orders", topology.Source{Topics: []string{"orders"}})
	topology.PerKey(orders, "enrich", topology.Keyed[int64, order, enriched]{
		By: []string{"customer"}, State: []state.Descriptor{customers, spending},
		OnRow: func(k *topology.Key[int64, enriched], o order) error {
			spent := spending.Of(k).OrDefault(totals{})
			spent.Orders++
			spent.Cents += o.Cents
			k.Emit(enriched{o, customers.Of(k).OrDefault(customer{"unknown"}).Name, spent.Orders})
			return nil
		},
	}).Sink("out", topology.Sink{Topic: "enriched-orders", Key: []string{"customer"}})
	return b
}

func open(path string) (*sql.DB, error) {
	db, err := sql.Open("sqlite", path+"?_pragma=busy_timeout(5000)")
	if err == nil {
		_, err = db.Exec(tables)
	}
	return db, err
}

func main() {
	db, err := open(cmp.Or(os.Getenv("SHOP_DB"), "shop.db"))
	if err != nil {
		log.Fatal(err)
	}
	cli.MainFor(define(db))
}

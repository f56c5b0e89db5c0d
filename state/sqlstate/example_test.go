package sqlstate_test

import (
	"database/sql"
	"fmt"
	"log"

	_ "modernc.org/sqlite"

	"github.com/varve-stream/varve/state"
	"github.com/varve-stream/varve/state/sqlstate"
	"github.com/varve-stream/varve/topology"
)

func ExampleValue() {
	type bid struct {
		User  string
		Cents int64
	}
	db, err := sql.Open("sqlite", "spending.db")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	// CREATE TABLE spending ("User" text PRIMARY KEY, value bigint)
	spent := sqlstate.Value[int64](db, "spending")
	b := topology.NewBuilder("spend")
	topology.PerKey(topology.Read[bid](b, "bids", topology.Source{Topics: []string{"bids"}}), "spend", topology.Keyed[string, bid, bid]{
		By: []string{"User"}, State: []state.Descriptor{spent},
		OnRow: func(k *topology.Key[string, bid], row bid) error {
			*spent.Of(k).OrDefault(0) += row.Cents
			return nil
		},
	})
	_, err = b.Build()
	fmt.Println(err)
	// Output: <nil>
}

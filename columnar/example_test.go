package columnar_test

import (
	"fmt"
	"log"

	"github.com/varve-stream/varve/columnar"
)

func ExampleBatch() {
	schema, err := columnar.ParseSchema("user: string, cents: int64")
	if err != nil {
		log.Fatal(err)
	}
	batch := columnar.NewBatch(schema)
	users, cents := batch.Column("user"), batch.Column("cents")
	users.AppendBytes([]byte("ann"))
	cents.Ints = append(cents.Ints, 300)
	users.AppendBytes([]byte("bob"))
	cents.AppendNull()
	batch.Rows = 2

	fmt.Println(batch.Record().Column(1))
	// Output: [300 (null)]
}

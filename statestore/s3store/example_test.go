package s3store_test

import (
	"context"
	"log"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore/s3store"
)

func ExampleNew() {
	store, err := s3store.New(context.Background(), s3store.Config{Bucket: "my-bucket", Prefix: "jobs/ledger"})
	if err != nil {
		log.Fatal(err)
	}
	_ = runner.Config{Brokers: []string{"localhost:9092"}, Store: store}
}

package statestore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/varve-stream/varve/statestore"
)

func ExampleFileColumnarStateStore() {
	dir, err := os.MkdirTemp("", "example")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	store, err := statestore.NewFileColumnarStateStore(dir, statestore.Retention{Epochs: 2})
	if err != nil {
		log.Fatal(err)
	}
	ctx := context.Background()
	for epoch := range int64(3) {
		if err := store.Save(ctx, 0, epoch, statestore.Snapshot{"totals": []byte("state")}); err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(store.RetainedEpochs(ctx, 0))
	// Output: [1 2] <nil>
}

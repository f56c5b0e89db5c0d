package storetest_test

import (
	"testing"

	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/statestore/storetest"
)

func ExampleRun() {
	var t *testing.T // your test's
	storetest.Run(t, func(t *testing.T) statestore.ColumnarStateStore {
		store, err := statestore.NewFileColumnarStateStore(t.TempDir(), statestore.Retention{}) // your store in its place
		if err != nil {
			t.Fatal(err)
		}
		return store
	})
}

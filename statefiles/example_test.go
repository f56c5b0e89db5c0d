package statefiles_test

import (
	"context"
	"fmt"
	"log"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statefiles"
)

func ExampleExport() {
	var group *runner.GroupRunner // from runner.NewGroupRunner
	ctx := context.Background()
	snapshot, err := group.Snapshot(ctx, 41)
	if err != nil {
		log.Fatal(err)
	}
	defer snapshot.Close()
	tables, err := statefiles.Export(ctx, snapshot, "epoch-41", "parquet")
	fmt.Println(tables, err)
}

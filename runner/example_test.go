package runner_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"

	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

func ExampleGroupRunner_Run() {
	job, err := topology.ReadPipeline("pipeline.yaml")
	if err != nil {
		log.Fatal(err)
	}
	store, err := statestore.NewFileColumnarStateStore("state", statestore.Retention{})
	if err != nil {
		log.Fatal(err)
	}
	group, err := runner.NewGroupRunner(job, runner.Config{Brokers: []string{"localhost:9092"}, Store: store})
	if err != nil {
		log.Fatal(err)
	}
	// When the context ends, the member commits, saves its state and leaves the group.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := group.Run(ctx); err != nil {
		log.Print(err)
	}
}

func ExampleGroupRunner_RestoreToEpoch() {
	var group *runner.GroupRunner // as for Run, in any process
	ctx := context.Background()
	epoch, err := group.FindEpoch(ctx, "before-deploy")
	if err != nil {
		log.Fatal(err)
	}
	restored, err := group.RestoreToEpoch(ctx, epoch)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("output is sent again from", restored.Offsets)
}

func ExampleState() {
	var group *runner.GroupRunner // as for Run, in any process
	ctx := context.Background()
	snapshot, err := group.Snapshot(ctx, statestore.LiveEpoch)
	if err != nil {
		log.Fatal(err)
	}
	defer snapshot.Close()
	type total struct {
		Shop string `json:"shop"`
		Rows int64  `json:"rows"`
	}
	for row, err := range runner.State[total](ctx, snapshot, "totals", "") {
		fmt.Println(row.Shop, row.Rows, err)
	}
}

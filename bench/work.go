package main

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/fetchpool"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/statestore"
	"github.com/varve-stream/varve/topology"
)

// consumeBare is the floor: it fetches as the runner does, and only counts.
func consumeBare(ctx context.Context, t task) error {
	starts := map[int32]kgo.Offset{}
	for partition := range int32(partitions) {
		starts[partition] = kgo.NoResetOffset().At(0)
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(t.Brokers...), kgo.DisableClientMetrics(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{t.Input.Topic: starts}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), fetchpool.Option())
	if err != nil {
		return err
	}
	defer client.Close()
	records, bytes := 0, 0
	for records < t.Input.Records {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading topic %q: %w", t.Input.Topic, err)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			records += len(p.Records)
			for _, r := range p.Records {
				bytes += len(r.Value)
				r.Recycle()
			}
		})
	}
	if want := t.Input.Records * bidBytes; bytes != want {
		return fmt.Errorf("read %d bytes of values from topic %q, want %d", bytes, t.Input.Topic, want)
	}
	return nil
}

// totalsJob keeps the count, sum and max of price by auction.
func totalsJob(name, from, to string) (*topology.Topology, error) {
	byAuction := []string{"auction"}
	b := topology.NewBuilder(name)
	b.Source("bids", topology.Source{Topics: []string{from}, Columns: bidColumns, PartitionedBy: byAuction}).
		Aggregate("totals", topology.Aggregate{By: byAuction, Values: []topology.Column{
			topology.As("bids", "count()"), topology.As("total", "sum(price)"), topology.As("highest", "max(price)"),
		}}).
		Sink("output", topology.Sink{Topic: to})
	return b.Build()
}

// runJob runs the whole job as a user would, with every default.
func runJob(ctx context.Context, t task) error {
	job, err := totalsJob(t.Job, t.Input.Topic, t.outputTopic())
	if err != nil {
		return err
	}
	store, err := statestore.NewFileColumnarStateStore(t.StateDir, statestore.Retention{})
	if err != nil {
		return err
	}
	// The runner retries passing faults. Its warnings explain a run that they slowed.
	warnings, err := zap.NewDevelopment(zap.IncreaseLevel(zap.WarnLevel), zap.AddStacktrace(zap.FatalLevel))
	if err != nil {
		return err
	}
	member, err := runner.NewGroupRunner(job, runner.Config{Brokers: t.Brokers, Store: store, Logger: warnings, StopAtEnd: true})
	if err != nil {
		return err
	}
	return member.Run(ctx)
}

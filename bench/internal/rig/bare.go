package rig

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
)

// ConsumeBare reads bids with franz-go's consumer at its cheapest, and only counts them.
func ConsumeBare(ctx context.Context, brokers []string, topic string, bids int) error {
	starts := map[int32]kgo.Offset{}
	for partition := range int32(Partitions) {
		starts[partition] = kgo.NoResetOffset().At(0)
	}
	client, err := kgo.NewClient(
		kgo.SeedBrokers(brokers...), kgo.DisableClientMetrics(),
		kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{topic: starts}),
		kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.KeepControlRecords(),
		kgo.FetchMaxWait(100*time.Millisecond), kgo.WithPools(&pools{}))
	if err != nil {
		return err
	}
	defer client.Close()
	records, bytes := 0, 0
	for records < bids {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			return fmt.Errorf("reading topic %q: %w", topic, err)
		}
		fetches.EachPartition(func(p kgo.FetchTopicPartition) {
			records += len(p.Records)
			for _, r := range p.Records {
				bytes += len(r.Value)
				r.Recycle()
			}
		})
	}
	if want := bids * BidBytes; bytes != want {
		return fmt.Errorf("read %d bytes of values from topic %q, want %d", bytes, topic, want)
	}
	return nil
}

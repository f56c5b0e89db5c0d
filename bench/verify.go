package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/kafkaread"
)

// totals is an output row. It is zero for an auction that has none.
type totals struct{ Auction, Bids, Total, Highest int64 }

// verifyTotals compares each key's last committed output with a direct computation.
func verifyTotals(ctx context.Context, t task) error {
	got, err := lastTotals(ctx, t)
	if err != nil {
		return err
	}
	want := make([]totals, t.Input.Keys)
	for b := range t.Input.bids() {
		w := want[b.auction]
		want[b.auction] = totals{b.auction, w.Bids + 1, w.Total + b.price, max(w.Highest, b.price)}
	}
	for auction := range want {
		if got[auction] != want[auction] {
			return fmt.Errorf("wrong totals for auction %d: got %+v, want %+v", auction, got[auction], want[auction])
		}
	}
	return nil
}

func lastTotals(ctx context.Context, t task) ([]totals, error) {
	last := make([]totals, t.Input.Keys)
	placed := make([]int32, t.Input.Keys)
	err := kafkaread.Committed(ctx, []kgo.Opt{kgo.SeedBrokers(t.Brokers...)}, []string{t.outputTopic()}, func(r *kgo.Record) error {
		var row totals
		auction, err := strconv.Atoi(string(r.Key))
		if err != nil || auction < 0 || auction >= len(last) || json.Unmarshal(r.Value, &row) != nil || row.Bids == 0 {
			return fmt.Errorf("unexpected output in partition %d at offset %d: key %q, value %q", r.Partition, r.Offset, r.Key, r.Value)
		}
		// A key has a last record only if it stays in one partition.
		if last[auction].Bids > 0 && placed[auction] != r.Partition {
			return fmt.Errorf("auction %d has output in partitions %d and %d", auction, placed[auction], r.Partition)
		}
		last[auction], placed[auction] = row, r.Partition
		return nil
	})
	return last, err
}

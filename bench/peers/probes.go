package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

// probe is a bid for an auction that no workload has, whose total can be told from the rest.
func probe(number int64) event {
	return event{kind: totalsBid, id: -1 - number, price: 1, timeMs: startMs + 1e9}
}

// watch calls seen with each probe's number and count as they are committed, from now until it returns false.
func (h *harness) watch(ctx context.Context, job string) (until func(seen func(number, bids int64) bool) error, err error) {
	ends, err := kadm.NewClient(h.client).ListCommittedOffsets(ctx, job+"-out")
	if err = errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	return func(seen func(number, bids int64) bool) error {
		client, err := kgo.NewClient(append(h.connection(), kgo.ConsumePartitions(ends.KOffsets()), kgo.FetchIsolationLevel(kgo.ReadCommitted()), kgo.FetchMaxWait(20*time.Millisecond))...)
		if err != nil {
			return err
		}
		defer client.Close()
		ctx, cancel := context.WithTimeout(ctx, stepTimeout)
		defer cancel()
		for {
			fetches := client.PollFetches(ctx)
			if err := fetches.Err(); err != nil {
				return fmt.Errorf("waiting for the probes' totals: %w", err)
			}
			for r := range fetches.RecordsAll() {
				if bytes.IndexByte(r.Value, '-') < 0 {
					continue
				}
				var row struct{ Auction, Bids int64 }
				if err := json.Unmarshal(r.Value, &row); err != nil || !seen(-1-row.Auction, row.Bids) {
					return err
				}
			}
		}
	}, nil
}

func concat(parts ...iter.Seq[event]) iter.Seq[event] {
	return func(yield func(event) bool) {
		for _, part := range parts {
			for e := range part {
				if !yield(e) {
					return
				}
			}
		}
	}
}

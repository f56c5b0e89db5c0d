package main

import (
	"context"
	"iter"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/bench/internal/rig"
)

const (
	bidColumns = "auction: int64, bidder: int64, price: int64, channel: string, time_ms: int64, extra: string"
	bidBytes   = rig.BidBytes
	partitions = rig.Partitions
	seed       = 1
	// scatter is a prime, so its multiples reach every key once.
	scatter = 2_654_435_761
	// startMs is the first bid's time. One follows every millisecond.
	startMs = 1_700_000_000_000
)

// A bid's noise decides the fields that no job reads.
type bid struct {
	auction, price, timeMs int64
	noise                  uint64
	// partition is set only in an uneven input.
	partition int32
}

// bids yields the same bids on every call, spread evenly over auctions below Keys.
func (in input) bids() iter.Seq[bid] {
	return func(yield func(bid) bool) {
		random := rand.New(rand.NewPCG(seed, uint64(in.Keys)))
		for i := range int64(in.Records) {
			b := bid{auction: random.Int64N(int64(in.Keys)), price: 1 + random.Int64N(1_000_000), timeMs: startMs + i, noise: random.Uint64()}
			if in.EveryKey && i < int64(in.Keys) {
				if b.auction = i; in.Scattered {
					b.auction = i * scatter % int64(in.Keys)
				}
			} else if in.HotKeys > 0 && random.IntN(10) > 0 {
				b.auction = b.auction % int64(in.HotKeys) * scatter % int64(in.Keys)
			}
			if in.Uneven {
				b.partition = unevenPartition(i, int64(in.Records))
			}
			if !yield(b) {
				return
			}
		}
	}
}

// unevenPartition gives half of the partitions 19 bids in 20 for the first half of the time, and
// the others as many after it. All end with as many bids, so readers at one speed drift far apart in time.
func unevenPartition(i, records int64) int32 {
	const half = partitions / 2
	partition := int32(i % half)
	if sparse, late := i/half%20 == 0, i >= records/2; sparse != late {
		partition += half
	}
	return partition
}

func (b bid) appendJSON(to []byte) []byte {
	return rig.AppendBid(to, b.auction, b.price, b.timeMs, b.noise)
}

// take yields the next bids of a pulled sequence, which keeps its place between calls.
func take(next func() (bid, bool), count int) iter.Seq[bid] {
	return func(yield func(bid) bool) {
		for range count {
			if b, ok := next(); !ok || !yield(b) {
				return
			}
		}
	}
}

// produce writes bids. The client's partitioner places them.
func produce(ctx context.Context, client *kgo.Client, topic string, bids iter.Seq[bid]) error {
	return rig.Produce(ctx, client, asRecords(topic, bids))
}

// asRecords keys bids by auction, and stamps them with their time.
func asRecords(topic string, bids iter.Seq[bid]) iter.Seq[*kgo.Record] {
	return func(yield func(*kgo.Record) bool) {
		for b := range bids {
			key, value := strconv.AppendInt(nil, b.auction, 10), b.appendJSON(make([]byte, 0, bidBytes))
			if !yield(&kgo.Record{Topic: topic, Key: key, Value: value, Timestamp: time.UnixMilli(b.timeMs), Partition: b.partition}) {
				return
			}
		}
	}
}

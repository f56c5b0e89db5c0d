package main

import (
	"context"
	"fmt"
	"iter"
	"runtime"

	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/record"
)

const (
	processRecords = 2048
	// sealRecords is one partition's share of a 200 ms commit, at a million records a second.
	sealRecords = 200_000 / partitions
)

// allocationsPerRecord counts everything from the first record on: decoding,
// aggregating, the table's growth, and each Seal's output and state.
func allocationsPerRecord(ctx context.Context, records, keys int) (float64, error) {
	before, after, err := memoryAround(ctx, bids(records, keys))
	return float64(after.Mallocs-before.Mallocs) / float64(records), err
}

// heapBytesPerKey is what a partition holds on to, after one bid for each key.
func heapBytesPerKey(ctx context.Context, keys int) (float64, error) {
	before, after, err := memoryAround(ctx, func(yield func(bid) bool) {
		auction := int64(0)
		for b := range bids(keys, keys) {
			if b.auction, auction = auction, auction+1; !yield(b) {
				return
			}
		}
	})
	return (float64(after.HeapAlloc) - float64(before.HeapAlloc)) / float64(keys), err
}

// memoryAround runs bids through one partition of the job, and reads the collected heap on both sides.
func memoryAround(ctx context.Context, all iter.Seq[bid]) (before, after runtime.MemStats, err error) {
	job, err := totalsJob("bench", "bids", "totals")
	if err != nil {
		return before, after, err
	}
	partition, err := dataflow.PlanOf(job).Open(dataflow.Environment{})
	if err != nil {
		return before, after, err
	}
	before = collectedHeap()
	err = feed(ctx, partition, all)
	after = collectedHeap()
	runtime.KeepAlive(partition)
	return before, after, err
}

func collectedHeap() (stats runtime.MemStats) {
	runtime.GC()
	runtime.GC() // a sync.Pool takes two to empty
	runtime.ReadMemStats(&stats)
	return stats
}

// feed reuses its buffers, so that the allocations are the partition's.
func feed(ctx context.Context, partition *dataflow.Partition, all iter.Seq[bid]) error {
	batch, values := make([]record.In, 0, processRecords), make([]byte, 0, processRecords*bidBytes)
	var offset, sealedAt int64
	flush := func(seal bool) error {
		if err := partition.Process(ctx, 0, batch); err != nil {
			return err
		}
		if batch, values = batch[:0], values[:0]; !seal {
			return ctx.Err()
		}
		sealed, err := partition.Seal(ctx, false)
		if fed := offset - sealedAt; err == nil && (sealed.Counts.Read != fed || fed > 0 && sealed.Counts.Written == 0) {
			return fmt.Errorf("%d records went in, but the partition counts %+v", fed, sealed.Counts)
		}
		sealedAt = offset
		return err
	}
	for b := range all {
		values = b.appendJSON(values)
		batch = append(batch, record.In{Value: values[len(values)-bidBytes:], Offset: offset, TimestampMs: b.timeMs})
		if offset++; len(batch) == processRecords {
			if err := flush(offset-sealedAt >= sealRecords); err != nil {
				return err
			}
		}
	}
	return flush(true)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"time"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
)

const (
	processRecords = 2048
	// sealRecords is one partition's share of a 200 ms commit, at a million records a second.
	sealRecords = 200_000 / partitions
)

// probeAllocations counts everything from the first record on: decoding,
// aggregating, the table's growth, and each Seal's output and state.
func probeAllocations(ctx context.Context, o options, r *report) error {
	before, after, err := memoryAround(ctx, input{Records: o.records, Keys: 10_000})
	r.addVerdict("allocations", target{Unit: "allocations per record at 10k keys", Limit: 0.05, Exclusive: true},
		float64(after.Mallocs-before.Mallocs)/float64(o.records))
	return err
}

// probeStateSize finds what a partition holds on to, after one bid for each key.
func probeStateSize(ctx context.Context, _ options, r *report) error {
	const keys = 10_000_000
	before, after, err := memoryAround(ctx, input{Records: keys, Keys: keys, EveryKey: true})
	r.addVerdict("state-size", target{Unit: "heap bytes per key at 10M keys", Limit: 80}, (float64(after.HeapAlloc)-float64(before.HeapAlloc))/keys)
	return err
}

// openPartition starts one partition of the job, with no broker.
func openPartition(s shape) (*plan.Plan, *exec.Partition, error) {
	job, err := totalsJob("bench", "bids", "totals", s, nil)
	if err != nil {
		return nil, nil, err
	}
	plan := dataflow.PlanOf(job)
	partition, err := exec.Open(plan, exec.Environment{})
	return plan, partition, err
}

// memoryAround runs bids through one partition of the job, and reads the collected heap on both sides.
func memoryAround(ctx context.Context, in input) (before, after runtime.MemStats, err error) {
	_, partition, err := openPartition(shape{})
	if err != nil {
		return before, after, err
	}
	before = collectedHeap()
	f := feeder{partition: partition}
	for b := range in.bids() {
		if err = f.add(ctx, b); err == nil && f.unsealed >= sealRecords {
			_, err = f.seal(ctx)
		}
		if err != nil {
			return before, after, err
		}
	}
	_, err = f.seal(ctx)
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

// feeder gives a partition bids in batches. It reuses its buffers, so that the allocations are the partition's.
type feeder struct {
	partition        *exec.Partition
	batch            []record.In
	values           []byte
	offset, unsealed int64
	// busy is the time spent in the partition.
	busy time.Duration
	// silent is for a job that need not write.
	silent bool
}

func (f *feeder) add(ctx context.Context, b bid) error {
	f.values = b.appendJSON(f.values)
	f.batch = append(f.batch, record.In{Value: f.values[len(f.values)-bidBytes:], Offset: f.offset, TimestampMs: b.timeMs})
	if f.offset++; len(f.batch) < processRecords {
		return nil
	}
	return f.process(ctx)
}

func (f *feeder) process(ctx context.Context) error {
	start := time.Now()
	err := f.partition.Process(ctx, 0, f.batch)
	f.busy += time.Since(start)
	f.unsealed, f.batch, f.values = f.unsealed+int64(len(f.batch)), f.batch[:0], f.values[:0]
	return cmp.Or(err, ctx.Err())
}

// seal returns the changes since the last seal.
func (f *feeder) seal(ctx context.Context) (map[string][]byte, error) {
	sealed, err := f.sealFor(ctx, exec.Sealing{Epoch: exchange.NoEpoch})
	return sealed.State, err
}

func (f *feeder) sealFor(ctx context.Context, sealing exec.Sealing) (exec.Sealed, error) {
	if err := f.process(ctx); err != nil {
		return exec.Sealed{}, err
	}
	start := time.Now()
	sealed, err := f.partition.Seal(ctx, sealing)
	f.busy += time.Since(start)
	if err == nil && (sealed.Counts.Read != f.unsealed || f.unsealed > 0 && !f.silent && sealed.Counts.Written == 0) {
		err = fmt.Errorf("%d records went in, but the partition counts %+v", f.unsealed, sealed.Counts)
	}
	f.unsealed = 0
	return sealed, err
}

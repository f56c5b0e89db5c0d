package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/topology"
)

// watermarksJob lets no row through, so all that crosses its repartition is time.
const watermarksJob = `
name: bench
nodes:
  rows: {source: {topic: rows, columns: {id: int64}, event_time: {lateness: 0s}}}
  none: {from: rows, filter: id < 0}
  counts: {from: none, aggregate: {by: id, window: {tumble: 1s}, values: {n: count()}}}
  out: {from: counts, sink: {topic: out}}`

func probeWatermarks(ctx context.Context, _ options, r *report) error {
	var records []float64
	for _, count := range []int32{64, 256} {
		each, err := countWatermarks(ctx, count)
		if err != nil {
			return err
		}
		records = append(records, each)
		r.Figures = append(r.Figures, figure{fmt.Sprint("watermarks-", count), each, "records for watermarks in a commit interval"})
	}
	r.addVerdict("watermarks", target{Unit: "times as many records for watermarks at 256 partitions as at 64", Limit: 5}, records[1]/records[0])
	return nil
}

// countWatermarks runs a group with a member for each partition, and no broker. In each quarter of a commit interval a
// quarter of them read a row and commit, and then the relays that have news do.
func countWatermarks(ctx context.Context, count int32) (perInterval float64, err error) {
	job, err := topology.ParsePipeline("bench.yaml", []byte(watermarksJob))
	if err != nil {
		return 0, err
	}
	plan := dataflow.PlanOf(job)
	topic, members, unread, sent := plan.Repartitions[0], make([]*exec.Partition, count), make([][]record.In, count), 0
	for p := range count {
		if members[p], err = exec.Open(plan, exec.Environment{Partition: p, Partitions: count, Counts: map[string]int32{"rows": count, topic: count}}); err != nil {
			return 0, err
		}
	}
	turn := func(p int, quarter int64) error {
		m, isDue := members[p], int64(p)%4 == quarter%4
		_, err := m.Receive(ctx, topic, unread[p], exchange.NoEpoch)
		if unread[p] = nil; err == nil && isDue {
			err = m.Process(ctx, 0, []record.In{{Offset: quarter, TimestampMs: startMs + 250*quarter, Value: []byte(`{"id":1}`)}})
		}
		if relays, _ := m.ToRelay(topic); err != nil || !isDue && !relays {
			return err
		}
		sealed, err := m.Seal(ctx, exec.Sealing{Epoch: exchange.NoEpoch})
		for out := range sealed.Output.All() {
			unread[out.Partition], sent = append(unread[out.Partition], record.In{Value: slices.Clone(out.Value)}), sent+1
		}
		return err
	}
	const intervals = 20
	for quarter := range int64(4 * intervals) {
		for p := range members {
			if err := turn(p, quarter); err != nil {
				return 0, err
			}
		}
	}
	for p, m := range members {
		if times := m.Times(); len(times) == 0 || times[0].Watermark.UnixMilli() < startMs+1000*(intervals-3) {
			return 0, fmt.Errorf("the watermark of partition %d of %d has not kept up: %v", p, count, times)
		}
	}
	return float64(sent) / intervals, nil
}

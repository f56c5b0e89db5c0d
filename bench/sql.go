package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/internal/base/record"
	_ "github.com/varve-stream/varve/internal/engine/sql" // adds the node to pipeline files
)

const (
	sqlAuctions = 10_000
	// bidsJob takes the nodes that make the result, and the sink's key. A job's inputs are in the order of their topics' names.
	bidsJob = `name: bench
nodes:
  bids:
    source: {topic: bids, columns: {auction: int64, bidder: int64, price: int64, channel: string, time_ms: timestamp(ms)}, event_time: {column: time_ms, lateness: 1s}}
  %s
  out: {from: result, sink: {topic: out, key: [%s]}}`
	lotsSource = "lots: {source: {topic: lots, changes: upsert, primary_key: [auction], columns: {auction: int64, category: int64}}}\n  "
)

// equivalent is a query, and nodes that give the same records.
type equivalent struct{ sources, query, nodes, key string }

var equivalents = map[string]equivalent{
	"sql-filter": {
		query: "SELECT time_ms, auction, price * 2 + 1 AS asked FROM bids WHERE price > 500000 AND bidder % 2 = 0", key: "time_ms",
		nodes: `high: {from: bids, filter: "price > 500000 && bidder % 2 == 0"}
  raised: {from: high, derive: {asked: price * 2 + 1}}
  result: {from: raised, select: [time_ms, auction, asked]}`,
	},
	"sql-total": {
		query: "SELECT auction, count(*) AS bids, sum(price) AS total, max(price) AS highest FROM bids GROUP BY auction", key: "auction",
		nodes: "result: {from: bids, aggregate: {by: [auction], values: {bids: count(), total: sum(price), highest: max(price)}}}",
	},
	"sql-window": {
		query: "SELECT auction, window_start, window_end, count(*) AS bids, sum(price) AS total FROM tumble(bids, INTERVAL '1 minute') GROUP BY 1, 2, 3", key: "auction, window_start, window_end",
		nodes: "result: {from: bids, aggregate: {by: [auction], window: {tumble: 1m}, values: {bids: count(), total: sum(price)}}}",
	},
	"sql-join": {
		sources: lotsSource, query: "SELECT category, sum(price) AS total FROM bids JOIN lots USING (auction) GROUP BY category", key: "category",
		nodes: `placed: {from: [bids, lots], join: {by: [auction]}}
  result: {from: placed, aggregate: {by: [category], values: {total: sum(price)}}}`,
	},
	"sql-top": {
		query: "SELECT * FROM (SELECT auction, price, row_number() OVER (PARTITION BY auction ORDER BY price DESC) AS rank FROM bids) ranked WHERE rank <= 3", key: "auction, rank",
		nodes: `prices: {from: bids, select: [auction, price]}
  result: {from: prices, top: {n: 3, of: price, by: [auction]}}`,
	},
}

// sqlProbe runs a query and its equivalent in turn, and compares the cheapest run of each.
func sqlProbe(name string) probe {
	return probe{name, func(ctx context.Context, o options, r *report) error {
		e, in := equivalents[name], input{Records: max(1, o.records/5), Keys: sqlAuctions}
		var costs [2][]time.Duration
		for range o.runs {
			var outputs [2]map[uint64]uint64
			for i, nodes := range []string{e.nodes, fmt.Sprintf("result: {sql: %q}", e.query)} {
				cost, output, err := runOnBids(ctx, fmt.Sprintf(bidsJob, e.sources+nodes, e.key), in)
				if err != nil {
					return err
				}
				costs[i], outputs[i] = append(costs[i], cost), output
			}
			if !maps.Equal(outputs[0], outputs[1]) {
				return errors.New("the query and its equivalent gave different output")
			}
		}
		for i, side := range []string{"-nodes-cpu", "-query-cpu"} {
			r.Figures = append(r.Figures, figure{name + side, float64(slices.Min(costs[i])) / float64(in.Records), "ns of CPU a record in the engine alone"})
		}
		r.addVerdict(name, target{Unit: "times the CPU of the same job without SQL", Limit: 1.1}, float64(slices.Min(costs[1]))/float64(slices.Min(costs[0])))
		return nil
	}}
}

// runOnBids returns a job's CPU time, and digests of each key's last record.
func runOnBids(ctx context.Context, pipeline string, in input) (time.Duration, map[uint64]uint64, error) {
	job, err := openLoneJob(pipeline, sealRecords)
	if err != nil {
		return 0, nil, err
	}
	last := map[uint64]uint64{}
	job.committed = func(output *record.Buffer) {
		for r := range output.All() {
			if r.Topic == "out" {
				last[xxh3.Hash(r.Key)] = xxh3.Hash(r.Value)
			}
		}
	}
	if strings.Contains(pipeline, lotsSource) {
		var lots []record.In
		for auction := range int64(in.Keys) {
			lots = append(lots, record.In{Key: strconv.AppendInt(nil, auction, 10), Value: fmt.Appendf(nil, `{"auction":%d,"category":%d}`, auction, auction%100), Offset: auction})
		}
		err = job.partition.Process(ctx, 1, lots)
	}
	err = cmp.Or(err, job.restartClock(ctx))
	for b := range in.bids() {
		job.text = b.appendJSON(job.text)
		if err = cmp.Or(err, job.queue(ctx, "bids", record.In{Value: job.text[len(job.text)-bidBytes:], TimestampMs: b.timeMs})); err != nil {
			return 0, nil, err
		}
	}
	err = job.settle(ctx)
	return job.busy, last, err
}

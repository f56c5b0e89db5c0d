package main

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/topology"
)

// sumJob adds up prices by channel: of all the bids or, as upserts, of each auction's last.
func sumJob(name, from, to string, asUpserts bool) (*topology.Topology, error) {
	b, source := topology.NewBuilder(name), topology.Source{Topics: []string{from}, Columns: "auction: int64, price: int64, channel: string"}
	if asUpserts {
		source.Changes, source.PrimaryKey = topology.Upsert, []string{"auction"}
	}
	b.Source("bids", source).
		Aggregate("sums", topology.Aggregate{By: []string{"channel"}, Values: []topology.Column{topology.As("total", "sum(price)")}}).
		Sink("output", topology.Sink{Topic: to})
	return b.Build()
}

func verifySums(ctx context.Context, t task) (outputs int, err error) {
	var surplus int64
	last := map[string]int64{}
	err = t.eachOutput(ctx, func(r *kgo.Record) (err error) {
		var row struct{ Total int64 }
		if r.Value != nil {
			err = json.Unmarshal(r.Value, &row)
		}
		surplus += row.Total - last[string(r.Key)]
		last[string(r.Key)] = row.Total
		outputs++
		return err
	})
	replaced := make([]int64, t.Input.Keys)
	for b := range t.Input.bids() {
		surplus -= b.price - replaced[b.auction]
		if t.Shape.Upserts {
			replaced[b.auction] = b.price
		}
	}
	if err == nil && surplus != 0 {
		err = fmt.Errorf("the channels' totals are off by %d", surplus)
	}
	return outputs, err
}

package main

import (
	"context"
	"fmt"
	"strconv"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/kafka"
)

// totals is an output row. It is zero for an auction that has none.
type totals struct{ Auction, Bids, Total, Highest int64 }

// with returns the totals of the bids in both.
func (t totals) with(other totals) totals {
	return totals{max(t.Auction, other.Auction), t.Bids + other.Bids, t.Total + other.Total, max(t.Highest, other.Highest)}
}

func (b bid) totals() totals { return totals{b.auction, 1, b.price, b.price} }

// verify compares a job's committed output with a direct computation, and counts its records.
func verify(ctx context.Context, t task) (outputs int, err error) {
	if t.Shape.Sum {
		return verifySums(ctx, t)
	}
	if t.Shape.Typed {
		return verifyTyped(ctx, t)
	}
	if t.Shape.OutputFormat != "" {
		return verifyBatches(ctx, t)
	}
	if t.Shape.Size == 0 {
		return verifyTotals(ctx, t)
	}
	windows := newWindowCheck(t.Input, t.Shape)
	if err := t.eachOutput(ctx, func(r *kgo.Record) error { return windows.see(r.Value) }); err != nil {
		return 0, err
	}
	return windows.outputs, windows.complete()
}

func (t task) eachOutput(ctx context.Context, each func(*kgo.Record) error) error {
	return kafka.ReadAll(ctx, t.Brokers, []string{t.outputTopic()}, each)
}

// verifyTotals checks each key's last output.
func verifyTotals(ctx context.Context, t task) (outputs int, err error) {
	got, outputs, err := lastTotals(ctx, t)
	if err != nil {
		return 0, err
	}
	want := make([]totals, t.Input.Keys)
	for b := range t.Input.bids() {
		want[b.auction] = want[b.auction].with(b.totals())
	}
	for auction := range want {
		if got[auction] != want[auction] {
			return 0, fmt.Errorf("wrong totals for auction %d: got %+v, want %+v", auction, got[auction], want[auction])
		}
	}
	return outputs, nil
}

func lastTotals(ctx context.Context, t task) (last []totals, outputs int, err error) {
	last = make([]totals, t.Input.Keys)
	placed, read := make([]int32, t.Input.Keys), totalsReader()
	err = t.eachOutput(ctx, func(r *kgo.Record) error {
		outputs++
		row, readErr := read(r.Value)
		auction, err := strconv.Atoi(string(r.Key))
		if err != nil || auction < 0 || auction >= len(last) || readErr != nil || row.Bids == 0 {
			return fmt.Errorf("unexpected output in partition %d at offset %d: key %q, value %q", r.Partition, r.Offset, r.Key, r.Value)
		}
		// A key has a last record only if it stays in one partition.
		if last[auction].Bids > 0 && placed[auction] != r.Partition {
			return fmt.Errorf("auction %d has output in partitions %d and %d", auction, placed[auction], r.Partition)
		}
		last[auction], placed[auction] = row, r.Partition
		return nil
	})
	return last, outputs, err
}

// totalsReader is for tens of millions of rows, on which encoding/json would take minutes.
func totalsReader() func([]byte) (totals, error) {
	var schema columnar.Schema
	for _, name := range []string{"auction", "bids", "total", "highest"} {
		schema = append(schema, columnar.Field{Name: name, Type: columnar.Type{Kind: columnar.Int64}})
	}
	decoder, row := jsoncodec.NewDecoder(schema), columnar.NewBatch(schema)
	return func(value []byte) (totals, error) {
		row.Truncate(0)
		if err := decoder.Decode(value, row); err != nil {
			return totals{}, err
		}
		return totals{row.Columns[0].Ints[0], row.Columns[1].Ints[0], row.Columns[2].Ints[0], row.Columns[3].Ints[0]}, nil
	}
}

package main

import (
	"context"
	"embed"
	"errors"
	"iter"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/format/avro"
	"github.com/varve-stream/varve/format/protobuf"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/topology"
)

//go:embed schemas
var schemas embed.FS

const arrowRows = 1000

func formatOf(name string) topology.Format {
	switch name {
	case avro.Type:
		return topology.Format{Type: name, Files: schemas, Schema: "schemas/bid.avsc"}
	case protobuf.Type:
		return topology.Format{Type: name, Files: schemas, Schema: "schemas/bid.proto"}
	}
	return topology.Format{Type: name}
}

// produceAs is produce for a format other than JSON. The client must leave the placing to it.
func produceAs(ctx context.Context, client *kgo.Client, in input, bids iter.Seq[bid]) error {
	sent := kgo.AbortingFirstErrPromise(client)
	err := spellAs(ctx, in.Format, bids, func(r kgo.Record) {
		r.Topic = in.Topic
		client.Produce(ctx, &r, sent.Promise())
	})
	return errors.Join(err, sent.Err())
}

// probeDecode gives the job the same bids in each format, with no broker: no fetch, no decompression and no commit.
func probeDecode(ctx context.Context, o options, r *report) error {
	in, names := input{Records: min(o.records, 1_000_000), Keys: 10_000}, []string{topology.JSON, avro.Type, protobuf.Type, topology.Arrow}
	records, jobs, runs := make([][]record.In, len(names)), make([]*exec.Partition, len(names)), make([][]sample, len(names))
	for i, name := range names {
		values := make([]byte, 0, in.Records*bidBytes) // side by side, as in a fetch
		err := spellAs(ctx, name, in.bids(), func(r kgo.Record) {
			values = append(values, r.Value...)
			records[i] = append(records[i], record.In{Value: values[len(values)-len(r.Value):]})
		})
		if err != nil {
			return err
		}
		if _, jobs[i], err = openPartition(shape{Format: name}); err != nil {
			return err
		}
	}
	runtime.GC()
	for turn := range 5 * o.runs * len(names) {
		i, started := turn%len(names), time.Now()
		if err := jobs[i].Process(ctx, 0, records[i]); err != nil {
			return err
		}
		runs[i] = append(runs[i], sample{WallSeconds: time.Since(started).Seconds()})
	}
	costs := make([]float64, len(names))
	for i, name := range names {
		costs[i], _ = summarize(runs[i], func(s sample) float64 { return s.WallSeconds })
		r.Figures = append(r.Figures, figure{"decode-" + name, costs[i] * 1e9 / float64(in.Records), "ns a row, to decode and aggregate"})
		if limit := []float64{0, 1, 1, 0.25}[i]; limit > 0 {
			r.addVerdict("decode-"+name, target{Unit: "times as long as JSON, with no broker", Limit: limit}, costs[i]/costs[0])
		}
	}
	return nil
}

// spellAs calls each with records that it may keep.
func spellAs(ctx context.Context, name string, bids iter.Seq[bid], each func(kgo.Record)) error {
	columns, err := columnar.ParseSchema(bidColumns)
	if err != nil {
		return err
	}
	format, err := codec.Resolve(codec.Environment{}, codec.Spec(formatOf(name)), codec.Part{Columns: columns})
	if err != nil {
		return err
	}
	writer, err := format.NewTranscoder(ctx)
	if err != nil {
		return err
	}
	send := func(r kgo.Record) {
		r.Value = slices.Clone(r.Value)
		each(r)
	}
	var held [partitions]*columnar.Batch
	for i := range held {
		held[i] = columnar.NewBatch(columns)
	}
	release := func(partition int32) error {
		value, err := writer.Rows(held[partition])
		send(kgo.Record{Partition: partition, Value: value})
		held[partition].Truncate(0)
		return err
	}
	var text, value []byte
	for b := range bids {
		partition := int32(b.auction % partitions)
		if text = b.appendJSON(text[:0]); !format.HasManyRows() {
			value, err = writer.FromJSON(text)
			send(kgo.Record{Partition: partition, Key: strconv.AppendInt(nil, b.auction, 10), Value: value, Timestamp: time.UnixMilli(b.timeMs)})
		} else if err = writer.Decode(text, held[partition]); err == nil && held[partition].Rows == arrowRows {
			err = release(partition)
		}
		if err != nil {
			return err
		}
	}
	for partition, batch := range held {
		if batch.Rows > 0 {
			err = errors.Join(err, release(int32(partition)))
		}
	}
	return err
}

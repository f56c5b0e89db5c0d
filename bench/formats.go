package main

import (
	"context"
	"embed"
	"errors"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/format/avro"
	"github.com/varve-stream/varve/format/protobuf"
	"github.com/varve-stream/varve/internal/codec"
	"github.com/varve-stream/varve/internal/record"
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
	in, costs := input{Records: min(o.records, 1_000_000), Keys: 10_000}, map[string]float64{}
	for _, name := range []string{topology.JSON, avro.Type, protobuf.Type, topology.Arrow} {
		var records []record.In
		err := spellAs(ctx, name, in.bids(), func(r kgo.Record) { records = append(records, record.In{Value: r.Value}) })
		_, partition, openErr := openPartition(shape{Format: name})
		runs := make([]sample, 5*o.runs)
		for i := 0; i < len(runs) && errors.Join(err, openErr) == nil; i++ {
			started := time.Now()
			err = partition.Process(ctx, 0, records)
			runs[i].WallSeconds = time.Since(started).Seconds()
		}
		if err = errors.Join(err, openErr); err != nil {
			return err
		}
		costs[name], _ = summarize(runs, func(s sample) float64 { return s.WallSeconds })
		r.Figures = append(r.Figures, figure{"decode-" + name, costs[name] * 1e9 / float64(in.Records), "ns a row, to decode and aggregate"})
	}
	r.addVerdict("decode-arrow", target{Unit: "times as long as JSON, with no broker", Limit: 0.25}, costs[topology.Arrow]/costs[topology.JSON])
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

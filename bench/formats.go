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
	columns, err := columnar.ParseSchema(bidColumns)
	if err != nil {
		return err
	}
	format, err := codec.Resolve(codec.Environment{}, codec.Spec(formatOf(in.Format)), codec.Part{Columns: columns})
	if err != nil {
		return err
	}
	writer, err := format.NewTranscoder(ctx)
	if err != nil {
		return err
	}
	sent := kgo.AbortingFirstErrPromise(client)
	send := func(r kgo.Record) {
		r.Topic, r.Value = in.Topic, slices.Clone(r.Value)
		client.Produce(ctx, &r, sent.Promise())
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
	return errors.Join(err, sent.Err())
}

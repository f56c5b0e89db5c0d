package rig

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"iter"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/retry"
)

// Tick is the time between a Load's requests.
const Tick = 10 * time.Millisecond

// Load is steady input, as a finished batch for each tick and partition. A producer
// would take as much CPU as the job that reads it, on the same cores.
type Load [][Partitions][]byte

// Add appends a tick. Its records are placed by key, and take the time of their batch's first.
func (l *Load) Add(records iter.Seq[*kgo.Record]) error {
	snappy, err := kgo.DefaultCompressor(kgo.SnappyCompression())
	if err != nil {
		return err
	}
	var batches [Partitions]kmsg.RecordBatch
	partitioner := kgo.StickyKeyPartitioner(nil).ForTopic("")
	for r := range records {
		b := &batches[partitioner.Partition(r, Partitions)]
		if b.NumRecords == 0 {
			b.FirstTimestamp, b.MaxTimestamp = r.Timestamp.UnixMilli(), r.Timestamp.UnixMilli()
		}
		wire := kmsg.Record{OffsetDelta: b.NumRecords, Key: r.Key, Value: r.Value}
		wire.Length = int32(len(wire.AppendTo(b.Records))-len(b.Records)) - 1 // a length of 0 takes a byte
		b.Records, b.NumRecords = wire.AppendTo(b.Records), b.NumRecords+1
	}
	var tick [Partitions][]byte
	for partition, b := range batches {
		if b.NumRecords == 0 {
			continue
		}
		compressed, codec := snappy.Compress(new(bytes.Buffer), b.Records)
		b.Records, b.Attributes, b.Magic, b.LastOffsetDelta = compressed, int16(codec), 2, b.NumRecords-1
		b.PartitionLeaderEpoch, b.ProducerID, b.ProducerEpoch, b.FirstSequence = -1, -1, -1, -1
		const lengthEnd, checksumEnd = 12, 21
		encoded := b.AppendTo(nil)
		b.Length, b.CRC = int32(len(encoded)-lengthEnd), int32(crc32.Checksum(encoded[checksumEnd:], crc32.MakeTable(crc32.Castagnoli)))
		tick[partition] = b.AppendTo(encoded[:0])
	}
	*l = append(*l, tick)
	return nil
}

// Feed sends that many ticks, and goes round if the Load has fewer. It returns when each was sent.
func (l Load) Feed(ctx context.Context, client *kgo.Client, topic string, ticks int) (sentAt []time.Time, err error) {
	metadata, err := kadm.NewClient(client).Metadata(ctx, topic)
	if err = errors.Join(err, metadata.Topics.Error()); err != nil {
		return nil, fmt.Errorf("finding topic %q: %w", topic, err)
	}
	for started := time.Now(); len(sentAt) < ticks; {
		tick := len(sentAt)
		if err := retry.Sleep(ctx, time.Until(started.Add(time.Duration(tick)*Tick))); err != nil {
			return nil, err
		}
		sentAt = append(sentAt, time.Now())
		if err := sendBatches(ctx, client, metadata.Topics[topic], l[tick%len(l)]); err != nil {
			return nil, fmt.Errorf("feeding topic %q: %w", topic, err)
		}
	}
	return sentAt, nil
}

func sendBatches(ctx context.Context, client *kgo.Client, topic kadm.TopicDetail, batches [Partitions][]byte) error {
	byLeader := map[int32][]kmsg.ProduceRequestTopicPartition{}
	for number, p := range topic.Partitions {
		if batches[number] != nil {
			byLeader[p.Leader] = append(byLeader[p.Leader], kmsg.ProduceRequestTopicPartition{Partition: number, Records: batches[number]})
		}
	}
	for leader, partitions := range byLeader {
		request := kmsg.ProduceRequest{Acks: -1, TimeoutMillis: int32(adminTimeout.Milliseconds()),
			Topics: []kmsg.ProduceRequestTopic{{Topic: topic.Topic, TopicID: topic.ID, Partitions: partitions}}}
		response, err := request.RequestWith(ctx, client.Broker(int(leader)))
		if err != nil {
			return err
		}
		for _, p := range response.Topics[0].Partitions {
			if err := kerr.ErrorForCode(p.ErrorCode); err != nil {
				return err
			}
		}
	}
	return nil
}

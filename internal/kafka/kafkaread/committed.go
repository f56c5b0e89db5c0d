// Package kafkaread reads topics from their start to their stable end.
package kafkaread

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/retry"
)

const (
	fetchBytes    = 4 << 20
	readCommitted = 1 // the isolation level, as the protocol spells it
	fetchAttempts = 50
	retryPause    = 100 * time.Millisecond
)

// Committed calls each for every committed record below the last stable
// offsets as they are now: topic by topic, partition by partition, in offset
// order. Missing topics are skipped. An error from each ends the read and is
// returned as it is. Records may be kept.
//
// It sends its own fetches because a consumer hides its position: when a
// partition ends in aborted or compacted records, none arrives to say so.
func Committed(ctx context.Context, clientOpts []kgo.Opt, topics []string, each func(*kgo.Record) error) error {
	client, err := kgo.NewClient(clientOpts...)
	if err != nil {
		return fmt.Errorf("connect to Kafka: %w", err)
	}
	defer client.Close()
	var spans []span
	for i, topic := range topics {
		if slices.Contains(topics[:i], topic) {
			continue
		}
		found, err := stableSpans(ctx, kadm.NewClient(client), topic)
		if err != nil {
			return fmt.Errorf("list the offsets of topic %q: %w", topic, err)
		}
		spans = append(spans, found...)
	}
	r := reader{client: client, decompressor: kgo.DefaultDecompressor()}
	for _, s := range spans {
		if err := r.read(ctx, s, each); err != nil {
			return err
		}
	}
	return nil
}

// Between calls each with the committed records of every partition from one offset up to another.
// The partitions take turns, a fetch at a time, so that none gets far ahead.
func Between(ctx context.Context, client *kgo.Client, from, to map[string]map[int32]int64, each func([]*kgo.Record) error) error {
	var spans []span
	for _, topic := range slices.Sorted(maps.Keys(to)) {
		for _, partition := range slices.Sorted(maps.Keys(to[topic])) {
			spans = append(spans, span{topic, partition, from[topic][partition], to[topic][partition]})
		}
	}
	r := reader{client: client, decompressor: kgo.DefaultDecompressor()}
	for {
		if spans = slices.DeleteFunc(spans, func(s span) bool { return s.next >= s.end }); len(spans) == 0 {
			return nil
		}
		for i := range spans {
			records, err := r.next(ctx, &spans[i])
			if err == nil && len(records) > 0 {
				err = each(records)
			}
			if err != nil {
				return err
			}
		}
	}
}

// span is the offsets of one partition that are still to read: from next, and below end.
type span struct {
	topic     string
	partition int32
	next, end int64
}

func stableSpans(ctx context.Context, admin *kadm.Client, topic string) ([]span, error) {
	starts, err := admin.ListStartOffsets(ctx, topic)
	if err == nil {
		err = starts.Error()
	}
	if errors.Is(err, kerr.UnknownTopicOrPartition) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	ends, err := admin.ListCommittedOffsets(ctx, topic)
	if err := errors.Join(err, ends.Error()); err != nil {
		return nil, err
	}
	spans := make([]span, len(starts[topic]))
	for partition := range int32(len(spans)) {
		spans[partition] = span{topic, partition, starts[topic][partition].Offset, ends[topic][partition].Offset}
	}
	return spans, nil
}

type reader struct {
	client       *kgo.Client
	decompressor kgo.Decompressor
}

func (r reader) read(ctx context.Context, s span, each func(*kgo.Record) error) error {
	for s.next < s.end {
		records, err := r.next(ctx, &s)
		if err != nil {
			return err
		}
		for _, record := range records {
			if err := each(record); err != nil {
				return err
			}
		}
	}
	return nil
}

// next returns the span's records in one fetch, and moves it past them.
func (r reader) next(ctx context.Context, s *span) ([]*kgo.Record, error) {
	records, next, err := r.fetchWithRetries(ctx, *s)
	if err != nil {
		return nil, fmt.Errorf("read topic %q, partition %d, at offset %d: %w", s.topic, s.partition, s.next, err)
	}
	s.next = next
	return slices.DeleteFunc(records, func(record *kgo.Record) bool { return record.Offset >= s.end }), nil
}

// fetchWithRetries outlasts a change of leader.
func (r reader) fetchWithRetries(ctx context.Context, s span) (records []*kgo.Record, next int64, err error) {
	for range fetchAttempts {
		if records, next, err = r.fetch(ctx, s); !kerr.IsRetriable(err) {
			break
		}
		if retry.Sleep(ctx, retryPause) != nil {
			return nil, 0, ctx.Err()
		}
	}
	return records, next, err
}

// fetch returns the committed records of one response, and an offset past s.next to go on from.
func (r reader) fetch(ctx context.Context, s span) ([]*kgo.Record, int64, error) {
	topicID, leader, err := r.locate(ctx, s)
	if err != nil {
		return nil, 0, err
	}
	partition := kmsg.NewFetchRequestTopicPartition()
	partition.Partition, partition.FetchOffset, partition.PartitionMaxBytes = s.partition, s.next, fetchBytes
	request := kmsg.NewPtrFetchRequest()
	request.IsolationLevel = readCommitted
	request.Topics = []kmsg.FetchRequestTopic{{Topic: s.topic, TopicID: topicID, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	reply, err := r.client.Broker(int(leader)).RetriableRequest(ctx, request)
	if err != nil {
		return nil, 0, err
	}
	response, ok := reply.(*kmsg.FetchResponse)
	if !ok || len(response.Topics) != 1 || len(response.Topics[0].Partitions) != 1 {
		return nil, 0, errors.New("the broker's answer leaves out the partition")
	}
	raw := &response.Topics[0].Partitions[0]
	fetched, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{
		Topic: s.topic, Partition: s.partition, Offset: s.next, IsolationLevel: kgo.ReadCommitted(),
	}, raw, r.decompressor, nil)
	switch {
	case fetched.Err != nil || next > s.next:
		return fetched.Records, next, fetched.Err
	case len(raw.RecordBatches) == 0 && raw.LastStableOffset >= s.end:
		return nil, s.end, nil // compaction removed the rest
	}
	return nil, 0, kerr.OffsetNotAvailable // a new leader has yet to catch up
}

func (r reader) locate(ctx context.Context, s span) (topicID [16]byte, leader int32, err error) {
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{{Topic: &s.topic}}
	response, err := request.RequestWith(ctx, r.client)
	if err != nil {
		return topicID, 0, err
	}
	for _, topic := range response.Topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return topicID, 0, err
		}
		for _, partition := range topic.Partitions {
			if partition.Partition == s.partition && partition.Leader >= 0 {
				return topic.TopicID, partition.Leader, nil
			}
		}
	}
	return topicID, 0, kerr.LeaderNotAvailable
}

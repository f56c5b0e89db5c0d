package kafka

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
)

// ReadAll calls each for every committed record below the topics' stable ends as they are now: topic by topic,
// partition by partition, in offset order. Missing topics are skipped. An error from each is returned as it is.
func ReadAll(ctx context.Context, brokers, topics []string, each func(*kgo.Record) error) error {
	c, err := Connect(ctx, brokers, "", nil, zap.NewNop())
	if err != nil {
		return err
	}
	defer c.Close()
	return c.NewTail(topics...).Rest(ctx, each)
}

// Tail reads topics' committed records up to their ends. The records may be kept.
type Tail struct {
	cluster *Cluster
	topics  []string
	// next is where each partition has been read to.
	next barrier.Offsets
}

// NewTail returns a Tail that stands at the topics' starts.
func (c *Cluster) NewTail(topics ...string) *Tail { return &Tail{c, topics, barrier.Offsets{}} }

// Exists reports whether a topic had partitions when it was last read.
func (t *Tail) Exists() bool { return len(t.next) > 0 }

// Rest calls each with every record from where the Tail stands to the end.
func (t *Tail) Rest(ctx context.Context, each func(*kgo.Record) error) error {
	spans, err := t.skipToEnd(ctx)
	for _, s := range spans {
		if err := s.eachRecord(ctx, each); err != nil {
			return err
		}
	}
	return err
}

// Last returns the newest records by timestamp, oldest first, and moves to the end.
func (t *Tail) Last(ctx context.Context, count int) (newest []*kgo.Record, err error) {
	last := func(records []*kgo.Record) []*kgo.Record { return records[max(0, len(records)-count):] }
	spans, err := t.skipToEnd(ctx)
	for _, s := range spans {
		// Markers and aborted records take offsets too, so it goes back in growing steps.
		var found []*kgo.Record
		for step := int64(count); len(found) < count && !s.done(); step *= 2 {
			start := max(s.offset, s.end-step)
			var earlier []*kgo.Record
			if err := t.cluster.newSpan(s.inbox.from, start, s.end).eachRecord(ctx, func(r *kgo.Record) error {
				earlier = last(append(earlier, r))
				return nil
			}); err != nil {
				return nil, err
			}
			found = append(earlier, found...)
			s.end = start
		}
		newest = append(newest, last(found)...)
		slices.SortStableFunc(newest, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		newest = last(newest)
	}
	return newest, err
}

// skipToEnd returns what it passes over.
func (t *Tail) skipToEnd(ctx context.Context) (spans []span, err error) {
	topics, err := t.cluster.Topics(ctx, t.topics...)
	if err != nil || len(topics) == 0 {
		return nil, err
	}
	starts, err := t.cluster.List(ctx, AllOf(topics), Start)
	if err != nil {
		return nil, err
	}
	ends, err := t.cluster.List(ctx, AllOf(topics), Stable)
	if err != nil {
		return nil, err
	}
	for _, topic := range t.topics {
		for partition := range topics[topic].Partitions {
			start, end := max(starts[topic][partition], t.next[topic][partition]), ends[topic][partition]
			spans = append(spans, t.cluster.newSpan(barrier.Partition{Topic: topic, Partition: partition}, start, end))
			t.next.Set(topic, partition, max(start, end))
		}
	}
	return spans, nil
}

func (s span) eachRecord(ctx context.Context, each func(*kgo.Record) error) (err error) {
	for !s.done() && err == nil {
		err = s.next(ctx, func(from barrier.Partition, records []record.In) error {
			for _, r := range records {
				whole := &kgo.Record{
					Topic: from.Topic, Partition: from.Partition, Offset: r.Offset, Key: r.Key, Value: r.Value,
					Timestamp: time.UnixMilli(r.TimestampMs), ProducerID: s.inbox.fetches[0].Producer(r.Offset),
				}
				for _, h := range r.Headers {
					whole.Headers = append(whole.Headers, kgo.RecordHeader(h))
				}
				if err := each(whole); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return err
}

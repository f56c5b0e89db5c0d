package kafka

import (
	"context"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/kafka/kafkabatch"
	"github.com/varve-stream/varve/internal/kafka/kafkaread"
)

// ReadBetween calls each with the committed records from one cut up to another, some of one partition at a time.
func (c *Cluster) ReadBetween(ctx context.Context, from, to barrier.Offsets, each func(barrier.Partition, []record.In) error) error {
	return kafkaread.Between(ctx, c.client, from, to, func(records []*kgo.Record) error {
		return each(barrier.Partition{Topic: records[0].Topic, Partition: records[0].Partition}, kafkabatch.Convert(records))
	})
}

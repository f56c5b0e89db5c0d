package kafka

import (
	"context"
	"math"
	"strings"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
)

// CheckWhole implements commit.Broker. It fetches the records, and unpacks only those batches that have lost some.
func (r Reader) CheckWhole(ctx context.Context, in barrier.Partition, from, to int64) error {
	c := r.Cluster
	if from >= to || !c.mayCompact(ctx, in.Topic) {
		return nil
	}
	// Compaction never passes an open transaction.
	stable, err := c.List(ctx, Partitions{in.Topic: {in.Partition}}, Stable)
	if err != nil {
		return err
	}
	s := c.newSpan(in, from, min(to, stable[in.Topic][in.Partition]))
	s.wholeUntil = s.end
	for !s.done() && err == nil {
		err = s.fetch(ctx)
		s.inbox.fetches = nil
	}
	return err
}

// mayCompact is true of a topic whose settings cannot be read.
func (c *Cluster) mayCompact(ctx context.Context, topic string) bool {
	policy, known := c.settings(ctx, topic)["cleanup.policy"]
	return !known || strings.Contains(policy.MaybeValue(), "compact")
}

// settings returns none if they cannot be read.
func (c *Cluster) settings(ctx context.Context, topic string) map[string]kadm.Config {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	described, _ := c.admin.DescribeTopicConfigs(ctx, topic)
	settings := map[string]kadm.Config{}
	for _, resource := range described {
		for _, config := range resource.Configs {
			settings[config.Key] = config
		}
	}
	return settings
}

// checkRemoved refuses the removal of a record that the reading needs. The offset is -1 if none was removed.
func (r *reading) checkRemoved(offset int64) error {
	if offset < 0 || offset >= r.wholeUntil {
		return nil
	}
	return fatal.Errorf("%w, from offset %d", protocol.ErrCompacted, offset)
}

// LeaderEpochEnd implements commit.Broker.
func (r Reader) LeaderEpochEnd(ctx context.Context, in barrier.Partition, epoch int32) (end int64, err error) {
	err = r.Cluster.ask(ctx, func(ctx context.Context) error {
		var request kadm.OffsetForLeaderEpochRequest
		request.Add(in.Topic, in.Partition, epoch)
		answers, err := r.Cluster.admin.OffsetForLeaderEpoch(ctx, request)
		if err != nil {
			return err
		}
		answer, answered := answers[in.Topic][in.Partition]
		if !answered {
			return errLeftOut
		}
		end = answer.EndOffset
		return answer.Err
	})
	if end < 0 { // the leader knows of no later epoch
		end = math.MaxInt64
	}
	return end, failure(err, "checking the log of topic %q, partition %d", in.Topic, in.Partition)
}

package kafka

import (
	"context"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol"
)

// metadata asks a broker afresh, past the client's cache, and leaves out missing topics.
func (c *Cluster) metadata(ctx context.Context, names []string) (topics []kmsg.MetadataResponseTopic, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		topics, err = c.metadataOnce(ctx, names)
		return err
	})
	return topics, err
}

func (c *Cluster) metadataOnce(ctx context.Context, names []string) ([]kmsg.MetadataResponseTopic, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request := kmsg.NewPtrMetadataRequest()
	request.Topics = []kmsg.MetadataRequestTopic{}
	for _, name := range names {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &name})
	}
	response, err := request.RequestWith(ctx, c.client)
	if err != nil {
		return nil, failure(err, "describing topics %s", strings.Join(names, ", "))
	}
	topics := slices.DeleteFunc(response.Topics, func(t kmsg.MetadataResponseTopic) bool {
		return t.ErrorCode == kerr.UnknownTopicOrPartition.Code
	})
	for _, topic := range topics {
		if err := kerr.ErrorForCode(topic.ErrorCode); err != nil {
			return nil, failure(err, "describing topic %q", *topic.Topic)
		}
	}
	return topics, nil
}

// Topics describes those of the named topics that exist.
func (c *Cluster) Topics(ctx context.Context, names ...string) (map[string]protocol.Topic, error) {
	found, err := c.metadata(ctx, names)
	topics := map[string]protocol.Topic{}
	for _, topic := range found {
		described := protocol.Topic{Partitions: int32(len(topic.Partitions))}
		if topic.TopicID != [16]byte{} {
			described.ID = hex.EncodeToString(topic.TopicID[:])
		}
		topics[*topic.Topic] = described
	}
	return topics, err
}

// ExpectedTopics is Topics for those that ought to exist. It asks again for a
// while before believing otherwise, since a broker's metadata can lag.
func (c *Cluster) ExpectedTopics(ctx context.Context, names ...string) (topics map[string]protocol.Topic, err error) {
	doubtUntil := time.Now().Add(2 * time.Second)
	err = until(ctx, func(context.Context) (bool, error) {
		topics, err = c.Topics(ctx, names...) // which has a bound of its own
		return len(topics) == len(names) || time.Now().After(doubtUntil), err
	})
	return topics, err
}

// EnsureTopics creates those of the named topics that are missing, with the
// brokers' default replication, and waits until all have leaders.
func (c *Cluster) EnsureTopics(ctx context.Context, partitions int32, configs map[string]*string, names ...string) error {
	existing, err := c.Topics(ctx, names...)
	if err != nil {
		return err
	}
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return existing[name].Partitions > 0 })
	if len(missing) == 0 {
		return nil
	}
	for _, name := range missing {
		_, err := c.admin.CreateTopic(ctx, partitions, -1, configs, name)
		if err == nil {
			c.logger.Info("created topic", zap.String("topic", name), zap.Int32("partitions", partitions))
		} else if !errors.Is(err, kerr.TopicAlreadyExists) {
			return failure(err, "creating topic %q", name)
		}
	}
	return failure(until(ctx, func(ctx context.Context) (bool, error) {
		ends, err := c.admin.ListEndOffsets(ctx, missing...)
		return err == nil && ends.Error() == nil && len(ends) == len(missing), nil
	}), "waiting for the new topics %s", strings.Join(missing, ", "))
}

// DeleteTopic deletes a topic if it exists, and waits until it is gone.
func (c *Cluster) DeleteTopic(ctx context.Context, name string) error {
	if _, err := c.admin.DeleteTopic(ctx, name); err != nil && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return failure(err, "deleting topic %q", name)
	}
	return failure(until(ctx, func(ctx context.Context) (bool, error) {
		left, err := c.Topics(ctx, name)
		return len(left) == 0, err
	}), "waiting for topic %q to go", name)
}

// DeleteTopicByID deletes a topic if it still has that id, and waits until it is gone.
func (c *Cluster) DeleteTopicByID(ctx context.Context, name, id string) error {
	request, topic := kmsg.NewPtrDeleteTopicsRequest(), kmsg.NewDeleteTopicsRequestTopic()
	if _, err := hex.AppendDecode(topic.TopicID[:0], []byte(id)); err != nil {
		return failure(err, "reading the id of topic %q", name)
	}
	request.Topics = append(request.Topics, topic)
	response, err := request.RequestWith(ctx, c.client)
	for i := 0; err == nil && i < len(response.Topics); i++ {
		err = kerr.ErrorForCode(response.Topics[i].ErrorCode)
	}
	if err != nil && !errors.Is(err, kerr.UnknownTopicID) && !errors.Is(err, kerr.UnknownTopicOrPartition) {
		return failure(err, "deleting topic %q", name)
	}
	return failure(until(ctx, func(ctx context.Context) (bool, error) {
		left, err := c.Topics(ctx, name)
		return left[name].ID != id, err
	}), "waiting for topic %q to go", name)
}

// DeleteBefore deletes the records below the offsets.
func (c *Cluster) DeleteBefore(ctx context.Context, offsets barrier.Offsets) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var below kadm.Offsets
	for topic, partitions := range offsets {
		for partition, offset := range partitions {
			below.AddOffset(topic, partition, offset, -1)
		}
	}
	deleted, err := c.admin.DeleteRecords(ctx, below)
	if err == nil {
		err = deleted.Error()
	}
	return failure(err, "deleting records")
}

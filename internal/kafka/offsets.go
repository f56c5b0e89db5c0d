package kafka

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/protocol"
)

// Partitions lists partitions by topic.
type Partitions map[string][]int32

// AllOf lists every partition of the topics.
func AllOf(topics map[string]protocol.Topic) Partitions {
	all := Partitions{}
	for name, topic := range topics {
		for partition := range topic.Partitions {
			all[name] = append(all[name], partition)
		}
	}
	return all
}

// fetchOffsets calls each for every committed offset among the partitions, or
// among all the group's when they are nil. With stable, it reports false while
// an open transaction holds one.
func (c *Cluster) fetchOffsets(ctx context.Context, wanted Partitions, stable bool, each func(topic string, partition int32, offset protocol.Offset)) (bool, error) {
	request := kmsg.NewPtrOffsetFetchRequest()
	request.Group, request.RequireStable = c.group, stable
	for topic, partitions := range wanted {
		request.Topics = append(request.Topics, kmsg.OffsetFetchRequestTopic{Topic: topic, Partitions: partitions})
	}
	response, err := request.RequestWith(ctx, c.client)
	if err == nil {
		err = kerr.ErrorForCode(response.ErrorCode)
	}
	if errors.Is(err, kerr.GroupIDNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	for _, topic := range response.Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == kerr.UnstableOffsetCommit.Code {
				return false, nil
			} else if p.ErrorCode != 0 {
				return false, kerr.ErrorForCode(p.ErrorCode)
			}
			if offset := (protocol.Offset{At: p.Offset}); offset.At >= 0 {
				if p.Metadata != nil {
					offset.Metadata = *p.Metadata
				}
				each(topic.Topic, p.Partition, offset)
			}
		}
	}
	return true, nil
}

// eachOffset calls each for all the group's offsets as they stand, perhaps more than once.
func (c *Cluster) eachOffset(ctx context.Context, each func(topic string, partition int32, offset protocol.Offset)) error {
	return c.ask(ctx, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		_, err := c.fetchOffsets(ctx, nil, false, each)
		return failure(err, "reading the offsets of group %q", c.group)
	})
}

// Committed returns the group's offsets as they stand, whatever transactions are open.
func (c *Cluster) Committed(ctx context.Context) (barrier.Offsets, error) {
	committed := barrier.Offsets{}
	err := c.eachOffset(ctx, func(topic string, partition int32, offset protocol.Offset) {
		committed.Set(topic, partition, offset.At)
	})
	return committed, err
}

// HasOurOffsets reports whether a member of the job has ever committed.
func (c *Cluster) HasOurOffsets(ctx context.Context) (found bool, err error) {
	err = c.eachOffset(ctx, func(_ string, _ int32, offset protocol.Offset) { found = found || offset.IsOurs() })
	return found, err
}

// Position is a place in a partition: one of these, or a time in Unix milliseconds.
type Position int64

// The positions that are not times.
const (
	// Stable is the end that a reader of committed records sees.
	Stable Position = -1 - iota
	Start
	End
)

// List returns each partition's offset at a position. It is -1 for a time after the last record.
func (c *Cluster) List(ctx context.Context, wanted Partitions, at Position) (barrier.Offsets, error) {
	if at >= 0 {
		return c.listAtTime(ctx, wanted, at)
	}
	return c.list(ctx, wanted, at)
}

func (c *Cluster) list(ctx context.Context, wanted Partitions, at Position) (offsets barrier.Offsets, err error) {
	err = c.ask(ctx, func(ctx context.Context) error {
		var passing error
		err := until(ctx, func(ctx context.Context) (bool, error) {
			offsets, passing = c.listOnce(ctx, wanted, at)
			if kerr.IsRetriable(passing) {
				return false, nil
			}
			return true, passing
		})
		return cmp.Or(passing, err)
	})
	return offsets, failure(err, "listing offsets in topics %v", slices.Sorted(maps.Keys(wanted)))
}

// ListSome asks once. With an error it returns the partitions that did answer.
func (c *Cluster) ListSome(ctx context.Context, wanted Partitions, at Position) (barrier.Offsets, error) {
	offsets, err := c.listOnce(ctx, wanted, at)
	return offsets, failure(err, "listing offsets in topics %v", slices.Sorted(maps.Keys(wanted)))
}

func (c *Cluster) listOnce(ctx context.Context, wanted Partitions, at Position) (barrier.Offsets, error) {
	request := kmsg.NewPtrListOffsetsRequest()
	request.IsolationLevel = 1
	if at == End {
		request.IsolationLevel, at = 0, Stable
	}
	for name, partitions := range wanted {
		topic := kmsg.ListOffsetsRequestTopic{Topic: name}
		for _, partition := range partitions {
			p := kmsg.NewListOffsetsRequestTopicPartition()
			p.Partition, p.Timestamp = partition, int64(at)
			topic.Partitions = append(topic.Partitions, p)
		}
		request.Topics = append(request.Topics, topic)
	}
	response, err := request.RequestWith(ctx, c.client)
	offsets := barrier.Offsets{}
	for _, topic := range cmp.Or(response, &kmsg.ListOffsetsResponse{}).Topics {
		for _, p := range topic.Partitions {
			if p.ErrorCode == 0 {
				offsets.Set(topic.Topic, p.Partition, p.Offset)
			}
			err = cmp.Or(err, kerr.ErrorForCode(p.ErrorCode))
		}
	}
	return offsets, err
}

// Reader answers an owner's questions about its inputs.
type Reader struct {
	Cluster *Cluster
	Topics  map[string]protocol.Topic
	// StartAt is where to begin an input that the job has never read.
	StartAt Position
}

func (r Reader) inputs(partition int32) Partitions {
	inputs := Partitions{}
	for name, topic := range r.Topics {
		if partition < topic.Partitions {
			inputs[name] = []int32{partition}
		}
	}
	return inputs
}

// Offsets implements commit.Broker. It asks for the inputs by name first,
// because a request for everything omits an offset whose first commit is open;
// then for everything, because a topic that the job no longer reads may name
// its last commit.
func (r Reader) Offsets(ctx context.Context, partition int32) (map[string]protocol.Offset, error) {
	var offsets map[string]protocol.Offset
	collect := func(topic string, p int32, offset protocol.Offset) {
		if p == partition {
			offsets[topic] = offset
		}
	}
	look := func(ctx context.Context) (bool, error) {
		offsets = map[string]protocol.Offset{}
		stable, err := r.Cluster.fetchOffsets(ctx, r.inputs(partition), true, collect)
		if stable {
			_, err = r.Cluster.fetchOffsets(ctx, nil, false, func(topic string, p int32, offset protocol.Offset) {
				if _, isInput := r.Topics[topic]; !isInput && offset.IsOurs() {
					collect(topic, p, offset)
				}
			})
		}
		return stable, err
	}
	err := r.Cluster.ask(ctx, func(ctx context.Context) error { return until(ctx, look) })
	return offsets, failure(err, "reading the offsets of group %q for partition %d", r.Cluster.group, partition)
}

// Bounds implements commit.Broker.
func (r Reader) Bounds(ctx context.Context, partition int32) (map[string]protocol.Bounds, error) {
	inputs := r.inputs(partition)
	starts, err := r.Cluster.List(ctx, inputs, Start)
	if err != nil {
		return nil, err
	}
	ends, err := r.Cluster.List(ctx, inputs, End)
	if err != nil {
		return nil, err
	}
	bounds := map[string]protocol.Bounds{}
	for topic := range inputs {
		bounds[topic] = protocol.Bounds{Start: starts[topic][partition], End: ends[topic][partition]}
	}
	return bounds, nil
}

// Begin implements commit.Broker.
func (r Reader) Begin(ctx context.Context, in barrier.Partition) (int64, error) {
	wanted := Partitions{in.Topic: {in.Partition}}
	// Stable is listed first, so that a record that arrives meanwhile is not passed over.
	stable, err := r.Cluster.List(ctx, wanted, Stable)
	if err != nil {
		return 0, err
	}
	found, err := r.Cluster.List(ctx, wanted, r.StartAt)
	if err != nil || found[in.Topic][in.Partition] < 0 {
		return stable[in.Topic][in.Partition], err
	}
	return found[in.Topic][in.Partition], nil
}

// AreZero reports whether all of a topic's offsets are.
func AreZero(offsets map[int32]int64) bool {
	return !slices.ContainsFunc(slices.Collect(maps.Values(offsets)), func(offset int64) bool { return offset != 0 })
}

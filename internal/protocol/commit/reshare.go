package commit

import (
	"context"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/statestore"
)

// startOf returns what a partition restores an epoch from. One that was added
// since has no snapshot, and starts with no state and no input read.
func (j *Job) startOf(ctx context.Context, partition int32, epoch int64) (*stored, error) {
	from, missing := j.Store.epoch(ctx, partition, epoch)
	if !fatal.Is(missing) || partition == 0 {
		return from, missing
	}
	first, err := j.Store.epoch(ctx, 0, epoch)
	if err != nil {
		return nil, err
	}
	if partition < first.header.Partitions {
		return nil, missing
	}
	h := first.header
	for _, name := range j.Inputs(partition) {
		if input, wasRead := h.Dormant[name]; wasRead && input.TopicID == j.Topics[name].ID {
			return nil, fatal.Errorf("the job had stopped reading topic %q by then, and the epoch does not say where in partition %d, which would be counted again: choose an epoch from when the job read it, or %s",
				name, partition, protocol.OnlyReset)
		}
	}
	h.Partition, h.Offsets, h.Dormant = partition, map[string]int64{}, nil
	h.Clock = dataflow.Clock{Stages: map[string]dataflow.Stage{}}
	for topic, stage := range first.header.Clock.Stages {
		h.Clock.Stages[topic] = stage.Unused()
	}
	return &stored{header: h, state: statestore.Snapshot{}, unnamed: true}, nil
}

// homes counts the partitions that hold a node's state.
func homes(shape dataflow.Shape, topics map[string]protocol.Topic, isRepartition func(string) bool) (count int32) {
	for name, topic := range topics {
		if shape.LivesIn(name, isRepartition(name)) {
			count = max(count, topic.Partitions)
		}
	}
	return count
}

// reshare deals out again the unkeyed state of nodes whose partition count has
// changed. That takes an epoch, the only moment that all partitions have in common.
func (j *Job) reshare(ctx context.Context, l loaded, epoch int64) error {
	h := l.from.header
	claims, err := j.Plan.Claims(h.Nodes)
	if err != nil {
		return fatal.Mark(err)
	}
	for name, owner := range claims {
		was, now := homes(h.Nodes[name], h.Topics, h.IsRepartition), homes(l.header.Nodes[owner], j.Topics, j.IsRepartition)
		if !h.Nodes[name].Unkeyed || was == now {
			continue
		}
		before := make([]*dataflow.Partition, was)
		for partition := range was {
			from, err := j.Store.epoch(ctx, partition, epoch)
			if err != nil {
				return err
			}
			from.only = name
			if before[partition], err = j.openFlow(ctx, partition, from, 0); err != nil {
				return err
			}
			defer before[partition].Close()
		}
		l.flow.Reshare(owner, before, now)
	}
	return nil
}

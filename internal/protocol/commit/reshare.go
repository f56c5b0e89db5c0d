package commit

import (
	"context"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
)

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
	h := l.from.Header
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
			from, err := backend.AtEpoch(ctx, j.Store, partition, epoch)
			if err != nil {
				return err
			}
			if before[partition], err = j.openFlow(ctx, partition, from, loadOptions{only: name}); err != nil {
				return err
			}
			defer before[partition].Close()
		}
		l.flow.Reshare(owner, before, now)
	}
	return nil
}

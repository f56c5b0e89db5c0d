package job

import (
	"cmp"
	"context"
	"fmt"
	"maps"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// CheckInputs refuses an input that is not among the topics.
func (r *Runner) CheckInputs(topics map[string]protocol.Topic) error {
	for _, name := range r.Plan.Inputs {
		if topics[name].Partitions == 0 {
			return fatal.Errorf("input topic %q does not exist: check its name, create it, or send a file to it with `load`", name)
		}
	}
	return nil
}

// addRepartitions finds the job's own topics, and makes any that are missing like the rest, or as a rescale says.
func (r *Runner) addRepartitions(ctx context.Context, l *Link, why Intent) error {
	own, err := l.Cluster.Topics(ctx, r.Plan.Repartitions...)
	if err == nil && why == Claim && len(own) < len(r.Plan.Repartitions) {
		err = l.Log.Sync(ctx) // a rescale that was decided just now may be why
	}
	if err == nil && why == Claim {
		err = dropReplaced(ctx, l, own)
	}
	if err == nil && why == Claim && len(own) < len(r.Plan.Repartitions) {
		rescaled := cmp.Or(l.Log.State().LastRescale(), &control.Rescale{})
		count := cmp.Or(protocol.Partitions(own), rescaled.Repartitions, l.Job.Partitions())
		if err = r.CreateRepartitions(ctx, l.Cluster, count); err == nil {
			own, err = l.Cluster.ExpectedTopics(ctx, r.Plan.Repartitions...)
		}
	}
	maps.Copy(l.Job.Topics, own)
	if err != nil || why == Visit {
		return err
	}
	return fatal.Mark(r.Plan.CheckPartitionCounts(protocol.Counts(l.Job.Topics)))
}

// CreateRepartitions makes those of the job's own topics that are missing.
func (r *Runner) CreateRepartitions(ctx context.Context, cluster *kafka.Cluster, count int32) error {
	// Retention would lose rows in flight. Members delete what they have read.
	forever, policy := "-1", "delete"
	configs := map[string]*string{"retention.ms": &forever, "retention.bytes": &forever, "cleanup.policy": &policy}
	return cluster.EnsureTopics(ctx, count, configs, r.Plan.Repartitions...)
}

// dropReplaced deletes the repartition topics that a rescale replaces. It names them by id, so
// that a member which is slow to do so cannot delete the new topic that another has made.
func dropReplaced(ctx context.Context, l *Link, own map[string]protocol.Topic) error {
	rescale := l.Log.State().LastRescale()
	for name, topic := range own {
		if rescale.Replaces(topic.ID) {
			if err := l.Cluster.DeleteTopicByID(ctx, name, topic.ID); err != nil {
				return err
			}
			delete(own, name)
		}
	}
	return nil
}

// OpenControl gives the link its Log, read to the end.
func (r *Runner) OpenControl(ctx context.Context, l *Link, why Intent) error {
	name := r.Plan.ControlTopic()
	topics, err := l.Cluster.Topics(ctx, name)
	if err == nil && len(topics) == 0 {
		topics, err = r.createControl(ctx, l.Cluster, why)
	}
	if err != nil {
		return err
	}
	// Only partition 0 is ever written.
	l.controlTopic = protocol.Topic{ID: topics[name].ID, Partitions: 1}
	read := map[string]protocol.Topic{name: l.controlTopic}
	if r.FollowBarriers != "" {
		published, err := l.Cluster.Topics(ctx, kafka.BarrierTopic)
		if err != nil {
			return err
		}
		if len(published) == 0 {
			return fatal.Errorf("the brokers have no topic %s, so they publish no barriers to follow: run without following them", kafka.BarrierTopic)
		}
		maps.Copy(read, published)
	}
	inputs := l.Job.Sources()
	if l.Log, err = l.Cluster.FollowControl(name, read, func(cut barrier.Cut) bool { return r.follows(cut, inputs) }); err != nil {
		return err
	}
	return l.Log.Sync(ctx)
}

func (r *Runner) createControl(ctx context.Context, cluster *kafka.Cluster, why Intent) (map[string]protocol.Topic, error) {
	name := r.Plan.ControlTopic()
	refusal := r.CheckStoreIsFree(ctx)
	if refusal == nil && why == Visit {
		return nil, ErrNeverRan
	}
	if refusal == nil {
		refusal = cluster.EnsureControlTopic(ctx, name)
	}
	// A member that started with this one may have made the topic, and the work in the store.
	topics, err := cluster.ExpectedTopics(ctx, name)
	if err == nil && len(topics) == 0 {
		err = cmp.Or(refusal, fmt.Errorf("topic %q was created and is gone again", name))
	}
	return topics, err
}

func (r *Runner) follows(cut barrier.Cut, inputs map[string]protocol.Topic) bool {
	if cut.Group != r.FollowBarriers {
		return false
	}
	err := checkCovers(cut.Offsets, inputs)
	if err != nil {
		r.Logger.Warn("skipping a broker's cut", zap.Int64("epoch", cut.Epoch), zap.Error(err))
	}
	return err == nil
}

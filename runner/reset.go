package runner

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/statestore"
)

// Reset forgets a stopped job's offsets, state, epochs and pins, so that its next run
// starts from the beginning. Its output stays. An interrupted Reset can be run again.
func (r *GroupRunner) Reset(ctx context.Context) error {
	if err := r.checkMayRewind(); err != nil {
		return err
	}
	cluster, err := r.dial(ctx)
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := r.checkMayReset(ctx, cluster); err != nil {
		return err
	}
	if err := r.settleTables(ctx); err != nil {
		return err
	}
	if err := cluster.DeleteGroup(ctx); err != nil {
		return err
	}
	if err := r.wipeStore(ctx, cluster); err != nil {
		return fmt.Errorf("emptying the store: %w", err)
	}
	for _, topic := range append(slices.Clone(r.plan.Repartitions), r.plan.ControlTopic()) {
		if err := cluster.DeleteTopic(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func (r *GroupRunner) checkMayReset(ctx context.Context, cluster *kafka.Cluster) error {
	members, err := cluster.Members(ctx)
	if err != nil {
		return err
	}
	if members > 0 {
		return fmt.Errorf("job %q still has %d running: stop every member first (one that was killed counts until its session times out)", r.plan.Name, members)
	}
	stored, err := r.storeIdentity(ctx)
	if err != nil || stored.ID == "" {
		return err
	}
	control, err := cluster.Topics(ctx, r.plan.ControlTopic())
	if err != nil || len(control) == 0 {
		return err
	}
	log, err := cluster.FollowControl(r.plan.ControlTopic(), control, nil)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := log.Sync(ctx); err != nil {
		return err
	}
	if id := log.State().Identity.ID; id != "" && id != stored.ID {
		return fmt.Errorf("the store %s belongs to another job named %q, perhaps on other brokers, so it is left alone: reset with this job's own store, or with an empty one", r.store.Engine, r.plan.Name)
	}
	return nil
}

// settleTables also raises the fences, so that no member of the old job can write afterwards.
func (r *GroupRunner) settleTables(ctx context.Context) error {
	if len(r.plan.WrittenTables()) == 0 {
		return nil
	}
	l, err := r.connect(ctx, visitJob)
	if errors.Is(err, errNeverRan) || fatal.Is(err) {
		return nil // there is no commit to be found, which may be why it is being reset
	} else if err != nil {
		return err
	}
	defer l.close()
	return eachPartition(ctx, l.job.Partitions(), 1, l.job.SettleTables)
}

func (r *GroupRunner) wipeStore(ctx context.Context, cluster *kafka.Cluster) error {
	if r.store.Engine != nil {
		return r.store.Engine.Wipe(ctx)
	}
	topics, err := cluster.Topics(ctx, r.plan.Inputs...)
	if err != nil {
		return err
	}
	// A user's store cannot delete. Its old epochs carry the old job's id, and are refused.
	return eachPartition(ctx, protocol.Partitions(topics), 1, func(ctx context.Context, partition int32) error {
		return r.store.Public.Save(ctx, partition, statestore.LiveEpoch, statestore.Snapshot{})
	})
}

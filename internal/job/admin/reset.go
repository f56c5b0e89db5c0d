package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol"
)

// Reset forgets a stopped job. It can be run again if it is interrupted.
func (a Admin) Reset(ctx context.Context) error {
	if err := a.checkMayRewind(); err != nil {
		return err
	}
	l, err := a.Dial(ctx)
	if err != nil {
		return err
	}
	defer l.Close()
	if err := a.checkMayReset(ctx, l); err != nil {
		return err
	}
	if err := a.settleTables(ctx); err != nil {
		return err
	}
	if err := l.Cluster.DeleteGroup(ctx); err != nil {
		return err
	}
	inputs, err := l.Cluster.Topics(ctx, a.Plan.Inputs...)
	if err == nil {
		err = a.Store.Wipe(ctx, protocol.Partitions(inputs))
	}
	if err != nil {
		return fmt.Errorf("emptying the store: %w", err)
	}
	for _, topic := range append(slices.Clone(a.Plan.Repartitions), a.Plan.ControlTopic()) {
		if err := l.Cluster.DeleteTopic(ctx, topic); err != nil {
			return err
		}
	}
	return nil
}

func (a Admin) checkMayReset(ctx context.Context, l *job.Link) error {
	if err := a.checkStopped(ctx, l); err != nil {
		return err
	}
	stored, err := a.StoreIdentity(ctx)
	if err != nil || stored.ID == "" {
		return err
	}
	topics, err := l.Cluster.Topics(ctx, a.Plan.ControlTopic())
	if err != nil || len(topics) == 0 {
		return err
	}
	log, err := l.Cluster.FollowControl(a.Plan.ControlTopic(), topics, nil)
	if err != nil {
		return err
	}
	defer log.Close()
	if err := log.Sync(ctx); err != nil {
		return err
	}
	if id := log.State().Identity.ID; id != "" && id != stored.ID {
		return fmt.Errorf("the store %s belongs to another job named %q, perhaps on other brokers, so it is left alone: reset with this job's own store, or with an empty one", a.Store, a.Plan.Name)
	}
	return nil
}

// settleTables also raises the fences, so that no member of the old job can write afterwards.
func (a Admin) settleTables(ctx context.Context) error {
	if len(a.Plan.WrittenTables()) == 0 {
		return nil
	}
	l, err := a.Connect(ctx, job.Visit)
	if errors.Is(err, job.ErrNeverRan) || fatal.Is(err) {
		return nil // there is no commit to be found, which may be why it is being reset
	} else if err != nil {
		return err
	}
	defer l.Close()
	return job.EachPartition(ctx, l.Job.Partitions(), 1, l.Job.SettleTables)
}

package commit

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/store/segstore"
)

// rewriteIfLost has the next commit hold the whole state, if the store has lost some of the last. It reports whether it has.
func (o *Owner) rewriteIfLost(ctx context.Context, k keeper) (lost bool, err error) {
	if lost, err = k.isLost(ctx); !lost {
		return false, err
	}
	j := o.job
	j.Logger.Warn("the store has lost committed state, which is being written again from memory", zap.Int32("partition", o.Partition), zap.Stringer("store", j.Store.Engine))
	_, found, err := j.Store.Engine.Identity(ctx)
	if err == nil && !found {
		err = j.Store.Engine.SetIdentity(ctx, segstore.Identity{Group: j.Plan.Name, ID: j.Log.State().Identity.ID})
	}
	if err != nil {
		return false, fmt.Errorf("claiming the store again: %w", err)
	}
	return true, o.locked(ctx, func() error { o.next = wholeState; return nil })
}

// isLoadable reports that this member sees every partition's snapshot of an epoch.
func (j *Job) isLoadable(ctx context.Context, epoch int64) (bool, error) {
	if j.Store.Engine == nil {
		return true, nil
	}
	found, failures := make([]bool, j.Partitions()), make([]error, j.Partitions())
	j.InParallel(len(found), func(partition int) {
		found[partition], failures[partition] = j.Store.Engine.HasSnapshot(ctx, int32(partition), epoch)
	})
	return !slices.Contains(found, false), cmp.Or(failures...)
}

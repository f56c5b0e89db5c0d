package commit

import (
	"context"
	"errors"

	"github.com/varve-stream/varve/internal/dataflow"
)

// Preflight makes the refusals that assigning the partition would, before the
// member disturbs its group by joining.
func (j *Job) Preflight(ctx context.Context, partition int32) error {
	err := j.atLastCommit(ctx, partition, func(from *stored) error {
		_, err := j.check(ctx, partition, from, j.SkipLostInput)
		return err
	})
	if errors.Is(err, errMoved) {
		return nil // it has a live owner, and is checked again if it comes here
	}
	if view := j.Log.View(); IsFatal(err) && (view.RestoreRequested() || view.AwaitsRestore(partition)) {
		return nil // a restore is the way out, and is about to replace this state
	}
	return err
}

// CheckEpoch loads a partition's snapshot as a restore would, and changes nothing.
func (j *Job) CheckEpoch(ctx context.Context, partition int32, epoch int64, skipLost bool) error {
	from, err := j.Store.epoch(ctx, partition, epoch)
	if err == nil {
		_, err = j.load(ctx, partition, from, skipLost)
	}
	return err
}

// ReadLastCommit loads a partition's committed state without owning it.
func (j *Job) ReadLastCommit(ctx context.Context, partition int32) (flow *dataflow.Partition, err error) {
	const attempts = 10
	for range attempts {
		err = j.atLastCommit(ctx, partition, func(from *stored) (err error) {
			flow, err = j.openFlow(ctx, partition, from)
			return err
		})
		if !errors.Is(err, errMoved) {
			break
		}
	}
	return flow, err
}

// ReadEpoch loads a partition's state at an epoch, and says how many partitions
// the epoch has. It needs only the job's plan and store.
func (j *Job) ReadEpoch(ctx context.Context, partition int32, epoch int64) (*dataflow.Partition, int32, error) {
	from, err := j.Store.epoch(ctx, partition, epoch)
	if err != nil {
		return nil, 0, err
	}
	if from.header.Group != j.Plan.Name {
		return nil, 0, Refuse("the store belongs to job %q, not %q: give this job its own store", from.header.Group, j.Plan.Name)
	}
	flow, err := j.openFlow(ctx, partition, from)
	return flow, from.header.Partitions, err
}

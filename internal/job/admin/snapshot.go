package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/statestore"
)

// Snapshot opens the state at an epoch, which it leases, or at LiveEpoch each partition's last commit when it is read.
func (a Admin) Snapshot(ctx context.Context, epoch int64) (*snapshot.Snapshot, error) {
	if err := a.RequireEpochs(); err != nil {
		return nil, err
	}
	if epoch == statestore.LiveEpoch {
		l, err := a.Connect(ctx, job.Visit)
		if err != nil {
			return nil, err
		}
		source := func(ctx context.Context, partition int32) (*backend.Stored, error) {
			return lastCommit(ctx, l.Job, partition)
		}
		return &snapshot.Snapshot{Plan: a.Plan, Epoch: epoch, Topics: l.Job.Topics, Source: source, Close: func() error { l.Close(); return nil }}, nil
	}
	lease, err := a.Store.Retain(ctx, epoch)
	if err != nil {
		return nil, err
	}
	source := func(ctx context.Context, partition int32) (*backend.Stored, error) {
		return atEpoch(ctx, a.Store, a.Plan.Name, partition, epoch)
	}
	var first *backend.Stored
	if err = a.checkComplete(ctx, epoch); err == nil {
		first, err = source(ctx, 0)
	}
	if err != nil {
		return nil, errors.Join(err, lease.Close())
	}
	return &snapshot.Snapshot{Plan: a.Plan, Epoch: epoch, Topics: first.Header.Topics, Source: source, Close: lease.Close}, nil
}

func (a Admin) checkComplete(ctx context.Context, epoch int64) error {
	if a.Store.Engine() == nil {
		return nil // only the brokers know
	}
	complete, err := a.Store.Engine().CompleteEpochs(ctx)
	if err == nil && !slices.Contains(complete, epoch) {
		err = fmt.Errorf("epoch %d is not complete, so it is %w: choose one that is from `epochs`", epoch, statestore.ErrNotRetained)
	}
	return err
}

// atEpoch finds a partition's state at an epoch of the named job, which the caller has leased.
func atEpoch(ctx context.Context, store backend.Backend, group string, partition int32, epoch int64) (*backend.Stored, error) {
	found, err := backend.AtEpoch(ctx, store, partition, epoch)
	if err == nil && found.Header.Group != group {
		return nil, fatal.Errorf("the store belongs to job %q, not %q: give this job its own store", found.Header.Group, group)
	}
	return found, err
}

// lastCommit reads a partition's committed state. It is copied, since its owner may soon delete the segments.
func lastCommit(ctx context.Context, j *commit.Job, partition int32) (last *backend.Stored, err error) {
	const attempts = 10
	for range attempts {
		err = j.AtLastCommit(ctx, partition, func(from *backend.Stored) error {
			last = cmp.Or(from, &backend.Stored{Header: j.NewHeader(partition)})
			return last.Detach(ctx, scratchDir(j))
		})
		if !errors.Is(err, commit.ErrMoved) {
			break
		}
	}
	return last, err
}

package admin

import (
	"context"
	"fmt"

	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// Import starts a job that has never run from the state that build gives, and takes its first epoch.
// It is a restore, so it is all or nothing, and members finish one that is interrupted.
func (a Admin) Import(ctx context.Context, build func(*commit.Job) ([]backend.Stored, error)) (int64, error) {
	l, err := a.Connect(ctx, job.Claim)
	if err != nil {
		return 0, err
	}
	defer l.Close()
	committed, err := l.Cluster.Committed(ctx)
	if err != nil {
		return 0, err
	}
	if ctl := l.Log.State(); len(committed) > 0 || ctl.HasWork() || ctl.RestoreRequested() {
		return 0, fmt.Errorf("job %q has run before, and an import starts a new one: give the pipeline a new name and an empty store, or `reset` it", a.Plan.Name)
	}
	state, err := build(l.Job)
	if err != nil {
		return 0, err
	}
	restore, lease, err := stageWhole(ctx, l.Job, control.NoEpoch, state)
	if err != nil {
		return 0, fmt.Errorf("the state cannot be imported: %w", err)
	}
	defer lease.Close()
	return a.startFrom(ctx, l, restore)
}

// startFrom restores a new job to a staged state, and takes its first epoch.
func (a Admin) startFrom(ctx context.Context, l *job.Link, restore *control.Restore) (int64, error) {
	if _, err := a.requestRestore(ctx, l, restore, Epoch{}); err != nil {
		return 0, err
	}
	return a.takeFirstEpoch(ctx, l)
}

func (a Admin) takeFirstEpoch(ctx context.Context, l *job.Link) (int64, error) {
	first, err := a.CutNow(ctx, l)
	if err != nil {
		return 0, fmt.Errorf("the job has its state, but taking its first epoch failed: %w", err)
	}
	return first.Epoch, nil
}

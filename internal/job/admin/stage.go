package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// scratchDir is where state waits that may not fit in memory.
func scratchDir(j *commit.Job) string { return cmp.Or(j.Budget.SpoolDir(), os.TempDir()) }

// stageWhole is stage for a state that is all in memory.
func stageWhole(ctx context.Context, j *commit.Job, ancestor int64, state []backend.Stored) (*control.Restore, statestore.EpochLease, error) {
	return stage(ctx, j, ancestor, int32(len(state)), func(partition int32) (protocol.Header, segstore.Nodes, error) {
		return state[partition].Header, segstore.Nodes{Held: state[partition].State, Dir: j.Budget.SpoolDir()}, nil
	})
}

// stage saves a state that no epoch holds, and does for it what PrepareRestore does. Ancestor is the epoch
// that it comes from, or NoEpoch. It asks for each partition in turn, and closes the spools that it is given.
func stage(ctx context.Context, j *commit.Job, ancestor int64, partitions int32, state func(int32) (protocol.Header, segstore.Nodes, error)) (*control.Restore, statestore.EpochLease, error) {
	if j.Store.Engine() == nil {
		return nil, nil, errors.New("this needs a directory or S3 as the job's store")
	}
	cut := barrier.Cut{Epoch: segstore.FirstStaged + rand.Int64N(1<<48), Offsets: barrier.Offsets{}}
	for partition := range partitions {
		header, nodes, err := state(partition)
		var encoded []byte
		if err == nil {
			encoded, err = header.Encode()
		}
		if err == nil {
			err = j.Store.Engine().Stage(ctx, partition, cut.Epoch, encoded, nodes)
		}
		spill.Spools(nodes.Spooled).Close()
		if err != nil {
			return nil, nil, fmt.Errorf("saving partition %d: %w", partition, err)
		}
		for topic, offset := range header.SourceOffsets() {
			cut.Offsets.Set(topic, partition, offset)
		}
		if partition == 0 { // the earliest that it can be leased
			lease, err := j.Store.Retain(ctx, cut.Epoch)
			if err != nil {
				return nil, nil, fmt.Errorf("retention met the state as it was being saved, so try again: %w", err)
			}
			defer lease.Close()
		}
	}
	restore, lease, err := j.PrepareRestore(ctx, cut)
	if err == nil {
		restore.Epoch, restore.Staged = ancestor, cut.Epoch
	}
	return restore, lease, err
}

// Import starts a job that has never run from the state that build gives, and takes its first epoch.
// It is a restore, so it is all or nothing, and members finish one that is interrupted.
func (a Admin) Import(ctx context.Context, build func(*commit.Job) ([]backend.Stored, error)) (int64, error) {
	l, err := a.ConnectPatiently(ctx, job.Claim)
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

package runner

import (
	"context"
	"errors"

	"github.com/varve-stream/varve/statestore"
)

// Origin says what to fork.
type Origin struct {
	// Store is the source job's, a directory or S3. It gets a lease, and is otherwise only read.
	Store statestore.ColumnarStateStore
	// Epoch is one of the source's: a number, a pin's name, or "latest".
	Epoch string
}

// Forked describes a finished fork.
type Forked struct {
	Source      string `json:"source"`
	SourceEpoch int64  `json:"source_epoch"`
	// Epoch is the new job's first, which holds the forked state.
	Epoch int64 `json:"epoch"`
}

// Fork gives this job, which has never run, the state and positions of another job's
// epoch. [GroupRunner.Run] then goes on from there. The source may be running, and is not
// disturbed. Build the topology with topology.Fork or topology.CutOver, or give
// it a name and sinks of its own.
//
// A fork that was interrupted can be made again.
func (r *GroupRunner) Fork(ctx context.Context, from Origin) (Forked, error) {
	done, err := r.admin.Fork(ctx, from.Store, from.Epoch)
	return Forked(done), err
}

// CutOver brings a stopped job to a new definition that a backfill has computed from the input's history. This runner has the
// new topology and the job's store. The backfill's has that topology built with topology.Fork, and its own store.
//
// The backfill must be stopped too. CutOver runs it up to where the job stopped, gives the job its state, and brings every
// key of the job's keyed output to it. One that was interrupted can be made again.
func (r *GroupRunner) CutOver(ctx context.Context, backfill *GroupRunner) (Restored, error) {
	if backfill == nil {
		return Restored{}, errors.New("a cut-over needs the backfill's runner")
	}
	return restoredOf(r.admin.CutOver(ctx, backfill.admin))
}

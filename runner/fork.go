package runner

import (
	"context"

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

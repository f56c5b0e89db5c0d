package runner

import (
	"context"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/job/admin"
)

// Restored describes a finished restore.
type Restored struct {
	// Epoch is the one that was restored, or replayed from.
	Epoch Epoch `json:"epoch"`
	// Offsets is where the group now stands.
	Offsets barrier.Offsets `json:"offsets"`
	// Timeline is the new timeline. Output carries it in the header varve-timeline.
	Timeline int64 `json:"timeline"`
	// Before is where the group stood. Output for the input between the two is sent again.
	Before barrier.Offsets `json:"before"`
	// Members is how many were running. They go on from the restored state, with whatever code they have.
	Members int `json:"members"`
}

// RestoreToEpoch takes the whole group back to an epoch, or changes nothing,
// and waits until every partition is there. With no member running it joins as
// one that reads no new input. It refuses while members of another pipeline or build run.
func (r *GroupRunner) RestoreToEpoch(ctx context.Context, epoch int64) (Restored, error) {
	return restoredOf(r.admin.Restore(ctx, &epoch))
}

// RestoreToLatestCut is [GroupRunner.RestoreToEpoch] for the newest complete
// epoch that the current state descends from.
func (r *GroupRunner) RestoreToLatestCut(ctx context.Context) (Restored, error) {
	return restoredOf(r.admin.Restore(ctx, nil))
}

// RestoreToTime takes the whole group back to the state that [GroupRunner.SnapshotAt] gives.
// Output is sent again only for the input after that time, so choose one before any that a bad version read.
func (r *GroupRunner) RestoreToTime(ctx context.Context, at time.Time) (Restored, error) {
	return restoredOf(r.admin.RestoreToTime(ctx, at))
}

func restoredOf(done admin.Restored, err error) (Restored, error) {
	return Restored{Epoch(done.Epoch), done.Offsets, done.Timeline, done.Before, done.Members}, err
}

// Reset forgets a stopped job's offsets, state, epochs and pins, so that its next run
// starts from the beginning. Its output stays. An interrupted Reset can be run again.
func (r *GroupRunner) Reset(ctx context.Context) error { return r.admin.Reset(ctx) }

package job

import (
	"context"
	"errors"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// Preflight makes the refusals that assigning the partitions would, before a member disturbs its group by joining.
// It also refuses a job in which two partitions have had one key.
func (l *Link) Preflight(ctx context.Context) error {
	headers := make([]protocol.Header, l.Job.Partitions())
	err := EachPartition(ctx, l.Job.Partitions(), 8, func(ctx context.Context, partition int32) (err error) {
		headers[partition], err = l.checkLastCommit(ctx, partition)
		return err
	})
	ctl := l.Log.State()
	if err != nil || ctl.RestoreRequested() {
		return err
	}
	clocks := make([]dataflow.Clock, len(headers))
	for partition, h := range headers {
		if h.Timeline == ctl.Timeline.Number {
			clocks[partition] = h.Clock
		}
	}
	return fatal.Mark(l.Job.Plan.CheckHomes(clocks))
}

// checkLastCommit returns a zero header for a new partition.
func (l *Link) checkLastCommit(ctx context.Context, partition int32) (last protocol.Header, err error) {
	err = l.Job.AtLastCommit(ctx, partition, func(from *backend.Stored) error {
		if from != nil {
			last = from.Header
		}
		return l.Job.Check(ctx, partition, from, false)
	})
	if errors.Is(err, commit.ErrMoved) {
		return last, nil // it has a live owner, and is checked again if it comes here
	}
	if ctl := l.Log.State(); fatal.Is(err) && (ctl.RestoreRequested() || ctl.AwaitsRestore(partition)) {
		return last, nil // a restore is the way out, and is about to replace this state
	}
	return last, err
}

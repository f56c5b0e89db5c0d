package commit

import (
	"context"
	"errors"
	"io"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// Preflight makes the refusals that assigning the partition would, before the
// member disturbs its group by joining. The header is that of its last commit, or zero.
func (j *Job) Preflight(ctx context.Context, partition int32) (last protocol.Header, err error) {
	err = j.atLastCommit(ctx, partition, func(from *stored) error {
		if from != nil {
			last = from.header
		}
		_, err := j.check(ctx, partition, from, loadOptions{skipLost: j.SkipLostInput})
		return err
	})
	if errors.Is(err, errMoved) {
		return last, nil // it has a live owner, and is checked again if it comes here
	}
	if ctl := j.Log.State(); fatal.Is(err) && (ctl.RestoreRequested() || ctl.AwaitsRestore(partition)) {
		return last, nil // a restore is the way out, and is about to replace this state
	}
	return last, err
}

// CheckHomes refuses a job in which two partitions have had one key. It takes each partition's last header.
func (j *Job) CheckHomes(headers []protocol.Header) error {
	ctl := j.Log.State()
	if ctl.RestoreRequested() {
		return nil
	}
	clocks := make([]dataflow.Clock, len(headers))
	for partition, h := range headers {
		if h.Timeline == ctl.Timeline.Number {
			clocks[partition] = h.Clock
		}
	}
	return fatal.Mark(j.Plan.CheckHomes(clocks))
}

// Retain leases an epoch, if the store can.
func (s Store) Retain(ctx context.Context, epoch int64) (statestore.EpochLease, error) {
	if retainer, ok := s.Public.(statestore.EpochRetainer); ok {
		return retainer.Retain(ctx, epoch)
	}
	return io.NopCloser(nil), nil
}

// PrepareRestore leases a complete epoch, and loads every partition's snapshot
// as its owner will. Only then may the restore be requested. Close the lease
// when it is done; a built-in store's lasts until then regardless.
func (j *Job) PrepareRestore(ctx context.Context, cut barrier.Cut) (_ *control.Restore, _ statestore.EpochLease, err error) {
	epoch := cut.Epoch
	lease, err := j.Store.Retain(ctx, epoch)
	if err != nil {
		return nil, nil, err
	}
	for partition := int32(0); partition < j.Partitions() && err == nil; partition++ {
		err = j.checkEpoch(ctx, partition, cut)
	}
	restore := &control.Restore{Epoch: epoch, SkipLostInput: j.SkipLostInput}
	if own, ok := lease.(*segstore.Lease); ok && err == nil {
		restore.Lease, err = own.ID(), own.HoldForRestore(ctx)
	}
	if err != nil {
		return nil, nil, errors.Join(err, lease.Close())
	}
	return restore, lease, nil
}

// maxTrialBytes is the largest stored snapshot that a check loads when there is no budget.
const maxTrialBytes = 16 << 20

func (j *Job) checkEpoch(ctx context.Context, partition int32, cut barrier.Cut) error {
	from, err := j.startOf(ctx, partition, cut.Epoch)
	if err != nil {
		return err
	}
	// Nothing fences a user's store, so a member that had lost its place may have saved last.
	for topic, offset := range from.header.SourceOffsets() {
		if want := cut.Offsets[topic][partition]; offset != want {
			return fatal.Errorf("the snapshot of partition %d is at offset %d of topic %q, and the cut at %d: choose another epoch", partition, offset, topic, want)
		}
	}
	if from.uncached = true; j.Budget == nil && from.commit.Size() > maxTrialBytes {
		// It might not fit in memory, so it is decoded and dropped, and only its header is tried on the plan.
		if err := j.Store.checkStored(ctx, partition, from); err != nil {
			return err
		}
		from.state = statestore.Snapshot{}
	}
	l, err := j.load(ctx, partition, from, loadOptions{skipLost: j.SkipLostInput, restoring: true})
	l.flow.Close()
	return err
}

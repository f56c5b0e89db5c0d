package admin

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/job"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
)

// SnapshotAt opens the state that the input up to a time gives.
func (a Admin) SnapshotAt(ctx context.Context, at time.Time) (*snapshot.Snapshot, error) {
	l, err := a.connectToReplay(ctx)
	if err != nil {
		return nil, err
	}
	defer l.Close()
	base, cut, err := a.locate(ctx, l, at)
	if err != nil {
		return nil, err
	}
	state, err := a.replay(ctx, l, base, cut, at)
	if err != nil {
		return nil, err
	}
	source := func(_ context.Context, partition int32) (*backend.Stored, error) { return &state[partition], nil }
	return &snapshot.Snapshot{Plan: a.Plan, Epoch: base.Epoch, Topics: l.Job.Topics, Source: source, Close: func() error { return nil }}, nil
}

// RestoreToTime takes the whole group back to the state that the input up to a time gives, if no partition goes quiet.
func (a Admin) RestoreToTime(ctx context.Context, at time.Time) (done Restored, err error) {
	l, err := a.connectToReplay(ctx)
	if err != nil {
		return done, err
	}
	defer l.Close()
	if err := a.RequireOwnVersion(ctx, l); err != nil {
		return done, err
	}
	if done.Epoch, done.Offsets, err = a.locate(ctx, l, at); err != nil {
		return done, err
	}
	if err := done.noteBefore(ctx, l); err != nil {
		return done, err
	}
	for topic, offsets := range done.Offsets {
		for partition, offset := range offsets {
			if read := done.Before[topic][partition]; offset > read {
				return done, fmt.Errorf("the job has read topic %q, partition %d only up to offset %d, and %s is at %d, so the output between would never be sent: choose an earlier time",
					topic, partition, read, at.Format(time.RFC3339), offset)
			}
		}
	}
	// Input that has been read may still be in a repartition. Only an epoch shows that its output was sent.
	if latest := a.Latest(ctx, l.Log.State()); len(a.Plan.Repartitions) > 0 && (latest == nil || !covers(latest.Offsets, done.Offsets)) {
		return done, fmt.Errorf("no epoch has been taken since %s, so rows from before it may be in flight, and their output would never be sent: run `cut` first", at.Format(time.RFC3339))
	}
	// The epoch becomes the latest, so retention must not take it meanwhile.
	base, err := a.Store.Retain(ctx, done.Epoch.Epoch)
	if err != nil {
		return done, err
	}
	defer base.Close()
	state, err := a.replay(ctx, l, done.Epoch, done.Offsets, time.Time{})
	if err == nil {
		err = a.RequireOwnVersion(ctx, l) // one may have started during the replay
	}
	if err != nil {
		return done, err
	}
	how, err := a.mendSince(ctx, l, done.Epoch, !covers(done.Epoch.Offsets, done.Offsets))
	if err != nil {
		return done, err
	}
	if a.DryRun {
		err = a.preview(ctx, l, how, func(_ context.Context, partition int32) (*backend.Stored, error) { return &state[partition], nil }, &done)
		return done, err
	}
	restore, lease, err := stageWhole(ctx, l.Job, done.Epoch.Epoch, state)
	if err != nil {
		return done, fmt.Errorf("that time cannot be restored, and nothing has changed: %w", err)
	}
	defer lease.Close()
	restore.Mend = how
	err = a.rewind(ctx, l, restore, &done)
	return done, err
}

func (a Admin) connectToReplay(ctx context.Context) (*job.Link, error) {
	if err := a.RequireEpochs(); err != nil {
		return nil, err
	}
	if reason := a.Plan.WallClockReason(); reason != nil {
		return nil, fmt.Errorf("a replay would not give the state that the job had, since %w: choose an epoch in place of a time", reason)
	}
	l, err := a.ConnectPatiently(ctx, job.Visit)
	if err != nil {
		return nil, err
	}
	if len(l.Job.Topics) < len(a.Plan.Reads()) {
		l.Close()
		return nil, errors.New("this version of the job has a repartition that it has never run with: run it once, or choose an epoch in place of a time")
	}
	return l, nil
}

// locate returns the cut at a time, and the epoch to replay from.
func (a Admin) locate(ctx context.Context, l *job.Link, at time.Time) (base Epoch, cut barrier.Offsets, err error) {
	if l.Log.State().RestoreRequested() {
		return base, nil, errRequested
	}
	after := kafka.Position(max(0, at.UnixMilli()+1))
	listed, err := l.List(ctx, l.Job.Sources(), kafka.Stable, kafka.Start, after)
	if err != nil {
		return base, nil, err
	}
	ends, starts, cut := listed[kafka.Stable], listed[kafka.Start], listed[after]
	for topic, offsets := range cut {
		for partition, offset := range offsets {
			if offset < 0 {
				offsets[partition] = ends[topic][partition]
			}
		}
	}
	epochs, err := a.epochs(ctx, l.Log.State())
	if err != nil {
		return base, nil, err
	}
	epochs = slices.DeleteFunc(epochs, func(e Epoch) bool { return !e.Complete || e.Undone || firstPast(e.Offsets, cut) != nil })
	if len(epochs) == 0 {
		return base, nil, fmt.Errorf("no retained epoch is as early in the input as %s: choose a later time", at.Format(time.RFC3339))
	}
	// One that was taken later may hold no later input, and still be the work of a later, wrong version.
	base = epochs[0]
	for _, e := range epochs {
		if !e.TriggeredAt.After(at) || base.TriggeredAt.After(at) {
			base = e
		}
	}
	if base.TriggeredAt.After(at) {
		if err := checkNotPast(ctx, l, base, starts, cut, at); err != nil {
			return base, nil, err
		}
	}
	if gone := firstPast(starts, base.Offsets); gone != nil {
		return base, nil, fmt.Errorf("the input after epoch %d is needed to reach %s, and retention has deleted offsets %d to %d of topic %q, partition %d: choose an epoch in place of a time",
			base.Epoch, at.Format(time.RFC3339), base.Offsets[gone.Topic][gone.Partition], starts[gone.Topic][gone.Partition]-1, gone.Topic, gone.Partition)
	}
	return base, cut, nil
}

// checkNotPast refuses an epoch that was taken after a time, if the records that would show it to be past that time are gone.
func checkNotPast(ctx context.Context, l *job.Link, base Epoch, starts, cut barrier.Offsets, at time.Time) error {
	// A log may start with markers, which show nothing.
	firsts, err := l.Cluster.List(ctx, kafka.AllOf(l.Job.Sources()), kafka.Position(0))
	if err != nil {
		return err
	}
	for topic, offsets := range cut {
		for partition, offset := range offsets {
			start, first := starts[topic][partition], firsts[topic][partition]
			if start > 0 && (first < 0 || offset <= first) {
				return fmt.Errorf("every retained epoch is later than %s, and retention has deleted the input of that time from topic %q, partition %d: choose a later time",
					at.Format(time.RFC3339), topic, partition)
			}
			err := l.Job.Broker.CheckWhole(ctx, barrier.Partition{Topic: topic, Partition: partition}, start, base.Offsets[topic][partition])
			if errors.Is(err, protocol.ErrCompacted) {
				return fmt.Errorf("every retained epoch is later than %s, and may hold later input: %w: choose an epoch in place of a time", at.Format(time.RFC3339), err)
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

// covers reports that a cut is nowhere before another. It has read nothing of a partition that it lacks.
func covers(cut, other barrier.Offsets) bool {
	for topic, offsets := range other {
		for partition, offset := range offsets {
			if offset > cut[topic][partition] {
				return false
			}
		}
	}
	return true
}

// firstPast returns a partition in which one cut is beyond another, or nil.
func firstPast(cut, other barrier.Offsets) *barrier.Partition {
	for topic, offsets := range cut {
		for partition, offset := range offsets {
			if limit, known := other[topic][partition]; known && offset > limit {
				return &barrier.Partition{Topic: topic, Partition: partition}
			}
		}
	}
	return nil
}

func (a Admin) replay(ctx context.Context, l *job.Link, base Epoch, cut barrier.Offsets, quietAt time.Time) ([]backend.Stored, error) {
	lease, err := a.Store.Retain(ctx, base.Epoch)
	if err != nil {
		return nil, err
	}
	state, err := snapshot.Replay(ctx, l.Job, base.Epoch, cut, l.Cluster.ReadWhole, quietAt)
	if errors.Is(err, protocol.ErrCompacted) {
		err = fmt.Errorf("%w: choose an epoch in place of a time", err)
	}
	if err != nil {
		err = fmt.Errorf("replaying from epoch %d: %w", base.Epoch, err)
	}
	return state, errors.Join(err, lease.Close())
}

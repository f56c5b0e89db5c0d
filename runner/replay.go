package runner

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// SnapshotAt opens the state that the input up to a time gives: in each partition,
// all before the first record whose Kafka timestamp is later. It replays that input
// from the nearest earlier epoch that is not undone, in this process's memory, and writes nothing.
//
// It fails if the input is gone, or if the job's state depends on the wall clock.
func (r *GroupRunner) SnapshotAt(ctx context.Context, at time.Time) (*Snapshot, error) {
	l, err := r.connectToReplay(ctx)
	if err != nil {
		return nil, err
	}
	defer l.close()
	base, cut, err := r.locate(ctx, l, at)
	if err != nil {
		return nil, err
	}
	state, err := r.replay(ctx, l, base, cut)
	if err != nil {
		return nil, err
	}
	source := func(_ context.Context, partition int32) (commit.Source, error) { return state[partition].Source(), nil }
	return &Snapshot{(&snapshot.Snapshot{Plan: r.plan, Epoch: base.Epoch, Topics: l.job.Topics, Source: source, Close: func() error { return nil }}).Handle()}, nil
}

// RestoreToTime takes the whole group back to the state that [GroupRunner.SnapshotAt] gives.
// Output is sent again only for the input after that time, so choose one before any that a bad version read.
func (r *GroupRunner) RestoreToTime(ctx context.Context, at time.Time) (done Restored, err error) {
	l, err := r.connectToReplay(ctx)
	if err != nil {
		return done, err
	}
	defer l.close()
	if done.Epoch, done.Offsets, err = r.locate(ctx, l, at); err != nil {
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
	if latest := r.latestOf(ctx, l.log.State()); len(r.plan.Repartitions) > 0 && (latest == nil || !covers(latest.Offsets, done.Offsets)) {
		return done, fmt.Errorf("no epoch has been taken since %s, so rows from before it may be in flight, and their output would never be sent: run `cut` first", at.Format(time.RFC3339))
	}
	// The epoch becomes the latest, so retention must not take it meanwhile.
	base, err := r.store.Retain(ctx, done.Epoch.Epoch)
	if err != nil {
		return done, err
	}
	defer base.Close()
	state, err := r.replay(ctx, l, done.Epoch, done.Offsets)
	if err != nil {
		return done, err
	}
	restore, lease, err := l.job.Stage(ctx, done.Epoch.Epoch, state)
	if err != nil {
		return done, fmt.Errorf("that time cannot be restored, and nothing has changed: %w", err)
	}
	defer lease.Close()
	done.Timeline, err = r.requestRestore(ctx, l, restore, done.Epoch)
	return done, err
}

func (r *GroupRunner) connectToReplay(ctx context.Context) (*link, error) {
	if err := r.requireStore(); err != nil {
		return nil, err
	}
	if reason := r.plan.WallClockReason(); reason != nil {
		return nil, fmt.Errorf("a replay would not give the state that the job had, since %w: choose an epoch in place of a time", reason)
	}
	l, err := r.connect(ctx, visitJob)
	if err != nil {
		return nil, err
	}
	own := maps.Clone(l.job.Topics)
	maps.DeleteFunc(own, func(name string, _ protocol.Topic) bool { return !l.job.IsRepartition(name) })
	if len(own) < len(r.plan.Repartitions) {
		l.close()
		return nil, errors.New("this version of the job has a repartition that it has never run with: run it once, or choose an epoch in place of a time")
	}
	return l, nil
}

// locate returns the cut at a time, and the epoch to replay from.
func (r *GroupRunner) locate(ctx context.Context, l *link, at time.Time) (base Epoch, cut barrier.Offsets, err error) {
	if l.log.State().RestoreRequested() {
		return base, nil, errRequested
	}
	inputs := kafka.AllOf(l.job.Sources())
	var listed [3]barrier.Offsets
	for i, position := range []kafka.Position{kafka.Stable, kafka.Start, kafka.Position(max(0, at.UnixMilli()+1))} {
		if listed[i], err = l.cluster.List(ctx, inputs, position); err != nil {
			return base, nil, err
		}
	}
	ends, starts, cut := listed[0], listed[1], listed[2]
	for topic, offsets := range cut {
		for partition, offset := range offsets {
			if offset < 0 {
				offsets[partition] = ends[topic][partition]
			}
		}
	}
	epochs, err := r.epochs(ctx, l.log.State())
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
	// The records that would show such an epoch to be past the time are gone.
	for topic, offsets := range cut {
		for partition, offset := range offsets {
			if base.TriggeredAt.After(at) && offset > 0 && offset == starts[topic][partition] {
				return base, nil, fmt.Errorf("every retained epoch is later than %s, and retention has deleted the input of that time from topic %q, partition %d: choose a later time",
					at.Format(time.RFC3339), topic, partition)
			}
		}
	}
	if gone := firstPast(starts, base.Offsets); gone != nil {
		return base, nil, fmt.Errorf("the input after epoch %d is needed to reach %s, and retention has deleted offsets %d to %d of topic %q, partition %d: choose an epoch in place of a time",
			base.Epoch, at.Format(time.RFC3339), base.Offsets[gone.Topic][gone.Partition], starts[gone.Topic][gone.Partition]-1, gone.Topic, gone.Partition)
	}
	return base, cut, nil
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

func (r *GroupRunner) replay(ctx context.Context, l *link, base Epoch, cut barrier.Offsets) ([]commit.Whole, error) {
	lease, err := r.store.Retain(ctx, base.Epoch)
	if err != nil {
		return nil, err
	}
	state, err := snapshot.Replay(ctx, l.job, base.Epoch, cut, l.cluster.ReadBetween)
	if err != nil {
		err = fmt.Errorf("replaying from epoch %d: %w", base.Epoch, err)
	}
	return state, errors.Join(err, lease.Close())
}

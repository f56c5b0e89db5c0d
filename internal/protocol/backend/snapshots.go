package backend

import (
	"context"
	"fmt"
	"maps"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// snapshots is a user's store: whole snapshots, with output at least once.
type snapshots struct{ store statestore.ColumnarStateStore }

func (snapshots) Traits() Traits { return Traits{Kind: snapshotsKind, KeepsEpochs: true} }

func (s snapshots) String() string { return fmt.Sprintf("%T", s.store) }

// Last returns LiveEpoch, whose own offsets decide: the group's may
// be further on, and the input between the two is then read again.
func (s snapshots) Last(ctx context.Context, blank protocol.Header, offsets map[string]protocol.Offset) (*Stored, error) {
	if err := refuseForeign(blank.Partition, offsets); err != nil {
		return nil, err
	}
	found, err := s.Snapshot(ctx, blank.Partition, statestore.LiveEpoch)
	if err == nil && found == nil && len(offsets) > 0 {
		err = fatal.Errorf("the group has committed offsets for partition %d, but the store has no state for it: give the job the store that it had, or %s", blank.Partition, protocol.OnlyReset)
	}
	return found, err
}

func (s snapshots) Snapshot(ctx context.Context, partition int32, epoch int64) (*Stored, error) {
	state, err := s.store.Load(ctx, partition, epoch)
	if err != nil || len(state) == 0 {
		return nil, err
	}
	found := &Stored{State: state, partition: partition}
	return found.asSnapshot(state[segstore.HeaderKey], epoch)
}

func (s snapshots) Retain(ctx context.Context, epoch int64) (statestore.EpochLease, error) {
	return retain(ctx, s.store, epoch)
}

func (s snapshots) Retained(ctx context.Context, ctl *control.State) (epochs []int64, _ error) {
	if lister, ok := s.store.(statestore.EpochLister); ok {
		return lister.RetainedEpochs(ctx, 0)
	}
	for _, verdict := range ctl.Verdicts {
		epochs = append(epochs, verdict.Epoch)
	}
	return epochs, nil
}

// Wipe cannot delete. The old epochs carry the old job's id, and are refused.
func (s snapshots) Wipe(ctx context.Context, partitions int32) error {
	for partition := range partitions {
		if err := s.store.Save(ctx, partition, statestore.LiveEpoch, statestore.Snapshot{}); err != nil {
			return err
		}
	}
	return nil
}

// It holds snapshots and nothing else.

func (snapshots) Engine() *segstore.Store                                 { return nil }
func (snapshots) HasSnapshot(context.Context, int32, int64) (bool, error) { return true, nil }
func (snapshots) HighestSeq(context.Context, int32) (uint64, error)       { return 0, nil }
func (snapshots) Reclaim(context.Context) error                           { return nil }
func (snapshots) Pins(context.Context) ([]segstore.Pin, error)            { return nil, nil }
func (snapshots) MarkComplete(context.Context, control.Verdict) error     { return nil }
func (snapshots) FinishRestores(context.Context, *control.State) error    { return nil }
func (snapshots) SetIdentity(context.Context, segstore.Identity) error    { return nil }
func (snapshots) HasWork(context.Context) (bool, error)                   { return false, nil }

func (snapshots) Identity(context.Context) (segstore.Identity, bool, error) {
	return segstore.Identity{}, false, nil
}

func (snapshots) Verdict(context.Context, int64) (control.Verdict, error) {
	return control.Verdict{}, statestore.ErrNotRetained
}

// none is the store that keeps nothing. Its job has only its offsets.
type none struct{ snapshots }

func (none) Traits() Traits { return Traits{Kind: noneKind} }

func (none) Last(_ context.Context, blank protocol.Header, offsets map[string]protocol.Offset) (*Stored, error) {
	if len(offsets) == 0 {
		return nil, nil
	}
	for topic, offset := range offsets {
		blank.Offsets[topic] = offset.At
	}
	return &Stored{Header: blank}, nil
}

func (n none) NewWriter(int32, *Stored, *spill.Budget, func() time.Time) Writer {
	return &snapshotWriter{traits: n.Traits()}
}

// snapshotWriter saves whole snapshots, each after the commit that it describes.
type snapshotWriter struct {
	store     statestore.ColumnarStateStore
	traits    Traits
	partition int32
	// newest is the last confirmed commit, if that was a whole snapshot.
	newest statestore.Snapshot
	isLive bool
	// isNew is set until a new partition's first commit is confirmed.
	isNew bool
}

func (s snapshots) NewWriter(partition int32, last *Stored, _ *spill.Budget, _ func() time.Time) Writer {
	w := &snapshotWriter{store: s.store, traits: s.Traits(), partition: partition, isNew: last == nil}
	if last != nil && last.Header.IsEpoch {
		w.newest, w.isLive = last.State, true // the epoch may still be owed
	}
	return w
}

func (w *snapshotWriter) IsWhole(asked, toBeSaved bool) bool {
	return w.traits.KeepsEpochs && (asked || toBeSaved)
}

func (w *snapshotWriter) Write(ctx context.Context, c *Commit) (string, error) {
	if !c.Whole {
		return w.traits.Kind, nil
	}
	header, err := c.Header.Encode()
	if err != nil {
		return "", fatal.Mark(err)
	}
	c.State[segstore.HeaderKey] = header
	if w.isNew {
		// It holds no input, and without it the offsets would have no snapshot after a crash.
		err = w.store.Save(ctx, w.partition, statestore.LiveEpoch, maps.Clone(c.State))
	}
	return w.traits.Kind, err
}

func (w *snapshotWriter) Confirm(c *Commit) bool {
	w.newest, w.isLive, w.isNew = nil, false, false
	if c.Whole {
		w.newest = c.State
	}
	return c.Whole
}

func (w *snapshotWriter) Save(ctx context.Context, epoch int64) error {
	if w.newest == nil || w.isLive && epoch == statestore.LiveEpoch {
		return nil
	}
	err := w.store.Save(ctx, w.partition, epoch, maps.Clone(w.newest))
	w.isLive = w.isLive || err == nil && epoch == statestore.LiveEpoch
	return err
}

func (*snapshotWriter) IsLost(context.Context) (bool, error) { return false, nil }
func (*snapshotWriter) OutgrewBase() bool                    { return false }
func (*snapshotWriter) IsLong() bool                         { return false }
func (*snapshotWriter) Tidy(context.Context, bool) error     { return nil }

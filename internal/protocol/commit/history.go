package commit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/varve-stream/varve/internal/protocol/control"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/statestore"
)

// A built-in store keeps a copy of what the control state says of epochs and restores, so that reading one needs no broker.

// ErrNoLatest is the answer to "latest" before a job's first epoch.
var ErrNoLatest error = noLatest{}

type noLatest struct{}

func (noLatest) Error() string { return "the job has no complete epoch yet: take one with `cut`" }
func (noLatest) Unwrap() error { return statestore.ErrNotRetained }

// MarkComplete records a complete epoch in the store. Anyone who has read the verdict may.
func (s Store) MarkComplete(ctx context.Context, verdict control.Verdict) error {
	if s.Engine == nil {
		return nil
	}
	note, err := json.Marshal(verdict)
	if err == nil {
		err = s.Engine.MarkComplete(ctx, verdict.Epoch, verdict.CompletedAt, note)
	}
	if err != nil {
		return fmt.Errorf("marking epoch %d complete: %w", verdict.Epoch, err)
	}
	return nil
}

// FinishRestores records the timeline of a settled control state in the store, and ends its restores' leases.
func (s Store) FinishRestores(ctx context.Context, settled *control.State) error {
	if s.Engine == nil || settled.Timeline.Number == 0 {
		return nil
	}
	if err := s.Engine.MarkTimeline(ctx, segstore.Timeline{Number: settled.Timeline.Number, Epoch: settled.Timeline.Epoch, Left: settled.Ancestry().Left}); err != nil {
		return fmt.Errorf("marking a restore finished: %w", err)
	}
	leases, err := s.Engine.Leases(ctx)
	for _, lease := range leases {
		if err == nil && slices.Contains(settled.Leases, lease.ID) {
			err = s.Engine.BreakLease(ctx, lease.ID)
		}
	}
	if err != nil {
		return fmt.Errorf("ending a restore's lease: %w", err)
	}
	return nil
}

// Verdict returns what MarkComplete recorded.
func (s Store) Verdict(ctx context.Context, epoch int64) (verdict control.Verdict, err error) {
	note, err := s.Engine.EpochNote(ctx, epoch)
	if err != nil {
		return verdict, err
	}
	if err := json.Unmarshal(note, &verdict); err != nil {
		return verdict, fmt.Errorf("reading the store's note on epoch %d: %w", epoch, err)
	}
	return verdict, nil
}

// FindEpoch returns the epoch that a number, a pin's name or "latest" stands for. Only a number does without a built-in store.
func (s Store) FindEpoch(ctx context.Context, text string) (int64, error) {
	switch number, err := strconv.ParseInt(text, 10, 64); {
	case err == nil && number >= 0:
		return number, nil
	case s.Engine == nil:
		return 0, ErrNoPins
	case text == segstore.Latest:
		return s.latest(ctx)
	}
	return s.Engine.PinnedEpoch(ctx, text)
}

// ErrNoPins says that a store cannot name epochs.
var ErrNoPins = fmt.Errorf("named epochs are %w without a directory or S3 as the job's store", statestore.ErrNotRetained)

// ErrRestoring says that "latest" is about to change.
var ErrRestoring = errors.New("a restore is under way, so the latest epoch is not known")

// settledTimeline fails while the store's mark may be behind the control state. A restore's lease ends after its mark is written.
func (s Store) settledTimeline(ctx context.Context) (segstore.Timeline, error) {
	leases, err := s.Engine.Leases(ctx)
	if err != nil {
		return segstore.Timeline{}, err
	}
	if at := slices.IndexFunc(leases, func(lease segstore.LeaseInfo) bool { return lease.ForRestore }); at >= 0 {
		return segstore.Timeline{}, fmt.Errorf("%w: let a member or `cut` finish it, or give an epoch's number. If this remains after a `cut`, run `leases --break %s`", ErrRestoring, leases[at].ID)
	}
	return s.Engine.NewestTimeline(ctx)
}

// latest agrees with the control state's: the epochs that a restore has undone do not count.
func (s Store) latest(ctx context.Context) (int64, error) {
	timeline, err := s.settledTimeline(ctx)
	if err != nil {
		return 0, err
	}
	complete, err := s.Engine.CompleteEpochs(ctx)
	if err != nil || len(complete) == 0 {
		return 0, cmp.Or(err, ErrNoLatest)
	}
	newest := complete[len(complete)-1]
	if timeline.Number == 0 {
		return newest, nil
	}
	switch verdict, err := s.Verdict(ctx, newest); {
	case err != nil || verdict.Timeline >= timeline.Number:
		return newest, err
	case timeline.Epoch == control.NoEpoch:
		return 0, ErrNoLatest
	}
	return timeline.Epoch, nil
}

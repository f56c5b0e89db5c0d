package segstore

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/frame"
)

var retentionFormat = frame.Format{Name: "retention setting", Magic: [4]byte{'V', 'K', 'E', 'P'}, Version: 1}

// retention keeps the newest Epochs, and all that are younger than AgeMs.
type retention struct {
	Epochs int   `json:"epochs"`
	AgeMs  int64 `json:"age_ms"`
}

// ownRetention is zero if the options have no setting.
func (s *Store) ownRetention() retention {
	if s.opts.KeepEpochs <= 0 && s.opts.KeepAge <= 0 {
		return retention{}
	}
	return retention{max(1, s.opts.KeepEpochs), s.opts.KeepAge.Milliseconds()}
}

// jobRetention notes this process's setting in the store. A process without one deletes nothing that the last one noted would keep,
// or a single run that lacked its flags would cost the job its history.
func (s *Store) jobRetention(ctx context.Context) (retention, error) {
	var noted retention
	_, err := s.getRecord(ctx, retentionFormat, retentionPath, &noted)
	own := s.ownRetention()
	switch {
	case own == retention{}:
		return retention{max(noted.Epochs, defaultKeepEpochs), noted.AgeMs}, err
	case own != noted && (err == nil || unreadable(err)):
		err = s.putRecord(ctx, retentionFormat, retentionPath, own)
	}
	return own, err
}

// Reclaim deletes the snapshots of the epochs that retention no longer covers
// and no lease or pin holds. Each partition's owner then collects their segments.
func (s *Store) Reclaim(ctx context.Context) error {
	_, owned, err := s.Identity(ctx)
	if err != nil {
		return err
	}
	if !owned {
		return s.reclaimSaved(ctx, partitionsDir)
	}
	complete, err := s.CompleteEpochs(ctx)
	if err != nil {
		return err
	}
	l, err := s.scan(ctx, partitionsDir)
	if err != nil {
		return err
	}
	partial, err := s.partialEpochs(ctx, l.epochs(), complete)
	if err != nil {
		return err
	}
	pins, err := s.pinFiles(ctx)
	if err != nil {
		return err
	}
	keep, err := s.jobRetention(ctx)
	if err != nil {
		return err
	}
	expired, ageErr := s.beyondRetention(keep, unpinned(complete, pins), func(epoch int64) (int64, error) {
		record, _, err := s.getComplete(ctx, epoch)
		return record.AtMs, err
	})
	var doomed []target
	for _, epoch := range slices.Concat(partial, expired) {
		doomed = append(doomed, target{epoch: epoch, partition: allPartitions})
	}
	return errors.Join(ageErr, s.retireAll(ctx, doomed, l, func(target) bool { return true }))
}

// FirstStaged and the numbers above it are not epochs, but snapshots made for one restore. Only a lease keeps them.
const FirstStaged int64 = 1 << 62

// partialEpochs returns the saved epochs that a later one has completed without, and the staged ones.
func (s *Store) partialEpochs(ctx context.Context, saved, complete []int64) (partial []int64, err error) {
	for _, epoch := range saved {
		if index, listed := slices.BinarySearch(complete, epoch); listed || index == len(complete) && epoch < FirstStaged {
			continue
		}
		// A listing is no snapshot: of two marks written during it, it may show only the later.
		_, marked, err := s.get(ctx, CompletePath(epoch))
		if err != nil {
			return nil, err
		}
		if !marked {
			partial = append(partial, epoch)
		}
	}
	return partial, nil
}

// reclaimSaved applies retention where no runner says which epochs are complete.
// Each partition under prefix counts its own, so one that lags loses nothing.
func (s *Store) reclaimSaved(ctx context.Context, prefix string) error {
	l, err := s.scan(ctx, prefix)
	if err != nil {
		return err
	}
	pins, err := s.pinFiles(ctx)
	if err != nil {
		return err
	}
	partitions, keep := l.byPartition(), cmp.Or(s.ownRetention(), retention{Epochs: defaultKeepEpochs})
	var doomed []target
	var failures []error
	for _, partition := range slices.Sorted(maps.Keys(partitions)) {
		own := partitions[partition]
		expired, err := s.beyondRetention(keep, unpinned(own.epochs(), pins), func(epoch int64) (int64, error) {
			pointer, _ := own.winner(epoch)
			doc, _, err := s.getManifest(ctx, pointerFormat, pointer.path())
			return doc.savedAtMs, err
		})
		failures = append(failures, err)
		for _, epoch := range expired {
			doomed = append(doomed, target{epoch: epoch, partition: partition})
		}
	}
	listed := func(t target) bool { return len(partitions[t.partition].pointers) > 0 }
	return errors.Join(append(failures, s.retireAll(ctx, doomed, l, listed))...)
}

// beyondRetention returns the oldest of the ascending epochs, up to the first
// that retention covers. An epoch whose age cannot be read goes only when a
// later one is known to be too old.
func (s *Store) beyondRetention(keep retention, epochs []int64, timeMs func(epoch int64) (int64, error)) ([]int64, error) {
	surplus := epochs[:max(0, len(epochs)-keep.Epochs)]
	if keep.AgeMs <= 0 {
		return surplus, nil
	}
	cutoff := s.opts.Now().Add(-time.Duration(keep.AgeMs) * time.Millisecond)
	old := 0
	for i, epoch := range surplus {
		atMs, err := timeMs(epoch)
		if unreadable(err) {
			continue
		}
		if err != nil || time.UnixMilli(atMs).After(cutoff) {
			return surplus[:old], err
		}
		old = i + 1
	}
	return surplus[:old], nil
}

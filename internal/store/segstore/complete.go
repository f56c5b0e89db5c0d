package segstore

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/frame"
)

// ErrNotRetained marks an epoch that the store does not hold, or is deleting.
var ErrNotRetained = errors.New("not retained")

type completeRecord struct {
	AtMs int64  `json:"at_ms"`
	Note []byte `json:"note"`
}

// CompletePath names an epoch's complete mark.
func CompletePath(epoch int64) string { return completeDir + formatNumber(epoch) }

func (s *Store) getComplete(ctx context.Context, epoch int64) (record completeRecord, found bool, err error) {
	found, err = s.getRecord(ctx, completeFormat, CompletePath(epoch), &record)
	return record, found, err
}

// MarkComplete records that every partition has saved the epoch. An existing
// mark stays as it is, unless it is damaged. Mark epochs in ascending order:
// Reclaim takes an unmarked epoch below a complete one for partial.
func (s *Store) MarkComplete(ctx context.Context, epoch int64, at time.Time, note []byte) error {
	if err := checkBarrierEpoch(epoch); err != nil {
		return err
	}
	record, found, err := s.getComplete(ctx, epoch)
	if err != nil && !errors.Is(err, frame.ErrCorrupt) {
		return err
	}
	if !found {
		record = completeRecord{AtMs: at.UnixMilli(), Note: note}
	}
	// An existing mark is written again, since its first write may have failed to sync.
	return s.putRecord(ctx, completeFormat, CompletePath(epoch), record)
}

// CompleteEpochs returns the epochs that are marked complete, ascending.
func (s *Store) CompleteEpochs(ctx context.Context) ([]int64, error) {
	epochs, err := listParsed(ctx, s, completeDir, parseNumber)
	slices.Sort(epochs)
	return epochs, err
}

// EpochNote returns the note given to MarkComplete, or an error that wraps ErrNotRetained.
func (s *Store) EpochNote(ctx context.Context, epoch int64) ([]byte, error) {
	record, found, err := s.getComplete(ctx, epoch)
	if err == nil && !found {
		err = s.notRetained(epoch, "it never completed, or retention has removed it")
	}
	return record.Note, err
}

func (s *Store) notRetained(epoch int64, reason string) error {
	return fmt.Errorf("epoch %d is %w in store %s: %s; choose one of the retained epochs", epoch, ErrNotRetained, s, reason)
}

package segstore

import (
	"context"
	"slices"

	"github.com/varve-stream/varve/internal/base/frame"
)

var timelineFormat = frame.Format{Name: "timeline mark", Magic: [4]byte{'V', 'T', 'M', 'L'}, Version: 1}

// Timeline is a finished restore.
type Timeline struct {
	Number int64 `json:"-"`
	// Epoch is the one that it was restored from. It is negative after a fork or an import.
	Epoch int64 `json:"epoch"`
	// Left holds, for each timeline that it descends from, the epoch at which it left that one.
	Left map[int64]int64 `json:"left"`
}

func timelinePath(number int64) string { return timelinesDir + formatNumber(number) }

func (s *Store) timelines(ctx context.Context) ([]int64, error) {
	return listParsed(ctx, s, timelinesDir, parseNumber)
}

// MarkTimeline records a finished restore. The highest number wins, so a late write changes nothing.
func (s *Store) MarkTimeline(ctx context.Context, t Timeline) error {
	return s.putRecord(ctx, timelineFormat, timelinePath(t.Number), t)
}

// NewestTimeline returns zero for a job that has never been restored.
func (s *Store) NewestTimeline(ctx context.Context) (t Timeline, err error) {
	numbers, err := s.timelines(ctx)
	if err != nil || len(numbers) == 0 {
		return t, err
	}
	t.Number = slices.Max(numbers)
	found, err := s.getRecord(ctx, timelineFormat, timelinePath(t.Number), &t)
	if !found {
		return Timeline{}, err
	}
	return t, nil
}

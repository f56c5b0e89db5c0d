package record

import (
	"cmp"
	"fmt"
	"math"
	"time"
)

// Limits are what a topic's settings refuse. The zero value refuses nothing.
type Limits struct {
	MaxBytes int
	NeedsKey bool
	// Before and After are how far a record's timestamp may be from the broker's clock.
	Before, After time.Duration
	// TombstoneLife is how long a compacted topic keeps a tombstone.
	TombstoneLife time.Duration
	// Assumed says that the settings could not be read.
	Assumed bool
}

// MayCompact is also true of a topic whose settings could not be read.
func (l Limits) MayCompact() bool { return l.NeedsKey || l.Assumed }

// Bytes returns the most that a record may take.
func (l Limits) Bytes() int { return cmp.Or(l.MaxBytes, math.MaxInt32) }

// CheckTimestamp refuses one that the topic would now, or will after a wait.
func (l Limits) CheckTimestamp(timestampMs int64, now time.Time, wait time.Duration) error {
	switch at := time.UnixMilli(timestampMs).UTC(); {
	case l.After > 0 && at.Sub(now) > l.After:
		return fmt.Errorf("its timestamp %s is more than message.timestamp.after.max.ms, %v, ahead of the clock", at.Format(time.RFC3339), l.After)
	case l.Before > 0 && now.Add(wait).Sub(at) > l.Before:
		return fmt.Errorf("its timestamp %s is more than message.timestamp.before.max.ms, %v, behind the clock", at.Format(time.RFC3339), l.Before)
	}
	return nil
}

package eventtime

import (
	"cmp"
	"fmt"
	"math"
	"sync"
	"time"
)

// Settings says where a source's rows get their time, and how long to wait for them.
type Settings struct {
	// Column is empty for the record's timestamp.
	Column string
	// Each is zero unless the job has stated it.
	Lateness, IdleAfter, MaxAhead time.Duration
}

const (
	// ZeroLateness states a Lateness of zero.
	ZeroLateness time.Duration = math.MinInt64
	// NeverIdle states that a silent partition holds time back for ever.
	NeverIdle time.Duration = math.MaxInt64

	// DefaultLateness is also the least silence that makes a partition quiet, and the least step that is a leap.
	DefaultLateness = 10 * time.Second
	defaultMaxAhead = time.Hour

	// LongestSpan bounds a window, and the reach of a join.
	LongestSpan = 3660 * 24 * time.Hour
)

// AllowsLate reports that the job has said that rows may be left out for being late.
func (e Settings) AllowsLate() bool { return e.Lateness != 0 }

// LatenessInForce is the stated one, or the default.
func (e Settings) LatenessInForce() int64 { return int64(max(0, cmp.Or(e.Lateness, DefaultLateness))) }

func (e Settings) patience() int64 { return max(e.LatenessInForce(), int64(DefaultLateness)) }

// RunsOn reports that an idle partition's time runs on with the wall clock.
func (e Settings) RunsOn() bool { return e.IdleAfter > 0 && e.IdleAfter != NeverIdle }

// SpellLateness rounds a lateness up to a figure that a person would write in a pipeline file.
func SpellLateness(d time.Duration) string {
	const day = 24 * time.Hour
	unit, name := time.Second, "s"
	switch {
	case d > 3*day:
		unit, name = day, "d"
	case d > 3*time.Hour:
		unit, name = time.Hour, "h"
	case d > 3*time.Minute:
		unit, name = time.Minute, "m"
	}
	return fmt.Sprint(int64(d/unit+min(1, d%unit)), name)
}

// Disorder is the furthest that a row of a trial has been behind the newest in its partition.
type Disorder struct {
	mu   sync.Mutex
	most int64
}

// note takes nil.
func (d *Disorder) note(behind int64) {
	if d == nil {
		return
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.most = max(d.most, behind)
}

// Most returns what has been noted.
func (d *Disorder) Most() time.Duration {
	d.mu.Lock()
	defer d.mu.Unlock()
	return time.Duration(d.most)
}

// Farthest keeps times a decade clear of the ends of int64, so that window arithmetic cannot wrap.
const Farthest = Forever - int64(LongestSpan)

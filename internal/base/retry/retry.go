// Package retry is how everything waits between attempts.
package retry

import (
	"cmp"
	"context"
	"math/rand/v2"
	"time"
)

// Backoff gives waits that double from First to Most. The zero value goes from 100 ms to 5 s.
type Backoff struct {
	First, Most time.Duration

	last time.Duration
}

// Next returns the next wait, shortened by up to a quarter so that callers fall out of step.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, cmp.Or(b.First, 100*time.Millisecond)), cmp.Or(b.Most, 5*time.Second))
	return (b.last - rand.N(1+b.last/4)).Round(time.Millisecond)
}

// Reset follows a success.
func (b *Backoff) Reset() { b.last = 0 }

// Sleep waits for a time, or until the context ends.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

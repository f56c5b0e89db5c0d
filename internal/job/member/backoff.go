package member

import (
	"math/rand/v2"
	"time"
)

// Backoff gives waits that double from 100 ms to 5 s. The zero value is ready.
type Backoff struct{ last time.Duration }

// Next returns the next wait, shortened at random so that members fall out of step.
func (b *Backoff) Next() time.Duration {
	b.last = min(max(2*b.last, 100*time.Millisecond), 5*time.Second)
	return (b.last - rand.N(b.last/4)).Round(time.Millisecond)
}

// Reset follows a success.
func (b *Backoff) Reset() { b.last = 0 }

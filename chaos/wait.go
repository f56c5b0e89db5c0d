package main

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"time"
)

// patience is how long anything may take before the job counts as stuck.
const patience = 2 * time.Minute

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// within reports whether done came true in time.
func within(ctx context.Context, limit time.Duration, done func() bool) bool {
	for deadline := time.Now().Add(limit); !done(); {
		if time.Now().After(deadline) || sleep(ctx, 20*time.Millisecond) != nil {
			return false
		}
	}
	return true
}

func await(ctx context.Context, what string, done func() bool) error {
	if within(ctx, patience, done) {
		return nil
	}
	return cmp.Or(context.Cause(ctx), fmt.Errorf("waited %v for %s", patience, what))
}

// retry is await for something that says why it is not done, and is too dear to ask as often.
func retry(ctx context.Context, what string, try func(context.Context) error) error {
	limited, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		err := try(limited)
		if err == nil {
			return nil
		}
		if sleep(limited, 500*time.Millisecond) != nil {
			return cmp.Or(context.Cause(ctx), fmt.Errorf("waited %v for %s: %w", patience, what, err))
		}
	}
}

func upTo(random *rand.Rand, limit time.Duration) time.Duration {
	return time.Duration(random.Int64N(int64(limit)))
}

func oneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

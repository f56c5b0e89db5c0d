package srclient

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/encoding/codec"
)

const (
	// patience is how long a registry's follower gets to learn what its leader has given out.
	patience = 5 * time.Second
	// A miss is the answer for missMemory. After that the registry is asked again, but not waited for until waitEvery has passed.
	missMemory = 2 * time.Second
	// Waits that end in a miss are rationed: waitBurst in a row, and then one in each waitEvery.
	waitBurst = 3
	waitEvery = time.Minute
)

type miss struct {
	err error
	at  time.Time
}

// misses is what the registry has lately said that it lacks.
type misses struct {
	mu    sync.Mutex
	byKey map[string]miss
	// paidAt is when the ration of waits is whole again.
	paidAt time.Time
}

// consult returns a miss that still stands, or else says whether a new one is worth waiting out.
func (m *misses) consult(key string) (mayWait bool, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	last := m.byKey[key]
	if time.Since(last.at) < missMemory {
		return false, last.err
	}
	return time.Since(last.at) >= waitEvery && time.Until(m.paidAt) <= (waitBurst-1)*waitEvery, nil
}

func (m *misses) add(key string, err error, waited bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.byKey == nil || len(m.byKey) == maxCached {
		m.byKey = map[string]miss{}
	}
	now := time.Now()
	m.byKey[key] = miss{err, now}
	if waited {
		m.paidAt = now.Add(max(m.paidAt.Sub(now), 0) + waitEvery)
	}
}

// await is ask for what a record names, and so should exist. Partitions that need the same thing share one wait.
func (r *Registry) await(ctx context.Context, key string, request request) (codec.Entry, error) {
	if entry, cached := r.cached(key); cached {
		return entry, nil
	}
	select {
	case result := <-r.flights.DoChan(key, func() (any, error) { return r.insist(ctx, key, request) }):
		return result.Val.(codec.Entry), result.Err
	case <-ctx.Done():
		return codec.Entry{}, codec.Unavailable{Cause: context.Cause(ctx)}
	}
}

func (r *Registry) insist(ctx context.Context, key string, request request) (codec.Entry, error) {
	mayWait, err := r.misses.consult(key)
	if err != nil {
		return codec.Entry{}, err
	}
	start, backoff := time.Now(), retry.Backoff{Most: time.Second}
	for {
		entry, err := r.ask(ctx, key, request)
		if !errors.Is(err, errMissing) {
			return entry, err
		}
		if !mayWait || time.Since(start) >= patience {
			r.misses.add(key, err, mayWait)
			return entry, err
		}
		// One caller's end must not make a record bad for the others.
		if err := retry.Sleep(ctx, backoff.Next()); err != nil {
			return entry, codec.Unavailable{Cause: err}
		}
	}
}

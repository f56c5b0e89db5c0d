package segstore

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestPinnedEpochsAreKeptAndNotCounted(t *testing.T) {
	f := newFixture(t, Options{KeepEpochs: 2})
	f.complete(1, 2, 3, 4, 5)
	f.ok(f.Pin(f.ctx, "old", 1))
	f.ok(f.Pin(f.ctx, "v1.2", 5))
	f.ok(f.put(f.ctx, f.paths(pinsDir)[0], []byte("damaged")))
	f.ok(f.peer().Reclaim(f.ctx))
	require.Equal(t, []int64{1, 3, 4, 5}, f.retained(1))
	for text, want := range map[string]int64{"old": 1, "v1.2": 5} {
		epoch, err := f.PinnedEpoch(f.ctx, text)
		f.ok(err)
		require.Equal(t, want, epoch)
	}
	f.ok(f.Unpin(f.ctx, "old"))
	require.ErrorIs(t, f.Unpin(f.ctx, "old"), ErrNotRetained)
	f.ok(f.Reclaim(f.ctx))
	require.Equal(t, []int64{3, 4, 5}, f.retained(1))
	f.ok(f.Wipe(f.ctx))
	require.Empty(t, f.paths(pinsDir))
}

func TestPinsHoldWithoutARunner(t *testing.T) {
	f := newFixture(t, Options{KeepEpochs: 1})
	f.save(0, 1)
	f.ok(f.Pin(f.ctx, "first", 1))
	f.save(0, 2, 3)
	require.Equal(t, []int64{1, 3}, f.retained(0))
}

func TestPinRefusals(t *testing.T) {
	f := newFixture(t, Options{})
	f.complete(1, 2)
	f.save(0, 3)
	f.ok(f.Pin(f.ctx, "taken", 1))
	for _, name := range []string{"", "7", "-1", "latest", "a/b", "2026-01-31T09:00:00Z", strings.Repeat("a", 65)} {
		require.ErrorContains(t, f.Pin(f.ctx, name, 1), "cannot name an epoch")
	}
	require.ErrorContains(t, f.Pin(f.ctx, "taken", 2), "in use, for epoch 1")
	require.ErrorContains(t, f.Pin(f.ctx, "partial", 3), "partial")
	require.ErrorIs(t, f.Pin(f.ctx, "missing", 4), ErrNotRetained)
	f.once("put", pinsDir, func() { f.ok(f.peer().Pin(f.ctx, "contested", 1)) })
	require.ErrorContains(t, f.Pin(f.ctx, "contested", 2), "in use, for epoch 1")
	require.Len(t, f.paths(pinsDir), 2)
	require.Empty(t, f.paths(leasesDir))
}

// Either side runs whole before each request of the other, and the reclaimer may die there.
func TestPinRacesAReclaimer(t *testing.T) {
	for _, order := range []string{"pin within", "pin, then the reclaimer dies", "reclaim within", "pin, then it dies a step later"} {
		outcomes := map[bool]bool{}
		for step := range 30 {
			f := newFixture(t, Options{KeepEpochs: 1})
			f.complete(1, 2)
			other, refusal, requests := f.peer(), errOutage, 0
			pin := func(by fixture) { refusal = by.Pin(f.ctx, "kept", 1) }
			f.mem.hook(func(string, string) error {
				switch requests++; {
				case requests == step+1 && order == "reclaim within":
					f.ok(other.Reclaim(f.ctx))
				case requests == step+1:
					pin(other)
				case requests > step+1 && order == "pin, then the reclaimer dies", requests > step+2 && order == "pin, then it dies a step later":
					return errOutage
				}
				return nil
			})
			if order == "reclaim within" {
				pin(f)
			} else {
				_ = f.Reclaim(f.ctx) // it may die
			}
			f.ok(other.Reclaim(f.ctx))
			if outcomes[refusal == nil] = true; refusal == nil {
				other.retain(1)
				require.Equal(t, []int64{1, 2}, other.retained(1), "%s at %d", order, step)
			} else {
				require.Empty(t, f.paths(pinsDir))
				require.Equal(t, []int64{2}, other.retained(1), "%s at %d", order, step)
			}
		}
		require.Len(t, outcomes, 2, order)
	}
}

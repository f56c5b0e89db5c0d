package segstore

import (
	"math/rand/v2"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestRetentionByCountAndAge(t *testing.T) {
	for _, c := range []struct {
		epochs int
		age    time.Duration
		want   []int64
	}{
		{0, 0, []int64{1, 2, 3, 4}},
		{2, 0, []int64{3, 4}},
		{0, 210 * time.Minute, []int64{2, 3, 4}},
		{0, time.Minute, []int64{4}},
		{2, time.Minute, []int64{3, 4}},
		{2, 210 * time.Minute, []int64{2, 3, 4}},
	} {
		for _, withRunner := range []bool{true, false} {
			now := time.Unix(0, 0)
			f := newFixture(t, Options{KeepEpochs: c.epochs, KeepAge: c.age, Now: func() time.Time { return now }})
			for epoch := int64(1); epoch <= 4; epoch++ {
				if f.save(0, epoch); withRunner {
					f.complete(epoch)
				}
				now = now.Add(time.Hour)
			}
			f.ok(f.Reclaim(f.ctx))
			require.Equal(t, c.want, f.retained(0), "%+v, runner %t", c, withRunner)
		}
	}
}

func TestAProcessWithoutASettingKeepsWhatTheLastOneDid(t *testing.T) {
	for _, c := range []struct {
		stated Options
		want   int
	}{{Options{KeepEpochs: 105}, 105}, {Options{KeepAge: time.Hour}, 110}, {Options{KeepEpochs: 1}, 100}} {
		f := newFixture(t, c.stated)
		f.complete(1)
		f.ok(f.Reclaim(f.ctx))
		f.opts = Options{}
		f = f.peer()
		for epoch := range int64(109) {
			f.complete(2 + epoch)
		}
		f.ok(f.Reclaim(f.ctx))
		require.Len(t, f.retained(0), c.want)
		f.ok(f.Wipe(f.ctx))
		require.Empty(t, f.mem.files)
	}
}

func TestWithoutAnIdentitySaveReclaimsItsOwnPartition(t *testing.T) {
	f := newFixture(t, Options{})
	f.save(1, 0)
	f.save(0, LiveEpoch)
	for epoch := range int64(102) {
		f.save(0, epoch)
	}
	require.Len(t, f.retained(0), 100)
	require.Equal(t, int64(2), f.retained(0)[0])
	require.Equal(t, []int64{0}, f.retained(1))
	require.Equal(t, "saved", f.load(0, LiveEpoch))
}

func TestPartialEpochsNeverCount(t *testing.T) {
	f := newFixture(t, Options{KeepEpochs: 2})
	f.complete(1, 2, 4)
	f.save(0, 3, 5, 6, 7)
	require.Equal(t, []int64{1, 2, 4}, f.retained(0))
	f.ok(f.Reclaim(f.ctx))
	require.Equal(t, []int64{2, 4}, f.retained(0))
	require.Empty(t, f.load(0, 3))
	require.Equal(t, "saved", f.load(0, 5), "it may yet complete")

	f.ok(f.MarkComplete(f.ctx, 4, time.Now(), []byte("again")))
	note, err := f.EpochNote(f.ctx, 4)
	f.ok(err)
	require.Equal(t, "note", string(note))
	_, err = f.EpochNote(f.ctx, 1)
	require.ErrorIs(t, err, ErrNotRetained)
	_, err = f.Retain(f.ctx, 1)
	require.ErrorIs(t, err, ErrNotRetained)
}

func TestReclaimerDiesAtEachStep(t *testing.T) {
	for requests, finished := 0, false; !finished; requests++ {
		f := newFixture(t, Options{KeepEpochs: 1})
		f.complete(1, 2)
		dying := f.peer()
		dying.dieAfter(requests)
		finished = dying.Reclaim(f.ctx) == nil

		lease, err := f.Retain(f.ctx, 1)
		if err == nil || slices.Contains(f.retained(1), 1) {
			require.Equal(t, "savedsaved", f.load(0, 1)+f.load(1, 1))
		}
		if err == nil {
			f.ok(lease.Close())
		}
		for _, mark := range f.paths(retiredDir) {
			f.mem.files[mark] = nil // only a mark's name counts
		}
		f.ok(f.Reclaim(f.ctx))
		require.Len(t, f.paths(""), 5, "the identity, the setting, and epoch 2's mark and snapshots")
	}
}

// interleave runs processes one bucket request at a time, in a random order
// with long freezes. It needs a synctest bubble.
func interleave(f fixture, random *rand.Rand, processes ...func(fixture)) {
	turns := make([]chan struct{}, len(processes))
	for i, process := range processes {
		turn, peer := make(chan struct{}), f.peer()
		turns[i], peer.mem.before = turn, func(string, string) error { <-turn; return nil }
		defer close(turn)
		go process(peer)
	}
	step := func(i int) bool {
		synctest.Wait()
		select {
		case turns[i] <- struct{}{}:
			return true
		default:
			return false
		}
	}
	for finished := map[int]bool{}; len(finished) < len(processes); {
		i := random.IntN(len(processes))
		for range 1 + random.IntN(6) {
			if !step(i) {
				finished[i] = true
			}
		}
	}
}

func TestTwoReclaimersRaceOneHolder(t *testing.T) {
	for name, holdsExpiredLease := range map[string]bool{"Retain": false, "HoldForRestore": true} {
		outcomes := map[bool]int{}
		for seed := range uint64(500) {
			synctest.Test(t, func(t *testing.T) {
				f := newFixture(t, Options{KeepEpochs: 1})
				f.complete(1, 2)
				var lease *Lease
				var holdErr error
				hold := func(p fixture) { lease, holdErr = p.Retain(p.ctx, 1) }
				if holdsExpiredLease {
					lease = f.retain(1)
					lease.stopRenewing()
					f.opts.Now = clockAhead(time.Hour)
					hold = func(p fixture) { lease.store = p.Store; holdErr = lease.HoldForRestore(p.ctx) }
				}
				reclaimErrs := make(chan error, 2)
				reclaim := func(p fixture) { reclaimErrs <- p.Reclaim(p.ctx) }
				interleave(f, rand.New(rand.NewPCG(seed, 0)), hold, reclaim, reclaim)
				f.ok(<-reclaimErrs)
				f.ok(<-reclaimErrs)
				f.ok(f.Reclaim(f.ctx))

				outcomes[holdErr == nil]++
				if holdErr == nil {
					f.ok(lease.Close())
					require.Equal(t, []int64{1, 2}, f.retained(0), "%s, seed %d", name, seed)
					require.Equal(t, "savedsaved", f.load(0, 1)+f.load(1, 1))
				} else {
					require.ErrorIs(t, holdErr, ErrNotRetained)
					require.Len(t, f.paths(""), 5, "%s, seed %d", name, seed)
				}
			})
		}
		require.Len(t, outcomes, 2, "%s must both win and lose", name)
	}
}

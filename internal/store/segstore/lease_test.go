package segstore

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

// withLease runs check on a fake clock, with a lease on an epoch that retention wants gone.
func withLease(t *testing.T, check func(f, holder fixture, lease *Lease)) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, Options{KeepEpochs: 1, Holder: "me"})
		f.complete(1, 2)
		holder := f.peer()
		check(f, holder, holder.retain(1))
	})
}

// heldAfter lets fake time pass, reclaims, and returns the leases that still hold epoch 1.
func (f fixture) heldAfter(wait time.Duration) []LeaseInfo {
	f.t.Helper()
	<-time.After(wait)
	synctest.Wait()
	f.ok(f.Reclaim(f.ctx))
	leases, err := f.Leases(f.ctx)
	f.ok(err)
	require.Equal(f.t, len(leases) > 0, f.load(0, 1) != "")
	return leases
}

func TestLeaseRenewsItselfUntilClosed(t *testing.T) {
	withLease(t, func(f, _ fixture, lease *Lease) {
		leases := f.heldAfter(time.Hour)
		expires := time.UnixMilli(time.Now().Add(defaultLeaseTTL).UnixMilli())
		require.Equal(f.t, []LeaseInfo{{ID: lease.ID(), Epoch: 1, Holder: "me", Expires: expires}}, leases)
		f.ok(lease.Close())
		require.Empty(f.t, f.paths(leasesDir))
		require.Empty(f.t, f.heldAfter(0))
	})
}

func TestCutOffHolderLosesItsLeaseForGood(t *testing.T) {
	withLease(t, func(f, holder fixture, lease *Lease) {
		back := time.Now().Add(2 * defaultLeaseTTL)
		holder.mem.hook(func(string, string) error {
			if time.Now().Before(back) {
				return errOutage
			}
			return nil
		})
		require.Len(f.t, f.heldAfter(defaultLeaseTTL-time.Second), 1)
		require.Empty(f.t, f.heldAfter(2*time.Second))
		require.Empty(f.t, f.heldAfter(time.Hour))
		require.ErrorIs(f.t, lease.HoldForRestore(f.ctx), ErrNotRetained)
	})
}

func TestARestoresLeaseStaysUntilBroken(t *testing.T) {
	withLease(t, func(f, _ fixture, lease *Lease) {
		f.ok(lease.HoldForRestore(f.ctx))
		f.ok(lease.HoldForRestore(f.ctx))
		f.ok(lease.Close())
		require.Equal(f.t, []LeaseInfo{{ID: lease.ID(), Epoch: 1, Holder: "me", ForRestore: true}}, f.heldAfter(1000*time.Hour))
		f.ok(f.BreakLease(f.ctx, lease.ID()))
		f.ok(f.BreakLease(f.ctx, lease.ID()))
		require.Empty(f.t, f.heldAfter(0))
	})
}

func TestLeaseBrokenDuringARenewalStaysBroken(t *testing.T) {
	withLease(t, func(f, holder fixture, lease *Lease) {
		broken := make(chan error, 1)
		holder.once("put", renewalKind, func() { broken <- f.BreakLease(f.ctx, lease.ID()) })
		require.Empty(f.t, f.heldAfter(defaultLeaseTTL/2))
		f.ok(<-broken)
		require.Empty(f.t, f.paths(leasesDir))
	})
}

func TestDamagedLeaseHoldsUntilBroken(t *testing.T) {
	for _, kind := range []string{grantKind, renewalKind, restoreKind} {
		withLease(t, func(f, _ fixture, lease *Lease) {
			lease.stopRenewing()
			f.ok(f.put(f.ctx, leasePath(lease.ID(), kind), []byte("VLSE")))
			require.Equal(f.t, []LeaseInfo{{ID: lease.ID(), Epoch: 1, Holder: unknownHolder}}, f.heldAfter(time.Hour))
			f.ok(f.BreakLease(f.ctx, lease.ID()))
			require.Empty(f.t, f.heldAfter(0))
		})
	}
}

package segstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	renewalsPerTTL = 3
	releaseTimeout = 30 * time.Second
)

// Lease keeps one epoch from being reclaimed, by any process.
type Lease struct {
	store        *Store
	id           string
	epoch        int64
	stopRenewing func()

	mu         sync.Mutex
	forRestore bool
}

// Retain leases a stored epoch until Close. The context bounds only this call.
func (s *Store) Retain(ctx context.Context, epoch int64) (*Lease, error) {
	if err := checkBarrierEpoch(epoch); err != nil {
		return nil, fmt.Errorf("%w, so it is %w", err, ErrNotRetained)
	}
	// Looking first keeps a mistyped path or epoch from leaving files.
	if err := s.checkStored(ctx, epoch); err != nil {
		return nil, err
	}
	id, err := s.newID()
	if err != nil {
		return nil, err
	}
	l := &Lease{store: s, id: formatNumber(epoch) + "-" + id, epoch: epoch}
	if err := l.acquire(ctx); err != nil {
		return nil, errors.Join(err, l.release(ctx))
	}
	renewing, cancel := context.WithCancel(context.WithoutCancel(ctx))
	var renewer sync.WaitGroup
	renewer.Go(func() { l.renew(renewing) })
	l.stopRenewing = func() {
		cancel()
		renewer.Wait()
	}
	return l, nil
}

// acquire checks marks before snapshots: a reclaimer removes its mark last.
func (l *Lease) acquire(ctx context.Context) error {
	if err := l.write(ctx, grantKind); err != nil {
		return err
	}
	retiring, err := l.store.isRetiring(ctx, l.epoch)
	if err != nil {
		return err
	}
	if retiring {
		if pinned, err := l.store.isPinned(ctx, l.epoch); err != nil || !pinned {
			return cmp.Or(err, l.store.notRetained(l.epoch, "retention is removing it"))
		}
	}
	return l.store.checkStored(ctx, l.epoch)
}

func (s *Store) checkStored(ctx context.Context, epoch int64) error {
	// Partition 0 has every epoch that a runner completed, which spares listing the whole store.
	for _, prefix := range []string{partitionDir(0) + epochsDir, partitionsDir} {
		if l, err := s.scan(ctx, prefix); err != nil || len(l.at(epoch)) > 0 {
			return err
		}
	}
	return s.notRetained(epoch, "it was never saved, or retention has removed it")
}

// ID names the lease for BreakLease.
func (l *Lease) ID() string { return l.id }

// HoldForRestore makes this a restore's lease, which never expires and outlives Close:
// only BreakLease ends it. It fails if the lease has been closed, broken or swept.
func (l *Lease) HoldForRestore(ctx context.Context) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.checkGranted(ctx); err != nil || l.forRestore {
		return err
	}
	// A reclaimer that takes this lease for expired deletes the grant and then
	// lists again. So if the grant outlasts the write, that listing shows this file.
	err := l.write(ctx, restoreKind)
	if err == nil {
		err = l.checkGranted(ctx)
	}
	if err != nil {
		cleanup, cancel := cleanupContext(ctx)
		defer cancel()
		return errors.Join(err, l.store.remove(cleanup, leasePath(l.id, restoreKind)))
	}
	l.forRestore = true
	l.stopRenewing()
	return nil
}

// Close releases the lease, unless it is a restore's. It may be called again.
func (l *Lease) Close() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopRenewing()
	if l.forRestore {
		return nil
	}
	return l.release(context.Background())
}

func (l *Lease) release(ctx context.Context) error {
	ctx, cancel := cleanupContext(ctx)
	defer cancel()
	return l.store.BreakLease(ctx, l.id)
}

// cleanupContext lets a call that was cancelled still take back what it wrote.
func cleanupContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
}

func (l *Lease) write(ctx context.Context, kind string) error {
	record := leaseRecord{Holder: l.store.opts.Holder}
	if kind != restoreKind {
		record.ExpiresMs = l.store.opts.Now().Add(l.store.opts.LeaseTTL).UnixMilli()
	}
	return l.store.putRecord(ctx, leaseFormat, leasePath(l.id, kind), record)
}

func (l *Lease) checkGranted(ctx context.Context) error {
	_, granted, err := l.store.get(ctx, leasePath(l.id, grantKind))
	if err == nil && !granted {
		return fmt.Errorf("lease %s was closed, broken or expired, so epoch %d is %w by it; lease the epoch again",
			l.id, l.epoch, ErrNotRetained)
	}
	return err
}

// renew runs until ctx ends or the lease is gone. A failed renewal waits for the next tick.
func (l *Lease) renew(ctx context.Context) {
	interval := max(l.store.opts.LeaseTTL/renewalsPerTTL, time.Millisecond)
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if errors.Is(l.renewOnce(ctx, interval), ErrNotRetained) {
			return
		}
	}
}

func (l *Lease) renewOnce(ctx context.Context, timeout time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	if err := l.checkGranted(ctx); err != nil {
		return err
	}
	return l.write(ctx, renewalKind)
}

package segstore

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// A lease is up to three files. The grant is written once and never again, and
// a renewal counts only beside it, so no late write revives a broken lease.
// A restore's file holds the epoch on its own.
const (
	grantKind   = "grant"
	renewalKind = "renewal"
	restoreKind = "restore"

	unknownHolder = "unknown (unreadable lease file)"
)

// LeaseInfo describes a lease on an epoch.
type LeaseInfo struct {
	ID     string
	Epoch  int64
	Holder string
	// Expires is zero for a lease that stays until it is broken: a restore's,
	// or one whose files cannot be read.
	Expires    time.Time
	ForRestore bool
}

type leaseRecord struct {
	Holder    string `json:"holder"`
	ExpiresMs int64  `json:"expires_ms"`
}

type leaseFile struct {
	id    string
	epoch int64
	kind  string
}

func leasePath(id, kind string) string { return leasesDir + id + "." + kind }

func parseLeaseID(id string) (epoch int64, ok bool) {
	epoch, unique, ok := cutNumber(id)
	return epoch, ok && validID(unique)
}

func (s *Store) leaseFiles(ctx context.Context) ([]leaseFile, error) {
	return listParsed(ctx, s, leasesDir, func(name string) (leaseFile, bool) {
		id, kind, _ := strings.Cut(name, ".")
		epoch, ok := parseLeaseID(id)
		return leaseFile{id, epoch, kind}, ok && (kind == grantKind || kind == renewalKind || kind == restoreKind)
	})
}

// Leases returns the leases that hold an epoch now, by epoch.
func (s *Store) Leases(ctx context.Context) ([]LeaseInfo, error) {
	holding, _, err := s.readLeases(ctx)
	return holding, err
}

// BreakLease ends a lease, whoever holds it. A missing one is fine.
func (s *Store) BreakLease(ctx context.Context, id string) error {
	if _, ok := parseLeaseID(id); !ok {
		return nil // no lease can have this id
	}
	return s.remove(ctx, leasePath(id, grantKind), leasePath(id, renewalKind), leasePath(id, restoreKind))
}

// sweepLeases ends the lapsed leases and returns the epochs that the rest hold.
// It never deletes a restore's file: one that lands meanwhile is seen when retire lists again.
func (s *Store) sweepLeases(ctx context.Context) (held map[int64]bool, err error) {
	holding, lapsed, err := s.readLeases(ctx)
	if err != nil {
		return nil, err
	}
	for _, id := range lapsed {
		if err := s.remove(ctx, leasePath(id, grantKind), leasePath(id, renewalKind)); err != nil {
			return nil, err
		}
	}
	held = map[int64]bool{}
	for _, lease := range holding {
		held[lease.Epoch] = true
	}
	return held, nil
}

func (s *Store) readLeases(ctx context.Context) (holding []LeaseInfo, lapsed []string, err error) {
	files, err := s.leaseFiles(ctx)
	if err != nil {
		return nil, nil, err
	}
	for _, file := range slices.CompactFunc(files, func(a, b leaseFile) bool { return a.id == b.id }) {
		info := LeaseInfo{ID: file.id, Epoch: file.epoch}
		holds, err := s.readLease(ctx, &info)
		switch {
		case unreadable(err):
			holding = append(holding, LeaseInfo{ID: file.id, Epoch: file.epoch, Holder: unknownHolder})
		case err != nil:
			return nil, nil, fmt.Errorf("read lease %s: %w", file.id, err)
		case holds:
			holding = append(holding, info)
		default:
			lapsed = append(lapsed, file.id)
		}
	}
	return holding, lapsed, nil
}

func (s *Store) readLease(ctx context.Context, info *LeaseInfo) (holds bool, err error) {
	now := s.opts.Now() // taken first, so that a slow read cannot age a lease that is being renewed
	var record leaseRecord
	if info.ForRestore, err = s.getRecord(ctx, leaseFormat, leasePath(info.ID, restoreKind), &record); info.ForRestore || err != nil {
		info.Holder = record.Holder
		return info.ForRestore, err
	}
	if granted, err := s.readGrant(ctx, info.ID, &record); !granted || err != nil {
		return false, err
	}
	info.Holder, info.Expires = record.Holder, time.UnixMilli(record.ExpiresMs)
	return now.Before(info.Expires), nil
}

// readGrant reads a lease as it was last renewed.
func (s *Store) readGrant(ctx context.Context, id string, record *leaseRecord) (granted bool, err error) {
	if granted, err := s.getRecord(ctx, leaseFormat, leasePath(id, grantKind), record); !granted {
		return false, err
	}
	_, err = s.getRecord(ctx, leaseFormat, leasePath(id, renewalKind), record)
	return true, err
}

// HeldBefore reports whether a restore's lease is known to have become one before a time.
func (s *Store) HeldBefore(ctx context.Context, id string, at time.Time) bool {
	var record leaseRecord
	granted, err := s.readGrant(ctx, id, &record) // its renewals ended then
	return granted && err == nil && time.UnixMilli(record.ExpiresMs).Before(at)
}

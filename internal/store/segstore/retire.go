package segstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Retiring an epoch and leasing it exclude each other without a lock:
//
//  1. A reclaimer writes a mark, then lists leases, and deletes only if there
//     are none. Retain writes a lease, then lists marks, and fails if there is
//     one. At least one of the two sees the other.
//  2. Each attempt has a mark of its own, so a reclaimer that backs off cannot
//     withdraw the mark of another that is deleting.
//  3. Another's mark is removed only when the epoch is gone. Its owner may be
//     frozen just before deleting, and then wakes to find nothing to harm.
//  4. Any reclaimer finishes a marked epoch, so a dead one leaves nothing for good.
//  5. A reclaimer lists pins and then leases. So a mark on a pinned epoch, which a dead
//     one may leave, need not stop Retain: if the pin goes unseen, the lease is seen.

const (
	allPartitions     int32 = -1
	allPartitionsName       = "all"
)

// target is an epoch to delete, from one partition or from all.
type target struct {
	epoch     int64
	partition int32
}

type retiredMark struct {
	target
	id string
}

type retiredRecord struct {
	Holder string `json:"holder"`
}

func (m retiredMark) path() string {
	scope := allPartitionsName
	if m.partition != allPartitions {
		scope = fmt.Sprint(m.partition)
	}
	return retiredDir + formatNumber(m.epoch) + "-" + scope + "-" + m.id
}

func (s *Store) retiredMarks(ctx context.Context) ([]retiredMark, error) {
	return listParsed(ctx, s, retiredDir, func(name string) (retiredMark, bool) {
		epoch, rest, numbered := cutNumber(name)
		scope, id, _ := strings.Cut(rest, "-")
		partition, scoped := parsePartition(scope)
		if scope == allPartitionsName {
			partition, scoped = allPartitions, true
		}
		return retiredMark{target{epoch, partition}, id}, numbered && scoped && validID(id)
	})
}

func (s *Store) isRetiring(ctx context.Context, epoch int64) (bool, error) {
	marks, err := s.retiredMarks(ctx)
	return slices.ContainsFunc(marks, func(m retiredMark) bool { return m.epoch == epoch }), err
}

// retireAll deletes the doomed targets that no lease or pin holds, and finishes those
// that other reclaimers began, if l covers them.
func (s *Store) retireAll(ctx context.Context, doomed []target, l listing, covered func(target) bool) error {
	marks, err := s.retiredMarks(ctx)
	if err != nil {
		return err
	}
	earlier := map[target][]string{}
	for _, mark := range marks {
		if covered(mark.target) {
			doomed = append(doomed, mark.target)
			earlier[mark.target] = append(earlier[mark.target], mark.path())
		}
	}
	slices.SortFunc(doomed, func(a, b target) int {
		return cmp.Or(cmp.Compare(a.epoch, b.epoch), cmp.Compare(a.partition, b.partition))
	})
	held, err := s.sweepLeases(ctx)
	if err != nil {
		return err
	}
	for _, t := range slices.Compact(doomed) {
		if held[t.epoch] {
			continue
		}
		if err := s.retire(ctx, t, append(t.files(l), earlier[t]...)); err != nil {
			return err
		}
	}
	return nil
}

// files starts with the complete mark, so that a half-deleted epoch is never offered.
func (t target) files(l listing) (paths []string) {
	if t.partition == allPartitions {
		paths = append(paths, CompletePath(t.epoch))
	}
	for _, pointer := range l.at(t.epoch) {
		if t.partition == allPartitions || t.partition == pointer.partition {
			paths = append(paths, pointer.path())
		}
	}
	return paths
}

func (s *Store) retire(ctx context.Context, t target, paths []string) error {
	id, err := s.newID()
	if err != nil {
		return err
	}
	mark := retiredMark{t, id}.path()
	var leases []leaseFile
	var pinned bool
	if err = s.putRecord(ctx, retiredFormat, mark, retiredRecord{Holder: s.opts.Holder}); err == nil {
		pinned, err = s.isPinned(ctx, t.epoch)
	}
	if err == nil {
		leases, err = s.leaseFiles(ctx)
	}
	if err != nil || pinned || slices.ContainsFunc(leases, func(f leaseFile) bool { return f.epoch == t.epoch && f.kind != renewalKind }) {
		return errors.Join(err, s.remove(ctx, mark))
	}
	return s.remove(ctx, append(paths, mark)...)
}

package segstore

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/internal/base/frame"
)

// Standing says whether LiveEpoch can stand in for offsets that Kafka has lost.
type Standing int

const (
	// Unsure means that a commit may be newer than LiveEpoch, or that LiveEpoch is no commit.
	Unsure Standing = iota
	// Empty means that the partition has no segment and no pointer.
	Empty
	// LiveIsNewest means that no commit segment is numbered above LiveEpoch's.
	LiveIsNewest
)

// Load returns the snapshot, which is empty if there is none.
func (s *Store) Load(ctx context.Context, partition int32, epoch int64) (map[string][]byte, error) {
	var nodes map[string][]byte
	err := s.atPointer(ctx, partition, epoch, func(pointer pointerFile) (err error) {
		nodes, err = s.follow(ctx, pointer)
		return err
	})
	if err == nil && nodes == nil {
		nodes = map[string][]byte{}
	}
	return nodes, err
}

// atPointer calls read with the epoch's pointer, if it has one, and again if that was replaced meanwhile.
func (s *Store) atPointer(ctx context.Context, partition int32, epoch int64, read func(pointerFile) error) error {
	if err := checkAddress(partition, epoch); err != nil {
		return err
	}
	var failed pointerFile
	var failure error
	for {
		pointer, found, err := s.findPointer(ctx, partition, epoch)
		switch {
		case err != nil || !found:
			return err
		case failure != nil && pointer == failed:
			return failure
		}
		if err = read(pointer); !errors.Is(err, frame.ErrCorrupt) {
			return err
		}
		// Files vanish under a reader whose pointer is replaced or reclaimed.
		// It is damage only if the same pointer still stands.
		failed, failure = pointer, err
	}
}

func (s *Store) follow(ctx context.Context, pointer pointerFile) (map[string][]byte, error) {
	data, found, err := s.get(ctx, pointer.path())
	if err == nil && !found {
		err = s.missingPointer(pointer.path())
	}
	if err != nil {
		return nil, err
	}
	doc, err := parseAt(pointerFormat, pointer.path(), data)
	switch {
	case err != nil:
		return nil, s.fileError("read", pointer.path(), err)
	case len(doc.refs) == 0:
		return s.expand(ctx, []document{doc})
	}
	return s.Read(ctx, pointer.partition, pointer.commit(doc), nil)
}

func (p pointerFile) commit(doc document) Commit {
	return Commit{Name: p.head, Seq: p.seq, Header: bytes.Clone(doc.header), Segments: doc.refs}
}

func (s *Store) findPointer(ctx context.Context, partition int32, epoch int64) (pointerFile, bool, error) {
	l, err := s.scan(ctx, pointerDir(partition, epoch))
	pointer, found := l.winner(epoch)
	return pointer, found, err
}

// HasSnapshot reports whether the partition has saved the epoch, and reads none of it.
func (s *Store) HasSnapshot(ctx context.Context, partition int32, epoch int64) (bool, error) {
	_, found, err := s.findPointer(ctx, partition, epoch)
	return found, err
}

// Save replaces the snapshot with one self-contained file. In a store without
// an identity it then applies retention to the partition.
func (s *Store) Save(ctx context.Context, partition int32, epoch int64, snapshot map[string][]byte) error {
	if err := checkAddress(partition, epoch); err != nil {
		return err
	}
	// Writing over the winner replaces it in one step, and leaves later commits free to win.
	pointer, found, err := s.findPointer(ctx, partition, epoch)
	if err != nil {
		return err
	}
	if !found {
		pointer = pointerFile{partition: partition, epoch: epoch, head: inlineName}
	}
	if _, err = s.putDocument(ctx, pointerFormat, manifest{path: pointer.path()}, snapshot); err != nil || epoch == LiveEpoch {
		return err
	}
	_, owned, err := s.Identity(ctx)
	if err == nil && !owned {
		err = s.reclaimSaved(ctx, partitionDir(partition))
	}
	if err != nil {
		return fmt.Errorf("epoch %d of partition %d is saved, but old epochs were not reclaimed: %w", epoch, partition, err)
	}
	return nil
}

// SaveCommit points the epoch at c, a commit that Kafka has confirmed, unless it
// points at a later one. Save a barrier epoch before confirming the next commit,
// or Collect may take its segments first.
func (s *Store) SaveCommit(ctx context.Context, partition int32, epoch int64, c Commit) error {
	if err := errors.Join(checkAddress(partition, epoch), c.check()); err != nil {
		return err
	}
	l, err := s.scan(ctx, pointerDir(partition, epoch))
	if err != nil {
		return err
	}
	if winner, _ := l.winner(epoch); winner.seq > c.Seq {
		return nil
	}
	// A pointer that is already listed is written again: its first write may have failed to sync.
	return s.point(ctx, partition, epoch, c, l)
}

// point writes a pointer to c, then deletes the lower ones in l.
func (s *Store) point(ctx context.Context, partition int32, epoch int64, c Commit, l listing) error {
	pointer := pointerFile{partition: partition, epoch: epoch, head: c.Name, seq: c.Seq}
	if _, err := s.putDocument(ctx, pointerFormat, manifest{path: pointer.path(), header: c.Header, refs: c.Segments}, nil); err != nil {
		return err
	}
	return s.removeBelow(ctx, l.at(epoch), c.Seq)
}

func (s *Store) removeBelow(ctx context.Context, pointers []pointerFile, seq uint64) error {
	lower := slices.DeleteFunc(slices.Clone(pointers), func(p pointerFile) bool { return p.seq >= seq })
	return s.remove(ctx, pointerPaths(lower)...)
}

// Newest returns LiveEpoch's commit, or the zero Commit if it has none, and how it stands.
func (s *Store) Newest(ctx context.Context, partition int32) (live Commit, status Standing, err error) {
	l, err := s.scan(ctx, partitionDir(partition))
	if err != nil {
		return Commit{}, Unsure, err
	}
	if l.empty() {
		return Commit{}, Empty, nil
	}
	pointer, found := l.winner(LiveEpoch)
	if !found {
		return Commit{}, Unsure, nil
	}
	// A pointer that has vanished since the listing was replaced by a newer one.
	doc, found, err := s.getManifest(ctx, pointerFormat, pointer.path())
	if !found || len(doc.refs) == 0 {
		return Commit{}, Unsure, err
	}
	if slices.ContainsFunc(l.segments, func(f segmentFile) bool { return !f.merged && f.seq > pointer.seq }) {
		return pointer.commit(doc), Unsure, nil
	}
	return pointer.commit(doc), LiveIsNewest, nil
}

// RetainedEpochs returns the partition's barrier epochs, ascending. A store
// with an identity lists only the complete ones.
func (s *Store) RetainedEpochs(ctx context.Context, partition int32) ([]int64, error) {
	if err := checkAddress(partition, 0); err != nil {
		return nil, err
	}
	_, owned, err := s.Identity(ctx)
	if err != nil {
		return nil, err
	}
	l, err := s.scan(ctx, partitionDir(partition)+epochsDir)
	if err != nil {
		return nil, err
	}
	if !owned {
		return l.epochs(), nil
	}
	complete, err := s.CompleteEpochs(ctx)
	return slices.DeleteFunc(complete, func(epoch int64) bool { return len(l.at(epoch)) == 0 }), err
}

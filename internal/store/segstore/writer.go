package segstore

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Writer is one ownership of one partition. One goroutine at a time calls Write
// and Confirm; Merge and Collect may run beside them and beside each other.
//
// A stale Writer can destroy nothing, because of three invariants:
//
//  1. A commit is numbered above the confirmed commit that it follows, and a
//     merge is numbered as the confirmed commit that it began at.
//  2. A commit lists only itself, its bulk, which is numbered as it is, segments
//     of the commit that it follows, and a merge of its own Writer.
//  3. So whatever any later owner needs is either listed by this Writer's
//     confirmed commit or numbered no lower, and Collect spares both.
type Writer struct {
	store     *Store
	partition int32

	mu        sync.Mutex // never held across I/O
	confirmed Commit
	// proven is set once Kafka has accepted a commit from this Writer.
	proven bool
	// superseded is set once a merge finds that a later owner has taken over.
	superseded bool
	// merge is running or awaits adoption.
	merge *pendingMerge

	// collecting is a lock that can be waited for with a context. It guards the fields below.
	collecting chan struct{}
	epochRefs  map[pointerFile][]Ref
	// collectedSeq was the confirmed commit when a Collect last finished, at collectedAt.
	collectedSeq uint64
	collectedAt  time.Time
}

// Own starts an ownership after last, which is the zero Commit for a new partition.
func (s *Store) Own(partition int32, last Commit) *Writer {
	return &Writer{store: s, partition: partition, confirmed: last.clone(), collecting: make(chan struct{}, 1)}
}

// HighestSeq returns the highest number among a partition's files. An ownership
// that builds on nothing starts after a Commit with only that Seq.
func (s *Store) HighestSeq(ctx context.Context, partition int32) (highest uint64, err error) {
	l, err := s.scan(ctx, partitionDir(partition))
	if err != nil {
		return 0, err
	}
	for _, segment := range l.segments {
		highest = max(highest, segment.seq)
	}
	for _, pointer := range l.pointers {
		highest = max(highest, pointer.seq)
	}
	return highest, nil
}

// Write stores the commit that would follow the last confirmed one. Changes
// holds all that changed since then or, for a base, the whole state. A second
// Write without a Confirm is an alternative to the first, not its successor.
func (w *Writer) Write(ctx context.Context, header []byte, changes map[string][]byte, base bool) (Commit, error) {
	return w.WriteNodes(ctx, header, Nodes{Held: changes}, base)
}

// WriteNodes is Write for changes that may be partly on local disk. It leaves the spools open, so it can be called again.
func (w *Writer) WriteNodes(ctx context.Context, header []byte, changes Nodes, base bool) (Commit, error) {
	if err := checkAddress(w.partition, LiveEpoch); err != nil {
		return Commit{}, err
	}
	if _, taken := changes.Held[HeaderKey]; taken || changes.Spooled[HeaderKey] != nil {
		return Commit{}, fmt.Errorf("the node name %q is reserved; rename the node", HeaderKey)
	}
	id, err := w.store.newID()
	if err != nil {
		return Commit{}, err
	}
	c := Commit{Header: slices.Clone(header)}
	w.mu.Lock()
	c.Seq = w.confirmed.Seq + 1
	if !base {
		c.Segments = w.merge.applyTo(w.confirmed.Segments)
	}
	w.mu.Unlock()

	c.Name = formatNumber(c.Seq) + "-" + id
	if changes.size() > w.store.opts.LargeBytes {
		// A head must be read through to be believed, and often only its header is wanted, so the bulk goes before it.
		bulk := Ref{Name: c.Name + mergedSuffix}
		if bulk.Size, err = w.store.putNodes(ctx, segmentFormat, manifest{path: segmentPath(w.partition, bulk.Name)}, changes); err != nil {
			return Commit{}, err
		}
		c.Segments, changes = append(c.Segments, bulk), Nodes{}
	}
	m := manifest{path: segmentPath(w.partition, c.Name), header: header, refs: c.Segments}
	size, err := w.store.putNodes(ctx, segmentFormat, m, changes)
	if err != nil {
		return Commit{}, err
	}
	c.Segments = append(c.Segments, Ref{Name: c.Name, Size: size})
	return c, nil
}

// Confirm records that the Kafka transaction which names c has committed.
func (w *Writer) Confirm(c Commit) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if c.Seq <= w.confirmed.Seq {
		return
	}
	w.confirmed, w.proven, w.superseded = c.clone(), true, false
	// Only here is a finished merge let go: until now, a commit of unknown fate may have listed it.
	if w.merge != nil && w.merge.finished() && !w.merge.fits(c.Segments) {
		w.merge = nil
	}
}

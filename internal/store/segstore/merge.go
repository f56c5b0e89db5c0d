package segstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/state/spill"
)

// minEagerMergeBytes keeps a small state, which its changes outgrow at almost
// every commit, from being rewritten before its list is long.
const minEagerMergeBytes = 4 << 20

// largeCommitBytes is the size from which a longer list hardly slows a load, and saves rewriting small changes again and again.
const largeCommitBytes = 16 << 20

// pendingMerge replaces run, which stands at index start of the segment list, with result.
type pendingMerge struct {
	start int
	run   []Ref
	// result has a size once it is stored.
	result Ref
}

func (m *pendingMerge) finished() bool { return m.result.Size > 0 }

// fits is false once the merge has been adopted, or overtaken by a base.
func (m *pendingMerge) fits(segments []Ref) bool {
	end := m.start + len(m.run)
	return end <= len(segments) && slices.Equal(segments[m.start:end], m.run)
}

// applyTo returns a copy of segments that adopts m, if m is ready.
func (m *pendingMerge) applyTo(segments []Ref) []Ref {
	segments = slices.Clone(segments)
	if m == nil || !m.finished() {
		return segments
	}
	return slices.Replace(segments, m.start, m.start+len(m.run), m.result)
}

// chooseRun picks the segments from start on: the oldest that is no larger than
// all after it together, and those. Old bytes are thus rewritten only beside as
// many newer ones, a logarithmic number of times. If there is no such segment,
// sizes more than halve along the list, which is then logarithmically short.
func chooseRun(segments []Ref, mergeAfter int) (start int, ok bool) {
	newer := totalSize(segments)
	// A load replays every change, so one base and as much again would take over twice as long.
	if newer >= largeCommitBytes && newer-segments[0].Size >= segments[0].Size*2/3 {
		return 0, true
	}
	for i, segment := range segments {
		newer -= segment.Size
		if segment.Size <= newer {
			outgrewBase := i == 0 && newer >= minEagerMergeBytes
			return i, outgrewBase || isLong(segments, mergeAfter)
		}
	}
	return 0, false
}

// OutgrewBase reports that the next merge would rewrite a quarter of the bytes or more, and is no small one.
func (w *Writer) OutgrewBase() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	start, ok := w.nextRun()
	return ok && totalSize(w.confirmed.Segments[start:]) >= max(totalSize(w.confirmed.Segments)/4, w.store.opts.RebaseAfterBytes)
}

// IsLong reports that the list of segments has reached the length at which it is merged.
func (w *Writer) IsLong() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return isLong(w.confirmed.Segments, w.store.opts.MergeAfter)
}

func isLong(segments []Ref, mergeAfter int) bool {
	if totalSize(segments) >= largeCommitBytes {
		mergeAfter *= 3
	}
	return len(segments) >= mergeAfter
}

// WantsMerge reports whether Merge has work to do.
func (w *Writer) WantsMerge() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, ok := w.nextRun()
	return ok
}

func (w *Writer) nextRun() (start int, ok bool) {
	if w.merge != nil || w.superseded {
		return 0, false
	}
	return chooseRun(w.confirmed.Segments, w.store.opts.MergeAfter)
}

// Merge rewrites a run of segments as one, for a later Write to adopt. It calls
// merge with each node's bytes from the run; fromBase says that nothing comes
// before them. It does nothing unless WantsMerge.
func (w *Writer) Merge(ctx context.Context, merge func(concatenated []byte, fromBase bool) ([]byte, error)) error {
	return w.runMerge(func(m *pendingMerge, seq uint64) (int64, error) { return w.writeMerge(ctx, m, seq, merge) })
}

// LargeMerge is how to merge in bounded memory.
type LargeMerge struct {
	// Dir holds the spools.
	Dir string
	// Merge may close from.
	Merge func(from *spill.Spool, fromBase bool, to io.Writer) error
	// Check tells whether a node's stored bytes are sound, without the local disk.
	Check func(Pieces) error
}

// MergeLarge is Merge for segments that may not fit in memory.
func (w *Writer) MergeLarge(ctx context.Context, how LargeMerge) error {
	return w.runMerge(func(m *pendingMerge, seq uint64) (int64, error) { return w.writeLargeMerge(ctx, m, seq, how) })
}

func (w *Writer) runMerge(write func(m *pendingMerge, seq uint64) (size int64, err error)) error {
	m, seq, err := w.beginMerge()
	if m == nil {
		return err
	}
	size, err := write(m, seq)

	w.mu.Lock()
	defer w.mu.Unlock()
	w.merge = nil
	switch {
	case !m.fits(w.confirmed.Segments):
		return nil // a base overtook the merge, and its inputs may rightly have been collected
	case errors.Is(err, ErrSuperseded):
		// If this Writer has gone on committing, the later commit may be its own
		// and the segment truly lost. The next Merge will tell.
		w.superseded = w.confirmed.Seq == seq
		return nil
	case err == nil:
		m.result.Size, w.merge = size, m
	}
	return err
}

func (w *Writer) beginMerge() (m *pendingMerge, seq uint64, err error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	start, ok := w.nextRun()
	if !ok {
		return nil, 0, nil
	}
	id, err := w.store.newID()
	if err != nil {
		return nil, 0, err
	}
	name := formatNumber(w.confirmed.Seq) + "-" + id + mergedSuffix
	w.merge = &pendingMerge{start: start, run: w.confirmed.Segments[start:], result: Ref{Name: name}}
	return w.merge, w.confirmed.Seq, nil
}

func (w *Writer) writeMerge(ctx context.Context, m *pendingMerge, seq uint64, merge func([]byte, bool) ([]byte, error)) (size int64, err error) {
	docs, err := w.store.getSegments(ctx, w.partition, m.run, seq, nil)
	if err != nil {
		return 0, err
	}
	nodes, err := w.store.expand(ctx, docs)
	if err != nil {
		return 0, err
	}
	for _, name := range slices.Sorted(maps.Keys(nodes)) {
		if err := ctx.Err(); err != nil {
			return 0, err
		}
		if nodes[name], err = merge(nodes[name], m.start == 0); err != nil {
			return 0, fmt.Errorf("merge node %q of partition %d in store %s: %w", name, w.partition, w.store, err)
		}
	}
	return w.store.putDocument(ctx, segmentFormat, manifest{path: segmentPath(w.partition, m.result.Name)}, nodes)
}

func (w *Writer) writeLargeMerge(ctx context.Context, m *pendingMerge, seq uint64, how LargeMerge) (size int64, err error) {
	run, merged := spill.Spools{}, spill.Spools{}
	defer run.Close()
	defer merged.Close()
	if err := w.store.scanSegments(ctx, w.partition, m.run, seq, &scanner{visit: func(node string, pieces Pieces) error {
		return pieces(func(piece []byte) error { return local(run.Add(how.Dir, node, piece)) })
	}}); err != nil {
		return 0, err
	}
	for _, name := range slices.Sorted(maps.Keys(run)) {
		merged[name] = spill.NewSpool(how.Dir)
		err := how.Merge(run[name], m.start == 0, merged[name])
		run[name].Close()
		if unreadable(err) {
			// The bytes have been on local disk since their checksum passed, so the store is asked again.
			check := &scanner{visit: func(_ string, pieces Pieces) error { return how.Check(pieces) }}
			if stored := w.store.scanSegments(ctx, w.partition, m.run, seq, check); stored != nil {
				return 0, stored
			}
			err = local(spill.Failure(how.Dir, errors.New(err.Error())))
		}
		if err != nil {
			return 0, fmt.Errorf("merge node %q of partition %d in store %s: %w", name, w.partition, w.store, err)
		}
	}
	return w.store.putNodes(ctx, segmentFormat, manifest{path: segmentPath(w.partition, m.result.Name)}, Nodes{Spooled: merged, Dir: how.Dir})
}

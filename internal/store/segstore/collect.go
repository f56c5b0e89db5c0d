package segstore

import (
	"context"
	"fmt"
	"time"
)

// meteredRest spaces the collections of a partition that has not committed since
// the last. All they can find is what retention has let go of meanwhile.
const meteredRest = 10 * time.Minute

// Collect moves LiveEpoch up to the confirmed commit and deletes the segments
// that nothing needs. It does nothing until this Writer has confirmed a commit,
// since a stale member may have loaded a live owner's commit.
func (w *Writer) Collect(ctx context.Context) error {
	select {
	case w.collecting <- struct{}{}:
		defer func() { <-w.collecting }()
	case <-ctx.Done():
		return ctx.Err()
	}
	// The commit is taken before the listing, so every epoch saved at an earlier commit is listed.
	needed := map[string]bool{}
	w.mu.Lock()
	confirmed, proven := w.confirmed, w.proven
	if w.merge != nil {
		needed[w.merge.result.Name] = true
	}
	w.mu.Unlock()
	now := w.store.opts.Now()
	if !proven || w.store.metered() && confirmed.Seq == w.collectedSeq && now.Sub(w.collectedAt) < meteredRest {
		return nil
	}
	l, err := w.store.scan(ctx, partitionDir(w.partition))
	if err != nil {
		return err
	}
	if live, _ := l.winner(LiveEpoch); live.seq < confirmed.Seq {
		err = w.store.point(ctx, w.partition, LiveEpoch, confirmed, l)
	} else {
		err = w.store.removeBelow(ctx, l.at(LiveEpoch), confirmed.Seq)
	}
	if err != nil {
		return err
	}
	if err := w.markEpochSegments(ctx, l, confirmed.Seq, needed); err != nil {
		return fmt.Errorf("no segment is deleted while an epoch's needs are unknown: %w", err)
	}
	for _, ref := range confirmed.Segments {
		needed[ref.Name] = true
	}
	var garbage []string
	for _, segment := range l.segments {
		if segment.seq < confirmed.Seq && !needed[segment.name] {
			garbage = append(garbage, segmentPath(w.partition, segment.name))
		}
	}
	if err := w.store.remove(ctx, garbage...); err != nil {
		return err
	}
	w.collectedSeq, w.collectedAt = confirmed.Seq, now
	return nil
}

// markEpochSegments adds to needed what the barrier epochs list. A pointer's
// name fixes its list, so each is read once. Pointers at or above the confirmed
// commit need no reading: Collect spares all that they can list.
func (w *Writer) markEpochSegments(ctx context.Context, l listing, confirmedSeq uint64, needed map[string]bool) error {
	current := make(map[pointerFile][]Ref, len(l.pointers))
	for _, pointer := range l.pointers {
		if pointer.epoch == LiveEpoch || pointer.head == inlineName || pointer.seq >= confirmedSeq {
			continue
		}
		refs := w.epochRefs[pointer]
		if len(refs) == 0 {
			// A pointer that has been reclaimed since the listing needs nothing.
			doc, _, err := w.store.getManifest(ctx, pointerFormat, pointer.path())
			if err != nil {
				return err
			}
			refs = doc.refs
		}
		current[pointer] = refs
		for _, ref := range refs {
			needed[ref.Name] = true
		}
	}
	w.epochRefs = current
	return nil
}

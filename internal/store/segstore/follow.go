package segstore

import (
	"context"
	"errors"
	"slices"
	"strings"
)

// Trail is how far a reader has followed a partition's confirmed commits. The zero Trail has read nothing.
type Trail struct {
	// seq numbers the commit whose state the bytes so far give, and listed is a commit at or after it.
	seq    uint64
	listed []Ref
	// torn is set while a segment has been given only in part.
	torn bool
	// Bytes is the stored size of all that was read.
	Bytes int64
}

// LeadsTo reports whether the segments of c that are numbered above the trail turn its state into c's.
//
// A merge holds the last row of each key that its run changed, so it may be laid over any state within
// the run. One from the base has dropped its tombstones, and a new base has none, so they may not.
func (t *Trail) LeadsTo(c Commit) bool {
	if t.torn || c.check() != nil || c.Seq < t.seq {
		return false
	}
	for i, ref := range c.Segments {
		switch seq, isMerged := ref.number(); {
		case seq == 0, t.seq > 0 && i == 0 && seq > t.seq, seq <= t.seq && !isMerged && !slices.Contains(t.listed, ref):
			return false
		}
	}
	return true
}

// number returns the last commit that the segment covers, or zero for a malformed name.
func (r Ref) number() (seq uint64, isMerged bool) {
	name, isMerged := strings.CutSuffix(r.Name, mergedSuffix)
	seq, _ = SeqOf(name)
	return seq, isMerged
}

// Follow gives each the bytes that take the trail to c, which Kafka must have confirmed. After an
// error the trail may still lead to a later commit, as it does when the next segment was collected.
func (s *Store) Follow(ctx context.Context, partition int32, t *Trail, c Commit, each func(node string, data []byte) error) error {
	if !t.LeadsTo(c) {
		return errors.New("the commit does not follow from what was read before")
	}
	t.listed = c.Segments
	sc := &scanner{visit: func(node string, pieces Pieces) error {
		t.torn = true
		return pieces(func(piece []byte) error { return each(node, piece) })
	}}
	for _, ref := range c.Segments {
		seq, _ := ref.number()
		if seq <= t.seq {
			continue
		}
		if err := s.scanSegments(ctx, partition, []Ref{ref}, c.Seq, sc); err != nil {
			return err
		}
		t.seq, t.torn, t.Bytes = seq, false, t.Bytes+ref.Size
	}
	return nil
}

// CheckListed checks that the bucket still has every segment of c, and reads none.
func (s *Store) CheckListed(ctx context.Context, partition int32, c Commit) error {
	listed, err := s.list(ctx, partitionDir(partition)+segmentsDir)
	for _, ref := range c.Segments {
		if path := segmentPath(partition, ref.Name); err == nil && !slices.Contains(listed, path) {
			return s.missingSegment(ctx, partition, path, c.Seq)
		}
	}
	return err
}

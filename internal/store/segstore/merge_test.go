package segstore

import (
	"errors"
	"math"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/frame"
)

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data) // never fails
	return data
}

func mergeable(f fixture) (*Writer, Commit) {
	w := f.Own(0, Commit{})
	var last Commit
	for range defaultMergeAfter {
		require.False(f.t, w.WantsMerge())
		last = f.commit(w, "a", false)
	}
	require.True(f.t, w.WantsMerge())
	return w, last
}

func TestMergeSurvivesCollectUntilAdopted(t *testing.T) {
	f := newFixture(t, Options{})
	w, _ := mergeable(f)
	f.ok(w.Merge(f.ctx, func(data []byte, fromBase bool) ([]byte, error) {
		require.True(t, fromBase)
		require.Equal(t, strings.Repeat("a", defaultMergeAfter), string(data))
		f.commit(w, "b", false)
		return []byte("A"), nil
	}))
	require.False(t, w.WantsMerge())
	f.write(w, "aborted", false)
	f.ok(w.Collect(f.ctx))
	c := f.commit(w, "c", false)
	f.ok(w.Collect(f.ctx))
	require.Equal(t, "Abc", f.read(c))
	require.Len(t, f.paths("partitions/0/segments/"), 4, "the aborted segment goes after the next commit")
}

func TestMergeOvertakenByABaseIsDropped(t *testing.T) {
	for _, op := range []string{"get", "put"} {
		f := newFixture(t, Options{})
		w, _ := mergeable(f)
		f.once(op, segmentsDir, func() {
			f.commit(w, "base", true)
			f.ok(w.Collect(f.ctx))
		})
		f.ok(w.Merge(f.ctx, keepAll))
		require.Equal(t, "base+", f.read(f.commit(w, "+", false)))
		f.ok(w.Collect(f.ctx))
		require.Len(t, f.paths("partitions/0/segments/"), 2)
	}
}

func TestFailedMergeIsReportedAndCanBeRetried(t *testing.T) {
	f := newFixture(t, Options{})
	w, last := mergeable(f)
	failure := errors.New("bad node")
	require.ErrorIs(t, w.Merge(f.ctx, func([]byte, bool) ([]byte, error) { return nil, failure }), failure)
	delete(f.mem.files, segmentPath(0, last.Name))
	require.ErrorIs(t, w.Merge(f.ctx, keepAll), frame.ErrCorrupt)
}

func TestMergeAndCollectRunBesideCommits(t *testing.T) {
	f := newFixture(t, Options{MergeAfter: 4})
	w := f.Own(0, Commit{})
	chores := []func() error{func() error { return w.Merge(f.ctx, keepAll) }, func() error { return w.Collect(f.ctx) }}
	failures, wake := make([]error, len(chores)), make(chan struct{})
	var background sync.WaitGroup
	for i, chore := range chores {
		background.Go(func() {
			for range wake {
				failures[i] = errors.Join(failures[i], chore())
			}
		})
	}
	for i := range 500 {
		wake <- struct{}{}
		require.Equal(t, strings.Repeat("a", i%100+1), f.read(f.commit(w, "a", i%100 == 0)))
	}
	close(wake)
	background.Wait()
	f.ok(errors.Join(failures...))
}

func TestCostFollowsChange(t *testing.T) {
	const commits, changeBytes = 4000, 4096
	for name, stateLimit := range map[string]int{"growing": math.MaxInt, "steady": 512 << 10} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, Options{})
			w := f.Own(0, Commit{})
			source := rand.NewChaCha8([32]byte{})
			change, longest, largest := make([]byte, changeBytes), 0, 0.0
			for range commits {
				_, err := source.Read(change)
				f.ok(err)
				c, err := w.Write(f.ctx, nil, map[string][]byte{"node": change}, false)
				f.ok(err)
				w.Confirm(c)
				longest = max(longest, len(c.Segments))
				if base := c.Segments[0].Size; base > 64*changeBytes {
					largest = max(largest, float64(totalSize(c.Segments[1:]))/float64(base))
				}
				if w.WantsMerge() {
					f.ok(w.Merge(f.ctx, func(data []byte, _ bool) ([]byte, error) { return data[max(0, len(data)-stateLimit):], nil }))
					f.ok(w.Collect(f.ctx))
				}
			}
			amplification := float64(f.mem.writtenBytes) / (commits * changeBytes)
			t.Logf("written/changed %.1f, longest list %d, changes/base at most %.2f", amplification, longest, largest)
			require.Less(t, amplification, math.Log2(commits))
			require.LessOrEqual(t, longest, defaultMergeAfter+1)
			require.Less(t, largest, 1.5)
			require.Less(t, len(f.paths("")), 3*defaultMergeAfter)
		})
	}
}

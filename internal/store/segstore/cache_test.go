package segstore_test

import (
	"context"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
)

type remote struct{ *faults.Bucket }

func (remote) Metered() bool { return true }

// cached is a member with a cache, which has made three commits.
type cached struct {
	*testing.T
	store         *segstore.Store
	writer        *segstore.Writer
	cache         segstore.Cache
	last          segstore.Commit
	bucket, local string
	gets          int
	warnings      []error
}

func newCached(t *testing.T, limit int64) *cached {
	m := &cached{T: t, bucket: t.TempDir(), local: t.TempDir()}
	bucket := faults.NewBucket(dirbucket.New(m.bucket))
	bucket.Before(func(_ context.Context, op faults.Op, name string) error {
		if op == faults.Get && strings.Contains(name, "/segments/") {
			m.gets++
		}
		return nil
	})
	m.cache.Start(m.local, limit, func(err error) { m.warnings = append(m.warnings, err) })
	m.store = segstore.New(remote{bucket}, segstore.Options{MergeAfter: 3}).WithCache(&m.cache)
	m.writer = m.store.Own(0, segstore.Commit{})
	for _, change := range []string{"a", "b", "c"} {
		m.commit(change)
	}
	return m
}

func (m *cached) commit(change string) {
	var err error
	m.last, err = m.writer.Write(m.Context(), nil, map[string][]byte{"node": []byte(change)}, false)
	require.NoError(m, err)
	m.writer.Confirm(m.last)
}

func (m *cached) load() (state string, err error) {
	m.gets = 0
	err = m.store.Each(m.Context(), 0, m.last, nil, func(_ string, piece []byte) error { state += string(piece); return nil })
	return state, err
}

func (m *cached) expectLoad(want string, gets int) {
	m.Helper()
	state, err := m.load()
	require.NoError(m, err)
	require.Equal(m, want, state)
	require.Equal(m, gets, m.gets)
}

func (m *cached) copies() []string { return glob(m.T, m.local, "*/*") }

func TestCacheServesLoadsAndMerges(t *testing.T) {
	for _, large := range []bool{false, true} {
		m := newCached(t, 1<<20)
		m.expectLoad("abc", 0)
		if large {
			require.NoError(t, m.writer.MergeLarge(t.Context(), copyingIn(t.TempDir())))
		} else {
			require.NoError(t, m.writer.Merge(t.Context(), func(data []byte, _ bool) ([]byte, error) { return data, nil }))
		}
		require.Zero(t, m.gets)
		m.commit("d")
		require.NoError(t, m.writer.Collect(t.Context()))
		m.expectLoad("abcd", 0)
		require.Len(t, m.copies(), 2, "what is collected leaves the cache")
		m.cache.Stop()
		require.Empty(t, glob(t, m.local, "*"))
	}
}

func TestCacheDropsTheLeastRecentlyUsed(t *testing.T) {
	m := newCached(t, 8<<10)
	require.Len(t, m.copies(), 2)
	m.last.Segments = m.last.Segments[1:]
	m.expectLoad("bc", 0)
}

func TestADamagedCopyIsFetchedAgain(t *testing.T) {
	for name, damage := range map[string]func(path string) error{
		"missing": os.Remove,
		"cut":     func(path string) error { return os.Truncate(path, 30) },
		"flipped": func(path string) error {
			data, _ := os.ReadFile(path)
			data[len(data)-5] ^= 1
			return os.WriteFile(path, data, 0o600)
		},
	} {
		t.Run(name, func(t *testing.T) {
			m := newCached(t, 1<<20)
			require.NoError(t, damage(m.copies()[1]))
			m.expectLoad("abc", 1)
			m.expectLoad("abc", 0)
			require.Empty(t, m.warnings)
		})
	}
}

func TestAFailedDiskTurnsTheCacheOffWithOneWarning(t *testing.T) {
	m := newCached(t, 1<<20)
	require.NoError(t, os.RemoveAll(m.local))
	m.commit("d")
	m.commit("e")
	m.expectLoad("abcde", 5)
	m.cache.Stop()
	require.Len(t, m.warnings, 1)
}

func TestCacheHidesNoLoss(t *testing.T) {
	m := newCached(t, 1<<20)
	require.NoError(t, m.writer.Collect(t.Context()))
	base := filepath.Join(m.bucket, "partitions/0/segments", m.last.Segments[0].Name)
	require.NoError(t, os.Truncate(base, 30))
	checked, err := m.store.NewVerifier(func([]byte) error { return nil }, drain).Check(t.Context(), 0, segstore.LiveEpoch)
	require.NoError(t, err)
	require.Len(t, checked.Damage, 1)

	require.NoError(t, os.Remove(base))
	_, err = m.load()
	require.ErrorIs(t, err, frame.ErrCorrupt)
	require.ErrorContains(t, err, "missing")
}

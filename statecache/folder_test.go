package statecache_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/statecache"
)

func TestOnlyAnAbandonedCacheIsRemoved(t *testing.T) {
	dir := t.TempDir()
	abandoned, foreign := filepath.Join(dir, "varve-cache-1", "in-use"), filepath.Join(dir, "varve-cache-notes", "mine.txt")
	for _, file := range []string{abandoned, foreign} {
		require.NoError(t, os.Mkdir(filepath.Dir(file), 0o700))
		require.NoError(t, os.WriteFile(file, nil, 0o600))
	}
	cache, err := statecache.Open(dir, 1<<20)
	require.NoError(t, err)
	require.NoError(t, cache.Close())
	require.NoDirExists(t, filepath.Dir(abandoned))
	require.FileExists(t, foreign)
}

package dirbucket

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// watchedFS is the real file system with a hook that can fail each write.
type watchedFS struct {
	OS
	before func(op, path string) error
}

type watchedFile struct {
	File
	before func(op, path string) error
}

func (w watchedFS) Create(path string) (File, error) {
	if err := w.before("create", ""); err != nil {
		return nil, err
	}
	file, err := w.OS.Create(path)
	return watchedFile{file, w.before}, err
}

func (w watchedFS) Rename(oldPath, newPath string) error {
	if err := w.before("rename", newPath); err != nil {
		return err
	}
	return w.OS.Rename(oldPath, newPath)
}

func (w watchedFS) SyncDir(path string) error {
	return errors.Join(w.before("syncdir", path), w.OS.SyncDir(path))
}

func (w watchedFile) Sync() error { return errors.Join(w.before("sync", ""), w.File.Sync()) }

func (w watchedFile) Write(data []byte) (int, error) {
	if err := w.before("write", ""); err != nil {
		n, _ := w.File.Write(data[:len(data)/2])
		return n, err
	}
	return w.File.Write(data)
}

func TestPutGetListDelete(t *testing.T) {
	ctx, dir := t.Context(), filepath.Join(t.TempDir(), "new", "store")
	b := New(dir)
	_, err := b.Get(ctx, "a/b")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.NoError(t, b.Delete(ctx, "a/b"))
	names, err := b.List(ctx, "a/")
	require.NoError(t, err)
	require.Empty(t, names)
	require.NoDirExists(t, filepath.Dir(dir))

	for _, name := range []string{"a/b/c", "a/b-c", "a/gone", "ab/c"} {
		require.NoError(t, b.Put(ctx, name, []byte(name)))
	}
	require.NoError(t, b.Delete(ctx, "a/gone"))
	names, err = b.List(ctx, "a/")
	require.NoError(t, err)
	require.Equal(t, []string{"a/b-c", "a/b/c"}, names)

	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, b.Put(ctx, "a/b/c", []byte("again")))
	data, err := b.Get(ctx, "a/b/c")
	require.NoError(t, err)
	require.Equal(t, "again", string(data))
}

func TestBadNamesAndCancelledCallsWriteNothing(t *testing.T) {
	parent := t.TempDir()
	b := New(filepath.Join(parent, "store"))
	for _, name := range []string{"", ".", "../outside", "a/../../outside", "a/", filepath.Join(parent, "x"), tempPrefix + "1-x"} {
		require.ErrorContains(t, b.Put(t.Context(), name, nil), "not a valid name")
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	require.ErrorIs(t, b.Put(ctx, "a", nil), context.Canceled)
	entries, err := os.ReadDir(parent)
	require.NoError(t, err)
	require.Empty(t, entries)
}

func TestWritesAreSyncedInOrder(t *testing.T) {
	parent := t.TempDir()
	root := filepath.Join(parent, "store")
	dir := filepath.Join(root, "a")
	var ops []string
	b := NewOn(watchedFS{before: func(op, path string) error {
		ops = append(ops, op+" "+path)
		return nil
	}}, root)
	put := []string{"create ", "write ", "sync ", "rename " + filepath.Join(dir, "b"), "syncdir " + dir}

	require.NoError(t, b.Put(t.Context(), "a/b", nil))
	require.Equal(t, append([]string{"syncdir " + parent, "syncdir " + root}, put...), ops[slices.Index(ops, "syncdir "+parent):])

	ops = nil
	require.NoError(t, b.Put(t.Context(), "a/b", nil))
	require.NoError(t, b.Delete(t.Context(), "a/b"))
	require.Equal(t, append(put, "syncdir "+dir), ops)
}

func TestFailedWriteLeavesOnlyTheOldData(t *testing.T) {
	full := errors.New("no space left")
	for _, step := range []string{"create", "write", "sync", "rename"} {
		ctx, dir, failing := t.Context(), t.TempDir(), ""
		b := NewOn(watchedFS{before: func(op, _ string) error {
			if op == failing {
				return full
			}
			return nil
		}}, dir)
		require.NoError(t, b.Put(ctx, "a", []byte("old")))
		failing = step
		require.ErrorIs(t, b.Put(ctx, "a", []byte("new")), full)

		entries, err := os.ReadDir(dir)
		require.NoError(t, err)
		require.Len(t, entries, 1, step)
		data, err := b.Get(ctx, "a")
		require.NoError(t, err)
		require.Equal(t, "old", string(data))
		failing = ""
		require.NoError(t, b.Put(ctx, "a", []byte("new")))
	}
}

func TestTemporaryFilesAreHiddenAndStaleOnesRemoved(t *testing.T) {
	dir := t.TempDir()
	litter := func(age time.Duration) string {
		path := filepath.Join(dir, fmt.Sprintf("%s%d-x", tempPrefix, time.Now().Add(-age).Unix()))
		require.NoError(t, os.WriteFile(path, nil, 0o600))
		return path
	}
	fresh, stale := litter(time.Minute), litter(2*tempLifetime)
	names, err := New(dir).List(t.Context(), "")
	require.NoError(t, err)
	require.Empty(t, names)
	require.FileExists(t, fresh)
	require.NoFileExists(t, stale)
}

package segstore_test

import (
	"bytes"
	"context"
	"errors"
	"hash/crc32"
	"io"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/varve-stream/varve/internal/base/frame"
	"github.com/varve-stream/varve/internal/state/spill"
	"github.com/varve-stream/varve/internal/store/dirbucket"
	"github.com/varve-stream/varve/internal/store/segstore"
	"github.com/varve-stream/varve/internal/testrig/faults"
)

func allocated(do func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func drain(pieces segstore.Pieces) error { return pieces(func([]byte) error { return nil }) }

func copyingIn(dir string) segstore.LargeMerge {
	return segstore.LargeMerge{Dir: dir, Check: drain, Merge: func(from *spill.Spool, _ bool, to io.Writer) error {
		_, err := io.Copy(to, from.Reader())
		return err
	}}
}

func TestLargeStateTakesBoundedMemory(t *testing.T) {
	const coldBytes, limit = 40<<20 + 1, 12 << 20
	ctx, dir, want := t.Context(), t.TempDir(), crc32.NewIEEE()
	bucket := faults.NewBucket(dirbucket.New(t.TempDir()))
	store, cold := segstore.New(bucket, segstore.Options{}), spill.NewSpool(dir)
	defer cold.Close()
	_, err := io.Copy(cold, io.LimitReader(rand.NewChaCha8([32]byte{}), coldBytes))
	require.NoError(t, err)
	nodes := segstore.Nodes{Held: map[string][]byte{"node": []byte("hot")}, Spooled: spill.Spools{"node": cold}, Dir: dir}
	bounded := func(what string, do func() error) {
		require.Less(t, allocated(func() { require.NoError(t, do(), what) }), uint64(limit), what)
	}
	expectMore := func() {
		_, err := io.Copy(want, io.MultiReader(strings.NewReader("hot"), cold.Reader()))
		require.NoError(t, err)
	}
	holdsAll := func(c segstore.Commit) error {
		got := crc32.NewIEEE()
		err := store.Each(ctx, 0, c, nil, func(_ string, piece []byte) error { _, err := got.Write(piece); return err })
		require.Equal(t, want.Sum32(), got.Sum32())
		return err
	}

	expectMore()
	bounded("stage", func() error { return store.Stage(ctx, 0, segstore.FirstStaged, []byte("staged"), nodes) })
	staged, err := store.EpochCommit(ctx, 0, segstore.FirstStaged)
	require.NoError(t, err)
	require.Equal(t, "staged", string(staged.Header))
	require.InDelta(t, coldBytes, staged.Size(), 1000)
	bounded("load what was staged", func() error { return holdsAll(staged) })

	w, outage := store.Own(0, segstore.Commit{}), errors.New("outage")
	bucket.After(func(context.Context, faults.Op, string) error { return outage })
	_, err = w.WriteNodes(ctx, nil, nodes, true)
	require.ErrorIs(t, err, outage)
	bucket.After(nil)
	var c segstore.Commit
	for i := range 2 {
		bounded("write", func() (err error) { c, err = w.WriteNodes(ctx, []byte("header"), nodes, i == 0); return err })
		require.Less(t, c.Segments[len(c.Segments)-1].Size, int64(1000), "the head stays small")
		w.Confirm(c)
	}
	bounded("merge", func() error { return w.MergeLarge(ctx, copyingIn(dir)) })
	c, err = w.Write(ctx, []byte("header"), nil, false)
	require.NoError(t, err)
	require.Len(t, c.Segments, 2)
	w.Confirm(c)
	require.NoError(t, w.Collect(ctx))
	expectMore()
	bounded("load", func() error { return holdsAll(c) })
	bounded("verify", func() error {
		v := store.NewVerifier(func([]byte) error { return nil }, drain)
		checked, err := v.Check(ctx, 0, segstore.LiveEpoch)
		require.True(t, checked.Found)
		require.Empty(t, checked.Damage)
		return err
	})
}

func TestDamageToAStagedSnapshotIsNeverBelieved(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	store := segstore.New(dirbucket.New(dir), segstore.Options{LargeBytes: 1})
	nodes := segstore.Nodes{Held: map[string][]byte{"node": []byte(strings.Repeat("ab", 50))}, Dir: t.TempDir()}
	require.NoError(t, store.Stage(ctx, 0, segstore.FirstStaged, []byte("header"), nodes))
	loaded, err := store.Load(ctx, 0, segstore.FirstStaged)
	require.NoError(t, err)
	require.Equal(t, map[string][]byte{"node": nodes.Held["node"], segstore.HeaderKey: []byte("header")}, loaded)
	path := glob(t, dir, "partitions/0/epochs/*")[0]
	whole, err := os.ReadFile(path)
	require.NoError(t, err)
	for i := range whole {
		flipped := []byte(string(whole))
		flipped[i] ^= 0x10
		for _, data := range [][]byte{flipped, whole[:i]} {
			require.NoError(t, os.WriteFile(path, data, 0o600))
			c, err := store.EpochCommit(ctx, 0, segstore.FirstStaged)
			if err == nil {
				require.Equal(t, "header", string(c.Header))
				err = store.Each(ctx, 0, c, nil, func(string, []byte) error { return nil })
			}
			require.ErrorIs(t, err, frame.ErrCorrupt, "byte %d", i)
		}
	}
}

func TestAFailedSpoolIsNotACorruptStore(t *testing.T) {
	ctx, store := t.Context(), segstore.New(dirbucket.New(t.TempDir()), segstore.Options{MergeAfter: 2})
	w := store.Own(0, segstore.Commit{})
	for range 3 {
		c, err := w.Write(ctx, nil, map[string][]byte{"node": make([]byte, 1<<20)}, false)
		require.NoError(t, err)
		w.Confirm(c)
	}
	garbling := copyingIn(t.TempDir())
	garbling.Merge = func(*spill.Spool, bool, io.Writer) error { return frame.ErrCorrupt }
	for _, how := range []segstore.LargeMerge{copyingIn(filepath.Join(t.TempDir(), "gone")), garbling} {
		err := w.MergeLarge(ctx, how)
		require.ErrorAs(t, err, new(segstore.LocalError))
		require.NotErrorIs(t, err, frame.ErrCorrupt)
	}
	garbling.Check = func(segstore.Pieces) error { return frame.ErrCorrupt }
	require.ErrorIs(t, w.MergeLarge(ctx, garbling), frame.ErrCorrupt)
}

func glob(t *testing.T, dir, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	return paths
}

func TestPackedNodesAreWrittenWithoutACopy(t *testing.T) {
	ctx, store := t.Context(), segstore.New(dirbucket.New(t.TempDir()), segstore.Options{})
	for _, size := range []int{0, 100, 5<<20 + 1, 12 << 20} {
		nodes := map[string][]byte{"a": make([]byte, size), "b": []byte("small")}
		_, _ = rand.NewChaCha8([32]byte{}).Read(nodes["a"])
		var c segstore.Commit
		var err error
		require.Less(t, allocated(func() {
			c, err = store.Own(0, c).WriteNodes(ctx, []byte("header"), segstore.Nodes{Held: nodes, Packed: true}, true)
		}), uint64(2<<20))
		require.NoError(t, err)
		c, err = store.Head(ctx, 0, c.Name)
		require.NoError(t, err)
		got, err := store.Read(ctx, 0, c, nil)
		require.NoError(t, err)
		nodes[segstore.HeaderKey] = []byte("header")
		require.True(t, maps.EqualFunc(nodes, got, bytes.Equal))
	}
}

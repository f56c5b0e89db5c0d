package pebblespill

import (
	"fmt"
	"iter"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"github.com/stretchr/testify/require"
)

func numbered(count int, value []byte) iter.Seq2[[]byte, []byte] {
	return func(yield func(key, value []byte) bool) {
		for i := 0; i < count && yield(fmt.Appendf(nil, "%05d", i), value); {
			i++
		}
	}
}

func TestStoresKeepApartAndForgetWhenClosed(t *testing.T) {
	disk, err := Open(t.TempDir(), 1<<20, nil)
	require.NoError(t, err)
	defer disk.Close()
	a, b := disk.NewStore(), disk.NewStore()
	require.NoError(t, a.Write(numbered(3, []byte("a"))))
	require.NoError(t, b.Write(numbered(3, []byte("b"))))
	require.NoError(t, b.Write(numbered(1, nil)))
	a.Close()
	var got []string
	require.NoError(t, b.Get([][]byte{[]byte("00000"), []byte("00002"), []byte("1")}, func(at int, value []byte) { got = append(got, fmt.Sprint(at, string(value))) }))
	require.NoError(t, b.Scan(nil, []byte("00002"), func(key, _ []byte) bool { got = append(got, string(key)); return true }))
	require.Equal(t, []string{"1b", "00001"}, got)
	require.ErrorIs(t, a.Get([][]byte{[]byte("00001")}, func(int, []byte) {}), errStoreClosed)
}

// Whichever call to the disk is the first to fail, there is no wrong answer, no hang and no exit.
func TestAFailingDiskGivesAnErrorAndNeverAnOldValue(t *testing.T) {
	for failAt, failures := int64(0), 0; ; failAt += 3 {
		var left atomic.Int64
		left.Store(1 << 30)
		disk, err := Open("cache", 1, errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(errorfs.Op) error {
			if left.Add(-1) < 0 {
				return syscall.ENOSPC
			}
			return nil
		})))
		require.NoError(t, err)
		left.Store(failAt)
		store := disk.NewStore()
		for round := byte(0); round < 6 && err == nil; round++ {
			var got []byte
			if err = store.Write(numbered(500, []byte{round})); err == nil {
				err = store.Get([][]byte{[]byte("00400")}, func(_ int, value []byte) { got = append(got, value...) })
			}
			require.True(t, err != nil || got[0] == round)
		}
		if err != nil {
			failures++
			require.ErrorContains(t, err, "no space left on device")
			require.ErrorContains(t, store.Write(numbered(1, nil)), "The committed state is whole")
		}
		store.Close()
		if disk.Close(); err == nil {
			require.Greater(t, failures, 10)
			return
		}
	}
}

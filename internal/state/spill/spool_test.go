package spill

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestASpoolGivesBackItsBytesFromDiskOrMemory(t *testing.T) {
	for _, dir := range []string{"", t.TempDir()} {
		source := rand.NewChaCha8([32]byte{1})
		spool, random, want := NewSpool(dir), rand.New(source), []byte{}
		for _, size := range []int{0, 10, pageBytes - 10, pageBytes, 0, 1, 3*pageBytes + 5, pieceBytes, 700} {
			data := make([]byte, size)
			_, _ = source.Read(data)
			_, err := spool.Write(data)
			require.NoError(t, err)
			want = append(want, data...)

			all, err := spool.Bytes()
			require.NoError(t, err)
			pieces := []byte{}
			require.NoError(t, spool.Each(func(piece []byte) error { pieces = append(pieces, piece...); return nil }))
			require.True(t, string(want) == string(all) && string(want) == string(pieces), "after %d bytes in %q", size, dir)
			for i := 0; i < 20 && len(want) > 0; i++ {
				at := random.IntN(len(want))
				part := make([]byte, 1+random.IntN(len(want)-at))
				_, err := spool.ReadAt(part, int64(at))
				require.NoError(t, err)
				require.True(t, string(want[at:at+len(part)]) == string(part), "%d bytes at %d in %q", len(part), at, dir)
			}
		}
		spool.Close()
	}
}

package codec

import (
	"bytes"
	"runtime"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
)

func TestARecordOverTheLimitTakesLittleMemory(t *testing.T) {
	packed := func(kind string, plain []byte) []byte { return (&compressor{kind: kind}).pack(plain) }
	large := make([]byte, MaxRecordBytes+1)
	var unstated bytes.Buffer
	w, err := zstd.NewWriter(&unstated, zstd.WithEncoderLevel(zstd.SpeedFastest))
	require.NoError(t, err)
	_, err = w.Write(large)
	require.NoError(t, err)
	require.NoError(t, w.Close())
	for _, c := range []struct {
		kind string
		data []byte
	}{
		{"gzip", packed("gzip", large)},
		{"gzip", bytes.Repeat(packed("gzip", large[:1<<20]), 300)},
		{"zstd", packed("zstd", large)},
		{"zstd", unstated.Bytes()},
		{"zstd", bytes.Repeat(packed("zstd", large[:1<<20]), 300)},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := (&compressor{kind: c.kind}).unpack(c.data)
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, err, errTooLarge)
		t.Logf("%s allocated %d KiB", c.kind, (after.TotalAlloc-before.TotalAlloc)>>10)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(MaxRecordBytes/4), c.kind)
	}
}

func TestRecordsUpToTheLimitUnpack(t *testing.T) {
	text := bytes.Repeat([]byte("abcdefgh"), MaxRecordBytes/8)
	for _, kind := range []string{"gzip", "zstd"} {
		packer, unpacker := compressor{kind: kind}, compressor{kind: kind}
		for _, size := range []int{0, 1, 511, 512, 513, 100_000, 7, MaxRecordBytes, 0} {
			plain, err := unpacker.unpack(packer.pack(text[:size]))
			require.NoError(t, err, "%s of %d", kind, size)
			require.True(t, bytes.Equal(text[:size], plain), "%s of %d", kind, size)
		}
		whole := packer.pack(text[:1000])
		_, err := unpacker.unpack(whole[:len(whole)-2])
		require.ErrorContains(t, err, "it is not "+kind)
	}
}

// The race detector takes minutes over these bytes, and no goroutines share them.

//go:build !race

package kafkabatch

import (
	"bytes"
	"io"
	"runtime"
	"testing"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestALargeBatchIsGivenMemoryOnce(t *testing.T) {
	const size = 130 << 20
	plain := appendRecord(nil, kmsg.Record{Value: make([]byte, size)})
	plain = appendRecord(plain, kmsg.Record{OffsetDelta: 1, Value: []byte("after")})
	for codec, writer := range map[kgo.CompressionCodecType]func(io.Writer) io.WriteCloser{
		kgo.CodecGzip: func(to io.Writer) io.WriteCloser { w, _ := gzip.NewWriterLevel(to, gzip.BestSpeed); return w },
		kgo.CodecLz4:  func(to io.Writer) io.WriteCloser { return lz4.NewWriter(to) },
		kgo.CodecZstd: func(to io.Writer) io.WriteCloser {
			w, _ := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest))
			return w
		},
	} {
		var packed bytes.Buffer
		w := writer(&packed)
		_, err := w.Write(plain)
		require.NoError(t, err)
		require.NoError(t, w.Close())
		var u Unpacker
		batch := kmsg.RecordBatch{NumRecords: 2, LastOffsetDelta: 1, Attributes: int16(codec), Records: packed.Bytes()}
		u.Fetched, err = Accept(&kmsg.FetchResponseTopicPartition{RecordBatches: seal(batch)}, 0)
		require.NoError(t, err)

		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		records, _, err := u.Read(2)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		require.Equal(t, size, len(records[0].Value))
		require.Equal(t, "after", string(records[1].Value))
		t.Logf("codec %d allocated %d MiB", codec, (after.TotalAlloc-before.TotalAlloc)>>20)
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(size+8*usualBytes), "codec %d", codec)
	}
}

// A producer at a high level asks for a large window, however little it writes.
func TestASmallBatchMayAskForALargeWindow(t *testing.T) {
	const noStatedSize, window128MiB, lastRawBlockOfTwo = "\x00", "\x88", "\x11\x00\x00"
	in := inflaters.Get().(*inflater)
	plain, err := in.usual([]byte("\x28\xb5\x2f\xfd"+noStatedSize+window128MiB+lastRawBlockOfTwo+"ok"), kgo.CodecZstd)
	require.NoError(t, err)
	require.Equal(t, "ok", string(plain))
}

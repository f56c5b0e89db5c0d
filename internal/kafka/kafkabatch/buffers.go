package kafkabatch

import (
	"bytes"

	"github.com/klauspost/compress/s2"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/base/slicepool"
)

// Buffers gives franz-go's decompressor its memory.
type Buffers struct{ pool slicepool.Pool[byte] }

// GetDecompressBytes is part of kgo.PoolDecompressBytes.
func (b *Buffers) GetDecompressBytes(compressed []byte, codec kgo.CompressionCodecType) []byte {
	const usualRatio = 4
	size := usualRatio * len(compressed)
	// A Snappy block states its size. Java's framing of several starts with 0x82, and does not.
	if codec == kgo.CodecSnappy && !bytes.HasPrefix(compressed, []byte(javaPrefix)) {
		if stated, err := s2.DecodedLen(compressed); err == nil {
			size = min(stated, 8*size)
		}
	}
	return b.pool.Get(size)[:0]
}

// PutDecompressBytes is part of kgo.PoolDecompressBytes.
func (b *Buffers) PutDecompressBytes(used []byte) { b.pool.Put(used) }

var (
	buffers      Buffers
	decompressor = kgo.DefaultDecompressor(&buffers)
)

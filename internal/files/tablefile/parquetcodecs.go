package tablefile

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"
	parquet "github.com/parquet-go/parquet-go/format"
	"github.com/pierrec/lz4/v4"
)

// Neither can fail with these options.
var (
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBufferBytes), zstd.WithDecodeAllCapLimit(true))
		return decoder
	})
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1))
		return encoder
	})
)

// unpack returns the size bytes that a page holds, and never gives memory to more.
// The result has no spare capacity, so slicing past its end panics.
func unpack(codec parquet.CompressionCodec, packed []byte, size int) (_ []byte, err error) {
	if codec == parquet.Uncompressed {
		return packed, nil
	} else if size == 0 {
		return nil, nil
	}
	plain := make([]byte, bounded(size))
	got := 0
	switch codec {
	case parquet.Snappy:
		if got, err = snappy.DecodedLen(packed); got == size {
			_, err = snappy.Decode(plain, packed)
		}
	case parquet.Zstd:
		plain, err = zstdDecoder().DecodeAll(packed, plain[:0])
		got = len(plain)
	case parquet.Gzip:
		var from io.Reader
		if from, err = gzip.NewReader(bytes.NewReader(packed)); err == nil {
			got, err = readStream(from, plain)
		}
	case parquet.Brotli:
		got, err = readStream(brotli.NewReader(bytes.NewReader(packed)), plain)
	case parquet.Lz4, parquet.Lz4Raw:
		// Under the older name, Java's writers frame their blocks and others do not.
		if codec == parquet.Lz4 && unpackHadoop(packed, plain) {
			return plain, nil
		}
		got, err = lz4.UncompressBlock(packed, plain)
	default:
		return nil, fmt.Errorf("it is compressed with %s: write it with zstd, Snappy, gzip, Brotli or LZ4", codec)
	}
	if err != nil {
		return nil, fmt.Errorf("unpacking a page: %w", err)
	} else if got != size {
		return nil, fmt.Errorf("a page does not unpack to the %d bytes that it states", size)
	}
	return plain[:size:size], nil
}

// readStream reads a byte beyond plain, to reach the checksum or find that there is more.
func readStream(from io.Reader, plain []byte) (int, error) {
	got, err := io.ReadFull(from, plain)
	if err != nil {
		return got, err
	}
	more, err := io.Copy(io.Discard, io.LimitReader(from, 1))
	return got + int(more), err
}

// unpackHadoop reports whether packed is frames that fill plain. A frame is
// its unpacked size, and then LZ4 blocks that each follow their own size.
func unpackHadoop(packed, plain []byte) bool {
	next := func() (size int) {
		if len(packed) < 4 {
			return -1
		}
		size, packed = int(binary.BigEndian.Uint32(packed)), packed[4:]
		return size
	}
	for len(packed) > 0 {
		left := next()
		if left < 0 || left > len(plain) {
			return false
		}
		for left > 0 {
			size := next()
			if size <= 0 || size > len(packed) {
				return false
			}
			got, err := lz4.UncompressBlock(packed[:size], plain[:left])
			if err != nil {
				return false
			}
			packed, plain, left = packed[size:], plain[got:], left-got
		}
	}
	return len(plain) == 0
}

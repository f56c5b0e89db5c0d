package arrowipc

import (
	"bytes"
	"errors"
	"io"

	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

const uncompressed, lz4Frame, zstdFrame = -1, 0, 1

func codecOf(compression table) int {
	if compression.data == nil {
		return uncompressed
	}
	codec := compression.number(0, 1, lz4Frame)
	if codec != lz4Frame && codec != zstdFrame || compression.number(1, 1, 0) != 0 {
		refuse("its compression is unknown: use lz4, zstd or none")
	}
	return codec
}

// inflater decompresses one stream's buffers into memory that the next stream reuses.
type inflater struct {
	room   []byte
	total  int
	source bytes.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

func (in *inflater) reset() { in.room, in.total = in.room[:0], 0 }

func (in *inflater) inflate(buffer []byte, codec, limit int) []byte {
	if len(buffer) == 0 {
		return nil
	}
	if len(buffer) < 8 {
		refuse("a compressed buffer is cut short")
	}
	size, packed := signed(buffer[:8]), buffer[8:]
	switch {
	case size == uncompressed:
		return packed
	case size == 0:
		return nil
	case size < 0:
		refuse("a compressed buffer has a negative length")
	case size > limit-in.total:
		refuseSize(limit)
	}
	// One spare byte shows a buffer that is longer than it says.
	in.total += size
	if size >= cap(in.room)-len(in.room) {
		in.room = make([]byte, 0, min(2*in.total, limit)+1) // Earlier buffers keep the old room alive.
	}
	start := len(in.room)
	in.room = in.room[:start+size]
	out, err := in.decompress(packed, codec, in.room[start:start+size+1:start+size+1])
	if err != nil {
		refuse("a compressed buffer is damaged: %w", err)
	} else if len(out) != size {
		refuse("a compressed buffer does not hold the %d bytes that it says", size)
	}
	return out[:size:size]
}

func (in *inflater) decompress(packed []byte, codec int, out []byte) (_ []byte, err error) {
	if codec == zstdFrame {
		if in.zstd == nil {
			if in.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true)); err != nil {
				return nil, err
			}
		}
		return in.zstd.DecodeAll(packed, out[:0])
	}
	if in.lz4 == nil {
		in.lz4 = lz4.NewReader(nil)
	}
	in.source.Reset(packed)
	in.lz4.Reset(&in.source)
	filled := 0
	for filled < len(out) && err == nil {
		var count int
		count, err = in.lz4.Read(out[filled:])
		filled += count
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return out[:filled], err
}

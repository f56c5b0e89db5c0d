package kafkabatch

import (
	"bytes"
	"errors"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
	"github.com/twmb/franz-go/pkg/kgo"
)

const (
	// usualBytes is how far a batch's buffer grows by guessing, which leaves several times its size as garbage.
	usualBytes = 16 << 20
	// maxBytes is the most that Kafka's format lets a batch hold.
	maxBytes = math.MaxInt32
)

var errTooLarge = errors.New("it holds more than 2 GiB, which no Kafka batch may: delete it, or start after it")

var inflaters = sync.Pool{New: func() any {
	usualZstd, _ := zstd.NewReader(nil, zstd.WithDecoderLowmem(true), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(usualBytes)) // the options are valid
	return &inflater{lz4: lz4.NewReader(nil), usualZstd: usualZstd}
}}

// cappedZstd is bounded by the buffer that it is given.
var cappedZstd = sync.OnceValue(func() *zstd.Decoder {
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderLowmem(true), zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true)) // the options are valid
	return decoder
})

// inflater decompresses the codecs that need not state their size. Its decoders start no goroutines, so none needs closing.
type inflater struct {
	from      bytes.Reader
	gzip      gzip.Reader
	lz4       *lz4.Reader
	usualZstd *zstd.Decoder
}

// Decompressor measures a large batch before it gives it memory. It is a kgo.Decompressor.
type Decompressor struct{}

// Decompress unpacks a batch whole even if a record in it is over the limit, as the others must still be read.
func (Decompressor) Decompress(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	if codec != kgo.CodecGzip && codec != kgo.CodecLz4 && codec != kgo.CodecZstd {
		return decompressor.Decompress(packed, codec)
	}
	in := inflaters.Get().(*inflater)
	defer inflaters.Put(in)
	defer in.from.Reset(nil)
	plain, err := in.usual(packed, codec)
	if len(plain) > usualBytes || errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return in.large(packed, codec)
	}
	return plain, err
}

// usual gives up after usualBytes.
func (in *inflater) usual(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	room := buffers.GetDecompressBytes(packed[:min(len(packed), usualBytes/4)], codec)
	if codec == kgo.CodecZstd {
		return in.unzstd(packed, room)
	}
	stream, err := in.open(packed, codec)
	if err != nil {
		return nil, err
	}
	plain := bytes.NewBuffer(room)
	_, err = plain.ReadFrom(io.LimitReader(stream, usualBytes+1))
	return plain.Bytes(), err
}

func (in *inflater) unzstd(packed, room []byte) ([]byte, error) {
	plain, err := in.usualZstd.DecodeAll(packed, room)
	if !errors.Is(err, zstd.ErrWindowSizeExceeded) {
		return plain, err
	}
	// The decoder's limit bounds the window too, and a high level asks for a large one however little it holds.
	scratch := buffers.pool.Get(usualBytes)
	defer buffers.pool.Put(scratch)
	if plain, err = cappedZstd().DecodeAll(packed, scratch[:0]); err != nil {
		return nil, err
	}
	return append(room, plain...), nil
}

// large reads a batch once to measure it, and again into a buffer of that size.
func (in *inflater) large(packed []byte, codec kgo.CompressionCodecType) ([]byte, error) {
	stream, err := in.open(packed, codec)
	if err != nil {
		return nil, err
	}
	size, err := io.Copy(io.Discard, io.LimitReader(stream, maxBytes+1))
	if err != nil {
		return nil, err
	}
	if size > maxBytes {
		return nil, errTooLarge
	}
	if stream, err = in.open(packed, codec); err != nil {
		return nil, err
	}
	plain := make([]byte, size)
	_, err = io.ReadFull(stream, plain)
	return plain, err
}

func (in *inflater) open(packed []byte, codec kgo.CompressionCodecType) (io.Reader, error) {
	in.from.Reset(packed)
	switch codec {
	case kgo.CodecGzip:
		return &in.gzip, in.gzip.Reset(&in.from)
	case kgo.CodecLz4:
		in.lz4.Reset(&in.from)
		return in.lz4, nil
	}
	// It is not kept, as it holds a window of whatever size the batch asks for.
	return zstd.NewReader(&in.from, zstd.WithDecoderLowmem(true), zstd.WithDecoderConcurrency(1))
}

package codec

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

var errTooLarge = fmt.Errorf("it is over the limit of %d MiB", MaxRecordBytes>>20)

// Neither can fail with these options.
var (
	zstdDecoder = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxRecordBytes), zstd.WithDecoderConcurrency(0))
		return decoder
	})
	zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithZeroFrames(true))
		return encoder
	})
)

// compressor packs or unpacks one record at a time. What it returns is valid until the next call.
type compressor struct {
	kind   string
	from   bytes.Reader
	buffer bytes.Buffer
	spare  []byte
	reader *gzip.Reader
	writer *gzip.Writer
}

func (c *compressor) unpack(data []byte) (plain []byte, err error) {
	switch c.kind {
	case "gzip":
		plain, err = c.gunzip(data)
	case "zstd":
		if plain, err = zstdDecoder().DecodeAll(data, c.spare[:0]); err == nil {
			c.spare = plain
		}
	default:
		plain = data
	}
	switch {
	case len(plain) > MaxRecordBytes || errors.Is(err, zstd.ErrDecoderSizeExceeded):
		return nil, errTooLarge
	case err != nil:
		return nil, fmt.Errorf("it is not %s: %w", c.kind, err)
	}
	return plain, nil
}

func (c *compressor) gunzip(data []byte) ([]byte, error) {
	if c.reader == nil {
		c.reader = new(gzip.Reader)
	}
	c.from.Reset(data)
	c.buffer.Reset()
	err := c.reader.Reset(&c.from)
	if err == nil {
		_, err = c.buffer.ReadFrom(io.LimitReader(c.reader, MaxRecordBytes+1))
	}
	return c.buffer.Bytes(), err
}

func (c *compressor) pack(plain []byte) []byte {
	switch c.kind {
	case "zstd":
		c.spare = zstdEncoder().EncodeAll(plain, c.spare[:0])
		return c.spare
	case "gzip":
		if c.writer == nil {
			c.writer = gzip.NewWriter(nil)
		}
		c.buffer.Reset()
		c.writer.Reset(&c.buffer)
		_, _ = c.writer.Write(plain) // a buffer takes everything
		_ = c.writer.Close()
		return c.buffer.Bytes()
	}
	return plain
}

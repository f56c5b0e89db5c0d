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
		decoder, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(MaxRecordBytes), zstd.WithDecoderConcurrency(0), zstd.WithDecodeAllCapLimit(true))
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
		plain, err = c.unzstd(data)
	default:
		plain = data
	}
	switch {
	case len(plain) > MaxRecordBytes || errors.Is(err, errTooLarge) || errors.Is(err, zstd.ErrDecoderSizeExceeded):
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
	for {
		c.from.Reset(data)
		if err := c.reader.Reset(&c.from); err != nil {
			return nil, err
		}
		plain := c.spare[:0]
		for len(plain) < cap(plain) {
			n, err := c.reader.Read(plain[len(plain):cap(plain)])
			plain = plain[:len(plain)+n]
			if errors.Is(err, io.EOF) {
				return plain, nil
			}
			if err != nil {
				return nil, err
			}
		}
		if err := c.makeRoom(len(plain), c.reader); err != nil {
			return nil, err
		}
	}
}

func (c *compressor) unzstd(data []byte) ([]byte, error) {
	plain, err := zstdDecoder().DecodeAll(data, c.spare[:0])
	if !errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return plain, err
	}
	var header zstd.Header
	if header.Decode(data) == nil && header.FrameContentSize > MaxRecordBytes {
		return nil, errTooLarge
	}
	c.from.Reset(data)
	stream, err := zstd.NewReader(&c.from, zstd.WithDecoderMaxMemory(MaxRecordBytes), zstd.WithDecoderConcurrency(1), zstd.WithDecoderLowmem(true))
	if err != nil {
		return nil, err
	}
	defer stream.Close()
	if err := c.makeRoom(0, stream); err != nil {
		return nil, err
	}
	return zstdDecoder().DecodeAll(data, c.spare[:0])
}

// makeRoom measures the rest of a record that has outgrown spare, without keeping it, so that one over the limit takes no memory.
func (c *compressor) makeRoom(read int, rest io.Reader) error {
	unread, err := io.Copy(io.Discard, io.LimitReader(rest, int64(MaxRecordBytes+1-read)))
	size := read + int(unread)
	if size > MaxRecordBytes {
		return errTooLarge
	}
	if err != nil {
		return err
	}
	// The margin keeps records that grow slowly from each being read twice.
	c.spare = make([]byte, 0, min(size+size/4, MaxRecordBytes)+bytes.MinRead)
	return nil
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

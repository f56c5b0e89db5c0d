package avrocodec

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zstd"

	"github.com/varve-stream/varve/internal/encoding/codec"
)

var errBlockTooLarge = fmt.Errorf("it is larger than %d bytes: write the file with smaller blocks", codec.MaxRecordBytes)

// decompressor expands the blocks of one container file.
type decompressor struct {
	// expand returns bytes that last until the next call.
	expand func(block []byte) ([]byte, error)
	out    []byte
	zstd   *zstd.Decoder
}

func (d *decompressor) open(name string) (err error) {
	switch name {
	case "null":
		d.expand = func(block []byte) ([]byte, error) { return block, nil }
	case "deflate":
		d.expand = d.inflate
	case "snappy":
		d.expand = d.unsnappy
	case "zstandard":
		d.expand = d.unzstd
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(codec.MaxRecordBytes))
	default:
		err = fmt.Errorf("codec %.48q is not supported: write the file with null, deflate, snappy or zstandard", name)
	}
	return err
}

func (d *decompressor) close() {
	if d.zstd != nil {
		d.zstd.Close()
	}
}

func (d *decompressor) inflate(block []byte) ([]byte, error) {
	out := bytes.NewBuffer(d.out[:0])
	_, err := out.ReadFrom(io.LimitReader(flate.NewReader(bytes.NewReader(block)), codec.MaxRecordBytes+1))
	d.out = out.Bytes()
	if len(d.out) > codec.MaxRecordBytes {
		return nil, errBlockTooLarge
	}
	return d.out, err
}

func (d *decompressor) unsnappy(block []byte) (_ []byte, err error) {
	end := len(block) - crc32.Size
	if end < 0 {
		return nil, io.ErrUnexpectedEOF
	}
	if size, err := snappy.DecodedLen(block[:end]); err == nil && size > codec.MaxRecordBytes {
		return nil, errBlockTooLarge
	}
	if d.out, err = snappy.Decode(d.out[:cap(d.out)], block[:end]); err != nil {
		return nil, err
	}
	if crc32.ChecksumIEEE(d.out) != binary.BigEndian.Uint32(block[end:]) {
		return nil, errors.New("its checksum is wrong: the file is damaged")
	}
	return d.out, nil
}

func (d *decompressor) unzstd(block []byte) (_ []byte, err error) {
	if d.out, err = d.zstd.DecodeAll(block, d.out[:0]); errors.Is(err, zstd.ErrDecoderSizeExceeded) {
		return nil, errBlockTooLarge
	}
	return d.out, err
}

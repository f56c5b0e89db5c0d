package kafkabatch

import (
	"bytes"
	"encoding/binary"

	"github.com/klauspost/compress/s2"

	"github.com/varve-stream/varve/internal/base/unsnap"
)

// Java's framing is a header, and then blocks that each follow their length.
const javaPrefix, javaHeaderBytes = "\x82SNAPPY\x00", 16

// unsnappy decodes a block, or several in Java's framing. It leaves what is damaged or large to franz-go.
func unsnappy(packed []byte) (plain []byte, ok bool) {
	total := 0
	if !eachBlock(packed, func(_ []byte, size int) bool { total += size; return total <= usualBytes }) {
		return nil, false
	}
	plain = buffers.pool.Get(total)
	rest := plain
	return plain, eachBlock(packed, func(block []byte, size int) bool {
		room := rest[:size]
		rest = rest[size:]
		return unsnap.Decode(room, block) == nil
	})
}

// eachBlock gives each with its decoded size, and reports whether it reached the end.
func eachBlock(packed []byte, each func(block []byte, size int) bool) bool {
	sized := func(block []byte) bool {
		size, err := s2.DecodedLen(block)
		return err == nil && size <= usualBytes && each(block, size)
	}
	if len(packed) <= javaHeaderBytes || !bytes.HasPrefix(packed, []byte(javaPrefix)) {
		return sized(packed)
	}
	for packed = packed[javaHeaderBytes:]; len(packed) >= 4; {
		end := 4 + uint64(binary.BigEndian.Uint32(packed))
		if end > uint64(len(packed)) || !sized(packed[4:end]) {
			return false
		}
		packed = packed[end:]
	}
	return len(packed) == 0
}

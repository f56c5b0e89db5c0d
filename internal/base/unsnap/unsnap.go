// Package unsnap decodes Snappy blocks.
//
// Records compress to short elements of mixed kinds, on which a decoder that branches by kind and
// size mostly guesses wrong. The AVX2 loop here treats all the usual ones alike. Other processors use s2.
package unsnap

import (
	"encoding/binary"

	"github.com/klauspost/compress/s2"
)

const (
	// worthwhile is the size from which a block has enough beside its two ends, which go an element at a time.
	worthwhile = 2 << 10
	// margin is the most that a turn of the loop touches: it moves up to 64 bytes for each of two elements, whatever their sizes.
	margin = 128

	// An element's kind is in the low two bits of its first byte, the tag.
	literal, copy1, copy2, copy4 = 0, 1, 2, 3
	// longLiteral and above, in the other six, count the bytes that hold a literal's size.
	longLiteral = 60
)

// tagTable describes each tag. A copy's offset is the four bytes after its tag, under mask, plus high.
// That gives 0 for a literal or the rare copy with four bytes of offset.
type tagTable struct{ size, mask, high [256]uint32 }

var tags = func() (t tagTable) {
	for tag := range uint32(256) {
		t.size[tag] = 1 + tag>>2
		switch tag & 3 {
		case copy1:
			t.size[tag], t.mask[tag], t.high[tag] = 4+tag>>2&7, 0xff, tag>>5<<8
		case copy2:
			t.mask[tag] = 0xffff
		}
	}
	return t
}()

// Decode fills plain, which has the size that the block states. It takes and refuses just what s2 does.
func Decode(plain, block []byte) error {
	if available && len(plain) >= worthwhile && decode(plain, block) {
		return nil
	}
	_, err := s2.Decode(plain, block)
	return err
}

func decode(plain, block []byte) (ok bool) {
	size, read := binary.Uvarint(block)
	if read <= 0 || read > binary.MaxVarintLen32 || size != uint64(len(plain)) {
		return false
	}
	written := 0
	for {
		if written+margin < len(plain) && read+margin < len(block) {
			written, read = decodeVector(plain, block, written, read, &tags)
		}
		if read == len(block) {
			return written == len(plain)
		}
		if written, read, ok = element(plain, block, written, read); !ok {
			return false
		}
	}
}

// element decodes any one.
func element(plain, block []byte, written, read int) (nowWritten, nowRead int, ok bool) {
	tag := block[read]
	kind, extra := tag&3, [...]int{literal: max(0, int(tag>>2)+1-longLiteral), copy1: 1, copy2: 2, copy4: 4}[tag&3]
	if read += 1 + extra; read > len(block) {
		return 0, 0, false
	}
	size, number, room := uint64(tags.size[tag]), uint64(0), plain[written:]
	for i, b := range block[read-extra : read] {
		number |= uint64(b) << (8 * i)
	}
	if kind == literal {
		if extra > 0 {
			size = number + 1
		}
		if size > uint64(min(len(room), len(block)-read)) {
			return 0, 0, false
		}
		copied := copy(room[:size], block[read:])
		return written + copied, read + copied, true
	}
	offset := number + uint64(tags.high[tag])
	if offset == 0 || offset > uint64(written) || size > uint64(len(room)) {
		return 0, 0, false
	}
	for from, end := written-int(offset), written+int(size); written < end; { // a copy may run into itself
		written += copy(plain[written:end], plain[from:written])
	}
	return written, read, true
}

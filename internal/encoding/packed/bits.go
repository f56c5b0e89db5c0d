package packed

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	// Each block of integers has a width of its own, so that an outlier widens few others.
	blockInts = 128
	// mostShifted is the widest value that one word read from any byte holds, whichever bit it starts at.
	mostShifted = 56
)

func appendInts(dst []byte, values []int64) []byte {
	for block := range slices.Chunk(values, blockInts) {
		least, most := block[0], block[0]
		for _, value := range block {
			least, most = min(least, value), max(most, value)
		}
		width := uint(bits.Len64(uint64(most - least)))
		if width > mostShifted {
			width = 64
		}
		dst = append(binary.AppendVarint(dst, least), byte(width))
		if size := blockBytes(len(block), width); size > 0 {
			dst = withRoom(dst, size+8)
			pack(dst[len(dst):len(dst)+size+8], block, least, width)
			dst = dst[:len(dst)+size]
		}
	}
	return dst
}

func blockBytes(count int, width uint) int { return (count*int(width) + 7) / 8 }

// pack writes whole words, so into has one to spare.
func pack(into []byte, block []int64, least int64, width uint) {
	var word uint64
	var held uint
	for _, value := range block {
		distance := uint64(value - least)
		word |= distance << (held & 63)
		if held += width; held >= 64 {
			binary.LittleEndian.PutUint64(into, word)
			held -= 64
			into, word = into[8:], distance>>(width-held)
		}
	}
	binary.LittleEndian.PutUint64(into, word)
}

func (r *Reader) ints(count int) []int64 {
	const leastBlockBytes = 2
	if !r.require(count/blockInts <= len(r.rest)/leastBlockBytes) {
		return nil
	}
	values := r.integers.take(count)
	for block := range slices.Chunk(values, blockInts) {
		least, width := r.signed(), uint(r.byte())
		if !r.require(width <= mostShifted || width == 64) {
			return nil
		}
		copy(r.padded[:], r.take(blockBytes(len(block), width)))
		mask, at := uint64(1)<<width-1, uint(0)
		for i := range block {
			block[i] = least + int64(binary.LittleEndian.Uint64(r.padded[at/8:at/8+8])>>(at&7)&mask)
			at += width
		}
	}
	return values
}

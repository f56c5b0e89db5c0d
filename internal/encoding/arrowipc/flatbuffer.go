package arrowipc

import (
	"encoding/binary"
	"unsafe"
)

// table is a FlatBuffers table whose every read is checked. The zero table has no fields.
type table struct {
	data  []byte
	start int
	slots []byte
}

func part(data []byte, start, size int) []byte {
	if start < 0 || size < 0 || size > len(data)-start {
		refuse("its metadata is damaged: an offset points outside it")
	}
	return data[start : start+size : start+size]
}

// signed reads a little-endian integer of 1, 2, 4 or 8 bytes.
func signed(b []byte) int {
	switch len(b) {
	case 1:
		return int(int8(b[0]))
	case 2:
		return int(int16(binary.LittleEndian.Uint16(b)))
	case 4:
		return int(int32(binary.LittleEndian.Uint32(b)))
	}
	return int(binary.LittleEndian.Uint64(b))
}

// cast shows bytes as numbers. They may be unaligned, which amd64 and arm64 allow.
func cast[T any](b []byte) []T {
	var zero T
	count := len(b) / int(unsafe.Sizeof(zero))
	if count == 0 {
		return nil
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), count)
}

func follow(data []byte, at int) int { return at + int(binary.LittleEndian.Uint32(part(data, at, 4))) }

// tableAt returns the table that the offset at the given position points to.
func tableAt(data []byte, at int) table {
	start := follow(data, at)
	vtable := start - signed(part(data, start, 4))
	size := int(binary.LittleEndian.Uint16(part(data, vtable, 2)))
	return table{data, start, part(data, vtable+4, size-4)}
}

// position returns where a field is, or 0 if it is absent.
func (t table) position(slot int) int {
	if 2*slot+2 <= len(t.slots) {
		if offset := binary.LittleEndian.Uint16(t.slots[2*slot:]); offset != 0 {
			return t.start + int(offset)
		}
	}
	return 0
}

func (t table) number(slot, width, absent int) int {
	if at := t.position(slot); at != 0 {
		return signed(part(t.data, at, width))
	}
	return absent
}

func (t table) table(slot int) table {
	if at := t.position(slot); at != 0 {
		return tableAt(t.data, at)
	}
	return table{}
}

// vector returns the bytes of a vector's elements, and where they start.
func (t table) vector(slot, width int) (elements []byte, start int) {
	at := t.position(slot)
	if at == 0 {
		return nil, 0
	}
	at = follow(t.data, at)
	return part(t.data, at+4, width*signed(part(t.data, at, 4))), at + 4
}

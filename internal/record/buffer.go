package record

import (
	"encoding/binary"
	"iter"
	"slices"
	"sync"
)

const blockBytes = 64 << 10

var spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

// Buffer holds records to write, packed into blocks, so that a record costs no
// allocation and gives the garbage collector nothing to follow. The zero value is empty.
type Buffer struct {
	blocks [][]byte
	topics []string
	count  int
}

// Len returns the number of records.
func (b *Buffer) Len() int { return b.count }

// Add appends a copy of a record.
func (b *Buffer) Add(r Out) {
	topic := slices.Index(b.topics, r.Topic)
	if topic < 0 {
		topic, b.topics = len(b.topics), append(b.topics, r.Topic)
	}
	size := 6*binary.MaxVarintLen64 + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += 2*binary.MaxVarintLen64 + len(h.Key) + len(h.Value)
	}
	block := b.room(size)
	packed := *block
	for _, n := range [...]int64{int64(topic), int64(r.Partition), r.TimestampMs, int64(len(r.Headers))} {
		packed = binary.AppendVarint(packed, n)
	}
	packed = pack(pack(packed, r.Key), r.Value)
	for _, h := range r.Headers {
		packed = pack(append(binary.AppendVarint(packed, int64(len(h.Key))), h.Key...), h.Value)
	}
	*block = packed
	b.count++
}

func (b *Buffer) room(size int) *[]byte {
	if last := len(b.blocks) - 1; last >= 0 && size <= cap(b.blocks[last])-len(b.blocks[last]) {
		return &b.blocks[last]
	}
	if size > blockBytes {
		b.blocks = append(b.blocks, make([]byte, 0, size))
	} else {
		b.blocks = append(b.blocks, spareBlocks.Get().(*[blockBytes]byte)[:0])
	}
	return &b.blocks[len(b.blocks)-1]
}

// pack spells nil as a length of -1.
func pack(dst, data []byte) []byte {
	if data == nil {
		return binary.AppendVarint(dst, -1)
	}
	return append(binary.AppendVarint(dst, int64(len(data))), data...)
}

// unpacker is what is left of a block.
type unpacker []byte

func (u *unpacker) number() int64 {
	n, width := binary.Varint(*u)
	*u = (*u)[width:]
	return n
}

func (u *unpacker) bytes() (data []byte) {
	if length := u.number(); length >= 0 {
		data, *u = (*u)[:length:length], (*u)[length:]
	}
	return data
}

// All yields the records in order. Their bytes are valid until Recycle.
func (b *Buffer) All() iter.Seq[Out] {
	return func(yield func(Out) bool) {
		for _, block := range b.blocks {
			for u := unpacker(block); len(u) > 0; {
				r := Out{Topic: b.topics[u.number()], Partition: int32(u.number()), TimestampMs: u.number()}
				headers := u.number()
				r.Key, r.Value = u.bytes(), u.bytes()
				for range headers {
					r.Headers = append(r.Headers, Header{string(u.bytes()), u.bytes()})
				}
				if !yield(r) {
					return
				}
			}
		}
	}
}

// Recycle empties the buffer, and lets another overwrite its records' bytes.
func (b *Buffer) Recycle() {
	for _, block := range b.blocks {
		if cap(block) == blockBytes {
			spareBlocks.Put((*[blockBytes]byte)(block[:blockBytes]))
		}
	}
	*b = Buffer{}
}

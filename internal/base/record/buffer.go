package record

import (
	"encoding/binary"
	"iter"
	"math"
	"slices"
	"sync"

	"github.com/varve-stream/varve/internal/base/slicepool"
)

const (
	blockBytes = 64 << 10
	// A record starts with its topic, partition, timestamp and number of headers. Varints would cost more time than they save room.
	fixedBytes  = 4 + 4 + 8 + 4
	lengthBytes = 4
	// A partition gets one batch a round trip, so they should be large. Packing mostBlocks takes about 15 ms.
	batchBlocks, mostBlocks = 12, 128
)

var native = binary.LittleEndian

var spareBlocks = sync.Pool{New: func() any { return new([blockBytes]byte) }}

var spareBatches slicepool.Pool[byte]

// BatchBytes returns memory for a batch, which a Buffer that holds it will recycle.
func BatchBytes(n int) []byte { return spareBatches.Get(n) }

// Buffer holds records to write, laid flat in blocks, so that a record costs no
// allocation and gives the garbage collector nothing to follow. The zero value is empty.
type Buffer struct {
	// Pack, if not nil, is given the loose records when they are many, while they are still in the processor's cache.
	// It returns them all as batches, or none.
	Pack func(*Buffer) []Batch

	batches []Batch
	blocks  [][]byte
	topics  []string
	count   int
	// packAt is how many blocks should give batches of a good size.
	packAt int
}

// Len returns the number of records.
func (b *Buffer) Len() int { return b.count }

// Batches returns the records that Pack has taken, which come before the loose ones.
func (b *Buffer) Batches() []Batch { return b.batches }

// Topics returns those that have records.
func (b *Buffer) Topics() []string { return b.topics }

// Add appends a copy of a record.
func (b *Buffer) Add(r Out) {
	topic := slices.Index(b.topics, r.Topic)
	if topic < 0 {
		topic, b.topics = len(b.topics), append(b.topics, r.Topic)
	}
	size := fixedBytes + 2*lengthBytes + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += 2*lengthBytes + len(h.Key) + len(h.Value)
	}
	block := b.room(size)
	flat := native.AppendUint32(native.AppendUint32(*block, uint32(topic)), uint32(r.Partition))
	flat = native.AppendUint32(native.AppendUint64(flat, uint64(r.TimestampMs)), uint32(len(r.Headers)))
	flat = appendSized(appendSized(flat, r.Key), r.Value)
	for _, h := range r.Headers {
		flat = appendSized(append(native.AppendUint32(flat, uint32(len(h.Key))), h.Key...), h.Value)
	}
	*block = flat
	b.count++
}

func (b *Buffer) room(size int) *[]byte {
	if last := len(b.blocks) - 1; last >= 0 && size <= cap(b.blocks[last])-len(b.blocks[last]) {
		return &b.blocks[last]
	}
	if b.Pack != nil && len(b.blocks) >= max(b.packAt, batchBlocks) {
		b.packLoose()
	}
	if size > blockBytes {
		b.blocks = append(b.blocks, make([]byte, 0, size))
	} else {
		b.blocks = append(b.blocks, spareBlocks.Get().(*[blockBytes]byte)[:0])
	}
	return &b.blocks[len(b.blocks)-1]
}

func (b *Buffer) packLoose() {
	batches := b.Pack(b)
	if len(batches) == 0 {
		b.packAt = 2 * len(b.blocks)
		return
	}
	b.batches, b.packAt = append(b.batches, batches...), min(len(batches)*batchBlocks, mostBlocks)
	b.dropLoose()
}

// appendSized spells nil as a length of -1.
func appendSized(dst, data []byte) []byte {
	if data == nil {
		return native.AppendUint32(dst, math.MaxUint32)
	}
	return append(native.AppendUint32(dst, uint32(len(data))), data...)
}

func cutSized(flat []byte) (data, rest []byte) {
	length, rest := native.Uint32(flat), flat[lengthBytes:]
	if length == math.MaxUint32 {
		return nil, rest
	}
	return rest[:length:length], rest[length:]
}

// All yields the loose records in order. Their bytes are valid until Recycle.
func (b *Buffer) All() iter.Seq[Out] {
	return func(yield func(Out) bool) {
		for _, rest := range b.blocks {
			for len(rest) > 0 {
				r := Out{Topic: b.topics[native.Uint32(rest)], Partition: int32(native.Uint32(rest[4:])), TimestampMs: int64(native.Uint64(rest[8:]))}
				headers := native.Uint32(rest[16:])
				r.Key, rest = cutSized(rest[fixedBytes:])
				r.Value, rest = cutSized(rest)
				for range headers {
					var name, value []byte
					name, rest = cutSized(rest)
					value, rest = cutSized(rest)
					r.Headers = append(r.Headers, Header{string(name), value})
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
	for _, batch := range b.batches {
		spareBatches.Put(batch.Bytes)
	}
	b.dropLoose()
	*b = Buffer{}
}

func (b *Buffer) dropLoose() {
	for _, block := range b.blocks {
		if cap(block) == blockBytes {
			spareBlocks.Put((*[blockBytes]byte)(block[:blockBytes]))
		}
	}
	b.blocks = nil
}

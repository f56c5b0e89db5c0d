package kafkabatch

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/slicepool"
)

const (
	batchHeaderBytes = 61
	// batchBytes is the most that a batch of several records holds before compression.
	batchBytes = 1 << 20
	// mostOpenBytes bounds the batches that are being filled, however many partitions there are.
	mostOpenBytes = 16 << 20
)

// Layout is what packing needs to know of a topic.
type Layout struct {
	Partitions int32
	// MaxBytes bounds a batch before compression, since a topic may store it uncompressed.
	MaxBytes int
}

// Packer spells records straight into batches. Each partition's records keep their order.
// It can be used again after Finish, and belongs to one goroutine at a time.
type Packer struct {
	// Compressor is nil for none.
	Compressor kgo.Compressor
	// Layout must know every topic that is added, and never give it fewer partitions than before.
	Layout func(topic string) Layout

	open      map[string][]openBatch
	openBytes int
	closed    []record.Batch
	scratch   bytes.Buffer
	// These are for the topic of the last record.
	topic    string
	batches  []openBatch
	maxBytes int
}

type openBatch struct {
	record.Batch
	plain []byte
	// lastBytes is the size of the last batch here, and so a good guess at the next.
	lastBytes int
}

var sparePlain slicepool.Pool[byte]

// Add adds a record, with some marks after its own headers. NowMs stands in for a timestamp of 0.
func (p *Packer) Add(r *record.Out, marks []record.Header, nowMs int64) {
	if r.Topic != p.topic {
		p.turnTo(r.Topic)
	}
	partition, at := r.Place(int32(len(p.batches))), r.TimestampMs
	if at == 0 {
		at = nowMs
	}
	b := &p.batches[partition]
	size := sizedLen(r.Key) + sizedLen(r.Value) + kbin.VarintLen(int32(len(r.Headers)+len(marks))) + headersLen(r.Headers) + headersLen(marks)
	const mostBeforeKey = 1 + 2*binary.MaxVarintLen32 + binary.MaxVarintLen64
	if batchHeaderBytes+len(b.plain)+mostBeforeKey+size > p.maxBytes {
		p.close(b)
	} else if p.openBytes > mostOpenBytes {
		p.closeAll()
	}
	if b.Count == 0 {
		b.Batch = record.Batch{Topic: r.Topic, Partition: partition, Marks: marks, FirstMs: at, EarliestMs: at, LatestMs: at}
	}
	size += 1 + kbin.VarlongLen(at-b.FirstMs) + kbin.VarintLen(b.Count)
	p.openBytes += kbin.VarintLen(int32(size)) + size
	if need := len(b.plain) + binary.MaxVarintLen32 + size; need > cap(b.plain) {
		smaller := b.plain
		b.plain = append(sparePlain.Get(max(need, b.lastBytes))[:0], smaller...)
		sparePlain.Put(smaller)
	}
	plain := append(appendVarint(b.plain, int64(size)), 0) // no attribute is defined
	plain = appendVarint(appendVarint(plain, at-b.FirstMs), int64(b.Count))
	plain = appendVarint(appendSized(appendSized(plain, r.Key), r.Value), int64(len(r.Headers)+len(marks)))
	b.plain = appendHeaders(appendHeaders(plain, r.Headers), marks)
	b.EarliestMs, b.LatestMs = min(b.EarliestMs, at), max(b.LatestMs, at)
	b.Count++
}

// AddBatch adds a batch that was packed before its marks and the time of sending were known. It is spelt again if it cannot go as it is.
func (p *Packer) AddBatch(batch record.Batch, marks []record.Header, nowMs int64) error {
	sameMarks := slices.EqualFunc(batch.Marks, marks, func(a, b record.Header) bool { return a.Key == b.Key && bytes.Equal(a.Value, b.Value) })
	if !sameMarks || batch.EarliestMs == 0 && batch.LatestMs != 0 {
		return Loosen(batch, func(r *record.Out) { p.Add(r, marks, nowMs) })
	}
	p.turnTo(batch.Topic)
	p.close(&p.batches[batch.Partition])
	if batch.EarliestMs == 0 {
		batch.FirstMs, batch.EarliestMs, batch.LatestMs = nowMs, nowMs, nowMs
	}
	p.closed = append(p.closed, batch)
	return nil
}

// Finish returns the batches, and forgets them.
func (p *Packer) Finish() []record.Batch {
	p.closeAll()
	closed := p.closed
	p.closed, p.topic = nil, ""
	return closed
}

func (p *Packer) turnTo(topic string) {
	layout := p.Layout(topic)
	if p.open == nil {
		p.open = map[string][]openBatch{}
	}
	if len(p.open[topic]) != int(layout.Partitions) {
		p.closeAll()
		p.open[topic] = make([]openBatch, layout.Partitions)
	}
	p.topic, p.batches, p.maxBytes = topic, p.open[topic], min(layout.MaxBytes, batchBytes)
}

func (p *Packer) closeAll() {
	for _, batches := range p.open {
		for i := range batches {
			p.close(&batches[i])
		}
	}
}

func (p *Packer) close(b *openBatch) {
	if b.Count == 0 {
		return
	}
	payload := b.plain
	if p.Compressor != nil {
		p.scratch.Reset()
		if packed, codec := p.Compressor.Compress(&p.scratch, b.plain); codec > kgo.CodecNone && len(packed) < len(b.plain) {
			payload, b.Codec = packed, int8(codec)
		}
	}
	b.Bytes = record.BatchBytes(batchHeaderBytes + len(payload))
	copy(b.Bytes[batchHeaderBytes:], payload)
	p.closed, p.openBytes = append(p.closed, b.Batch), p.openBytes-len(b.plain)
	sparePlain.Put(b.plain)
	*b = openBatch{lastBytes: min(len(b.plain), mostOpenBytes/len(p.open[b.Topic]))}
}

// appendVarint is quicker than the library's for the one or two bytes that most take.
func appendVarint(dst []byte, n int64) []byte {
	switch u := uint64(n<<1 ^ n>>63); {
	case u < 1<<7:
		return append(dst, byte(u))
	case u < 1<<14:
		return append(dst, byte(u)|0x80, byte(u>>7))
	}
	return binary.AppendVarint(dst, n)
}

// appendSized spells nil as a length of -1.
func appendSized(dst, data []byte) []byte {
	if data == nil {
		return appendVarint(dst, -1)
	}
	return append(appendVarint(dst, int64(len(data))), data...)
}

func sizedLen(data []byte) int { return kbin.VarintLen(int32(len(data))) + len(data) }

func appendHeaders(dst []byte, headers []record.Header) []byte {
	for _, h := range headers {
		dst = appendSized(append(appendVarint(dst, int64(len(h.Key))), h.Key...), h.Value)
	}
	return dst
}

func headersLen(headers []record.Header) (size int) {
	for _, h := range headers {
		size += kbin.VarintLen(int32(len(h.Key))) + len(h.Key) + sizedLen(h.Value)
	}
	return size
}

// Stamp fills in a batch's header, for a transactional producer, and returns the whole.
func Stamp(b record.Batch, producer int64, epoch int16, sequence int32) []byte {
	header := kmsg.RecordBatch{
		Length: int32(len(b.Bytes) - lengthEnd), PartitionLeaderEpoch: -1, Magic: currentMagic, Attributes: transactionalBit | int16(b.Codec),
		LastOffsetDelta: b.Count - 1, FirstTimestamp: b.FirstMs, MaxTimestamp: b.LatestMs,
		ProducerID: producer, ProducerEpoch: epoch, FirstSequence: sequence, NumRecords: b.Count,
	}
	header.AppendTo(b.Bytes[:0])
	binary.BigEndian.PutUint32(b.Bytes[magicAt+1:], crc32.Checksum(b.Bytes[checkedAt:], castagnoli))
	return b.Bytes
}

// Loosen gives back a batch's records without their marks, each for the batch's partition.
func Loosen(b record.Batch, each func(*record.Out)) (err error) {
	plain := b.Bytes[batchHeaderBytes:]
	if codec := kgo.CompressionCodecType(b.Codec); codec != kgo.CodecNone {
		if plain, err = (Decompressor{}).Decompress(plain, codec); err != nil {
			return err
		}
	}
	out := record.Out{Topic: b.Topic, Partition: b.Partition}
	var r kmsg.Record
	for range b.Count {
		if err := r.UnsafeReadFrom(plain); err != nil {
			return err
		}
		plain = plain[kbin.VarintLen(r.Length)+int(r.Length):]
		out.Key, out.Value, out.TimestampMs, out.Headers = r.Key, r.Value, b.FirstMs+r.TimestampDelta64, out.Headers[:0]
		for _, h := range r.Headers[:len(r.Headers)-len(b.Marks)] {
			out.Headers = append(out.Headers, record.Header{Key: h.Key, Value: h.Value})
		}
		each(&out)
	}
	return nil
}

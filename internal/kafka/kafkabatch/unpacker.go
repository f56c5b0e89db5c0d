package kafkabatch

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/slicepool"
)

// enoughBytes ends a read that has decompressed this much, however few records it has.
const enoughBytes = 2 << 20

// spareRecords is shared, since few partitions read at once, and the collector must look at every record that is kept.
var spareRecords slicepool.Pool[record.In]

// Unpacker reads through one Fetched after another. The zero value has nothing left.
type Unpacker struct {
	Fetched
	// Keep leaves the bytes of keys, values and headers valid after Release, by not using their buffers again.
	Keep bool
	// rest is the first batch's records that are unread, and left their number: 0 until it is opened.
	rest []byte
	left int32
	// buffer holds that batch if it was compressed, and spent the earlier ones of the last read.
	buffer []byte
	spent  [][]byte

	records []record.In
	headers []record.Header
}

// Done reports whether all the records have been read.
func (u *Unpacker) Done() bool { return len(u.batches)+len(u.unpacked) == 0 }

// Release lets others overwrite the records of the last read.
func (u *Unpacker) Release() {
	for _, buffer := range u.spent {
		if !u.Keep {
			buffers.PutDecompressBytes(buffer)
		}
	}
	u.spent = nil
	if u.Done() { // or an idle partition, or the pool, would hold on to its last fetch
		clear(u.records[:cap(u.records)])
		clear(u.headers[:cap(u.headers)])
		u.batches, u.unpacked, u.rest = nil, nil, nil
	}
	spareRecords.Put(u.records)
	u.records = nil
}

// Read returns up to limit records, which are valid until Release, and the offset that follows them.
func (u *Unpacker) Read(limit int) (records []record.In, next int64, err error) {
	old := min(limit, len(u.unpacked))
	most := old
	for i := 0; i < len(u.batches) && most < limit; i++ {
		most += min(int(u.batches[i].NumRecords), limit-most)
	}
	if cap(u.records) < most {
		u.records = spareRecords.Get(most)
	}
	u.records, u.headers, u.unpacked = append(u.records[:0], u.unpacked[:old]...), u.headers[:0], u.unpacked[old:]
	for opened := 0; len(u.batches) > 0 && len(u.records) < limit && (opened < enoughBytes || len(u.records) == 0); {
		batch := &u.batches[0].RecordBatch
		if u.left == 0 {
			if err := u.open(&u.batches[0]); err != nil {
				return nil, 0, err
			}
			opened += len(u.rest)
		}
		for u.readUsual(batch, limit); u.left > 0 && len(u.records) < limit; u.readUsual(batch, limit) {
			if u.left--; !u.readRecord(batch) {
				return nil, 0, fmt.Errorf("the batch at offset %d has a malformed record", batch.FirstOffset)
			}
		}
		if u.left == 0 {
			u.batches, u.spent, u.buffer = u.batches[1:], append(u.spent, u.buffer), nil
		}
	}
	if u.Done() {
		return u.records, u.Next, nil
	}
	return u.records, u.records[len(u.records)-1].Offset + 1, nil
}

func (u *Unpacker) open(batch *fetchedBatch) (err error) {
	codec, isPlain := kgo.CompressionCodecType(batch.Attributes&codecBits), true
	// Snappy goes before the checksum, since it hides the wait for memory behind its own work.
	switch u.rest = batch.Records; codec {
	case kgo.CodecNone:
	case kgo.CodecSnappy:
		u.buffer, isPlain = unsnappy(batch.Records)
		u.rest = u.buffer
	default:
		isPlain = false
	}
	if !batch.check() {
		return fmt.Errorf("the batch at offset %d is damaged", batch.FirstOffset)
	}
	if !isPlain {
		if u.buffer, err = (Decompressor{}).Decompress(batch.Records, codec); err != nil {
			return fmt.Errorf("decompressing the batch at offset %d: %w", batch.FirstOffset, err)
		}
		u.rest = u.buffer
	}
	u.left = batch.NumRecords
	return nil
}

// readRecord skips a record from before the offset that was asked for, as a batch comes whole.
func (u *Unpacker) readRecord(batch *kmsg.RecordBatch) bool {
	length, at := numberAt(u.rest, 0)
	whole, end := bytesAt(u.rest, length, at)
	if len(whole) == 0 {
		return false
	}
	u.rest = u.rest[end:]
	const afterAttributes = 1
	timeDelta, at := numberAt(whole, afterAttributes)
	offsetDelta, at := numberAt(whole, at)
	length, at = numberAt(whole, at)
	key, at := bytesAt(whole, length, at)
	length, at = numberAt(whole, at)
	value, at := bytesAt(whole, length, at)
	count, at := numberAt(whole, at)
	first := len(u.headers)
	for ; count > 0 && at <= uint(len(whole)); count-- {
		var name, text []byte
		length, at = numberAt(whole, at)
		name, at = bytesAt(whole, length, at)
		length, at = numberAt(whole, at)
		text, at = bytesAt(whole, length, at)
		u.headers = append(u.headers, record.Header{Key: string(name), Value: text})
	}
	if offset := batch.FirstOffset + offsetDelta; offset >= u.from {
		u.records = u.records[:len(u.records)+1]
		r := &u.records[len(u.records)-1] // filled in place, which spares a copy
		r.Key, r.Value, r.Headers, r.Offset, r.TimestampMs = key, value, u.headers[first:], offset, batch.FirstTimestamp+timeDelta
		if batch.Attributes&appendTimeBit != 0 {
			r.TimestampMs = batch.MaxTimestamp
		}
	}
	return at <= uint(len(whole))
}

// numberAt reads a zigzag varint. Like bytesAt, it returns a position beyond the data if it fails or is given one.
// Both are small enough to be inlined.
func numberAt(data []byte, at uint) (number int64, end uint) {
	var packed uint64
	for shift := uint(0); at < uint(len(data)) && shift < 64; shift += 7 {
		b := data[at]
		at, packed = at+1, packed|uint64(b&0x7f)<<shift
		if b < 0x80 {
			return int64(packed>>1) ^ -int64(packed&1), at
		}
	}
	return 0, math.MaxInt
}

// bytesAt reads so many bytes. A negative length is null.
func bytesAt(data []byte, length int64, at uint) (value []byte, end uint) {
	if length < 0 {
		return nil, at
	}
	if beyond := uint64(at) + uint64(length); beyond <= uint64(len(data)) {
		return data[at:beyond:beyond], uint(beyond)
	}
	return nil, math.MaxInt
}

// Package kafkabatch reads the committed records in a broker's answer to a fetch, and packs records to write.
//
// franz-go does this too, but unpacks a whole answer at once into a kgo.Record for each, which costs as much
// as decoding their JSON. Here batches stay compressed until their partition's goroutine needs them.
package kafkabatch

import (
	"encoding/binary"
	"fmt"
	"hash/crc32"
	"slices"
	"sort"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/varve-stream/varve/internal/base/record"
)

const (
	// A batch starts with its first offset and its length, which counts what follows.
	lengthAt, lengthEnd = 8, 12
	magicAt, checkedAt  = 16, 21
	currentMagic        = 2

	codecBits        = 0b111
	appendTimeBit    = 1 << 3
	transactionalBit = 1 << 4
	controlBit       = 1 << 5
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Fetched is what one answer has for a partition, less markers and aborted transactions.
type Fetched struct {
	// Next is the offset to fetch from after this, and Epoch the leader epoch of all that is before it, or -1.
	Next  int64
	Epoch int32

	from    int64
	batches []fetchedBatch
	// unpacked holds records in the formats from before Kafka 0.11.
	unpacked []record.In
	// gap is the first offset that no batch has, or only an empty one.
	gap    int64
	hasGap bool
}

// fetchedBatch is not to be believed until it has been checked.
type fetchedBatch struct {
	kmsg.RecordBatch
	// unchecked is what its checksum covers, until that has been compared.
	unchecked []byte
}

func (b *fetchedBatch) check() bool {
	if b.unchecked != nil && uint32(b.CRC) == crc32.Checksum(b.unchecked, castagnoli) {
		b.unchecked = nil
	}
	return b.unchecked == nil
}

// Accept checks the answer to a read-committed fetch from an offset. It keeps the answer's bytes.
//
// The checksum of a batch that will be read waits until then, when its bytes must be in a cache anyway, and no record or offset after it is
// given before. That is only if its count and its last offset agree, or damage could send the next fetch astray, and be reported as that.
func Accept(answer *kmsg.FetchResponseTopicPartition, from int64) (Fetched, error) {
	f := Fetched{Next: from, Epoch: -1, from: from}
	aborts := newAborts(answer)
	for data := answer.RecordBatches; len(data) > magicAt; {
		size := lengthEnd + int64(binary.BigEndian.Uint32(data[lengthAt:]))
		if size > int64(len(data)) { // a broker cuts its answer anywhere after the first batch
			break
		}
		if data[magicAt] != currentMagic {
			return acceptOld(answer, from)
		}
		batch := fetchedBatch{unchecked: data[min(checkedAt, size):size]}
		isSound := batch.ReadFrom(data[:size]) == nil && batch.NumRecords >= 0
		// Compaction keeps a batch's last offset, even when it removes that record.
		end := batch.FirstOffset + int64(batch.LastOffsetDelta) + 1
		data = data[size:]
		if isSound && f.Next > from && batch.PartitionLeaderEpoch != f.Epoch {
			break // the next fetch brings it
		}
		hidden := aborts.hides(&batch.RecordBatch)
		canWait := !hidden && end > f.Next && batch.NumRecords > 0 && batch.NumRecords-1 == batch.LastOffsetDelta
		if !isSound || !canWait && !batch.check() {
			return f, fmt.Errorf("the batch at offset %d or after is damaged", f.Next)
		}
		if end <= f.Next {
			continue
		}
		if batch.FirstOffset > f.Next || !hidden && batch.NumRecords == 0 {
			f.noteGap(f.Next)
		}
		if !hidden && batch.NumRecords > 0 {
			f.batches = append(f.batches, batch)
		}
		f.Next, f.Epoch = end, batch.PartitionLeaderEpoch
	}
	return f, nil
}

// Producer returns the id of the producer that wrote one of the records, or -1.
func (f *Fetched) Producer(offset int64) int64 {
	after := sort.Search(len(f.batches), func(i int) bool { return f.batches[i].FirstOffset > offset })
	if after == 0 {
		return -1
	}
	return f.batches[after-1].ProducerID
}

func acceptOld(answer *kmsg.FetchResponseTopicPartition, from int64) (Fetched, error) {
	read, next := kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}, answer, Decompressor{}, nil)
	f := Fetched{Next: next, Epoch: -1, unpacked: convert(read.Records)}
	if absent := firstAbsent(f.unpacked, from); absent < next {
		f.noteGap(absent)
	}
	return f, read.Err
}

func convert(from []*kgo.Record) []record.In {
	to := make([]record.In, len(from))
	for i, r := range from {
		to[i] = record.In{Key: r.Key, Value: r.Value, Offset: r.Offset, TimestampMs: r.Timestamp.UnixMilli()}
		for _, h := range r.Headers {
			to[i].Headers = append(to[i].Headers, record.Header(h))
		}
	}
	return to
}

// aborts has, by producer and in order, the first offsets of aborted transactions whose markers are yet to come.
type aborts map[int64][]int64

func newAborts(answer *kmsg.FetchResponseTopicPartition) aborts {
	a := aborts{}
	for _, t := range answer.AbortedTransactions {
		a[t.ProducerID] = append(a[t.ProducerID], t.FirstOffset)
	}
	for _, firsts := range a {
		slices.Sort(firsts) // not every kind of broker sorts them
	}
	return a
}

// hides must see every batch, in order.
func (a aborts) hides(batch *kmsg.RecordBatch) bool {
	firsts := a[batch.ProducerID]
	aborted := batch.Attributes&transactionalBit != 0 && len(firsts) > 0 && firsts[0] <= batch.FirstOffset
	if batch.Attributes&controlBit == 0 {
		return aborted
	}
	// A marker's key is a version and then a kind, of which abort is 0. Compaction may have emptied the batch.
	var marker kmsg.Record
	if aborted && marker.ReadFrom(batch.Records) == nil && len(marker.Key) >= 4 && binary.BigEndian.Uint16(marker.Key[2:]) == 0 {
		a[batch.ProducerID] = firsts[1:]
	}
	return true
}

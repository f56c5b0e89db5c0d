// Package record holds Kafka records without naming a Kafka client.
package record

// Header is one header of a record.
type Header struct {
	Key   string
	Value []byte
}

// In is a record that was read. Its bytes belong to the reader, which reuses
// them: copy what you keep.
type In struct {
	Key, Value  []byte
	Headers     []Header
	Offset      int64
	TimestampMs int64
}

// ByKey as a partition places a record as Java's producer would. A null key
// goes to partition 0.
const ByKey int32 = -1

// Out is a record to write.
type Out struct {
	Topic string
	// Partition is ByKey, or is taken modulo the topic's partition count.
	Partition int32
	// Key and Value are nil for null.
	Key, Value []byte
	Headers    []Header
	// TimestampMs is 0 for the time of sending.
	TimestampMs int64
}

// Overhead is the room that a record needs beside its own bytes: the batch's header, its own
// lengths, and the header that names the timeline.
const Overhead = 160

// Size is what the record counts for against its topic's limit.
func (r *Out) Size() int {
	const headerOverhead = 10
	size := Overhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

// Batch is records for one partition, spelt and compressed as Kafka stores them.
type Batch struct {
	Topic            string
	Partition, Count int32
	// Bytes starts with room for Kafka's header, which is filled in at each sending.
	Bytes []byte
	Codec int8
	// Marks are the last headers of every record.
	Marks []Header
	// These are of the records' timestamps, in which 0 is still the time of sending.
	FirstMs, EarliestMs, LatestMs int64
}

package dataflow

import (
	"math"
	"strings"

	"github.com/varve-stream/varve/internal/record"
)

// Counts are numbers of records.
type Counts struct {
	Read, Written, Bad, Late, Tombstones int64
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.Read += other.Read
	c.Written += other.Written
	c.Bad += other.Bad
	c.Late += other.Late
	c.Tombstones += other.Tombstones
}

// Room that a record needs beside its own bytes: the batch's header, its own
// lengths, and the header that names the timeline.
const (
	recordOverhead = 160
	headerOverhead = 10
)

// output gathers records until the commit. Their bytes live in shared blocks,
// so that a record costs no allocation of its own.
type output struct {
	records  []record.Out
	block    []byte
	bytes    int
	counts   Counts
	firstBad error
	lastSize int // records in the last commit, a guess at the next
}

// keep returns a lasting copy of data. Nil stays nil.
func (o *output) keep(data []byte) []byte {
	const smallestBlock, largestBlock = 1 << 10, 256 << 10
	if data == nil {
		return nil
	}
	if o.block == nil || len(data) > cap(o.block)-len(o.block) {
		o.block = make([]byte, 0, max(len(data), smallestBlock, min(2*cap(o.block), largestBlock)))
	}
	start := len(o.block)
	o.block = append(o.block, data...)
	return o.block[start:len(o.block):len(o.block)]
}

// add buffers a copy of a record.
func (o *output) add(r record.Out) {
	r.Key, r.Value = o.keep(r.Key), o.keep(r.Value)
	if headers := r.Headers; len(headers) > 0 {
		r.Headers = make([]record.Header, len(headers))
		for i, h := range headers {
			r.Headers[i] = record.Header{Key: strings.Clone(h.Key), Value: o.keep(h.Value)}
		}
	}
	if o.records == nil {
		o.records = make([]record.Out, 0, o.lastSize+o.lastSize/8)
	}
	o.records, o.bytes = append(o.records, r), o.bytes+sizeOf(r)
}

func (o *output) take(state map[string][]byte) Sealed {
	sealed := Sealed{Output: o.records, State: state, Counts: o.counts, FirstBad: o.firstBad}
	*o = output{block: o.block, lastSize: len(o.records)}
	return sealed
}

func sizeOf(r record.Out) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

func (e Environment) sizeLimit(topic string) int {
	if limit, ok := e.MaxRecordBytes[topic]; ok {
		return limit
	}
	return math.MaxInt32
}

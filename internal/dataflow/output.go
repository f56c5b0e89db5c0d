package dataflow

import (
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/scope"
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

// output gathers records until the commit.
type output struct {
	records  record.Buffer
	bytes    int
	counts   Counts
	firstBad []Bad
	writes   []scope.Writes
}

// add buffers a copy of a record.
func (o *output) add(r record.Out) {
	o.records.Add(r)
	o.bytes += sizeOf(r)
}

func (o *output) take(state map[string][]byte) Sealed {
	sealed := Sealed{Output: o.records, State: state, Counts: o.counts, FirstBad: o.firstBad, Writes: o.writes}
	*o = output{}
	return sealed
}

func sizeOf(r record.Out) int {
	size := recordOverhead + len(r.Key) + len(r.Value)
	for _, h := range r.Headers {
		size += headerOverhead + len(h.Key) + len(h.Value)
	}
	return size
}

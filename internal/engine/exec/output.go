package exec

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

// output gathers records until the commit.
type output struct {
	records record.Buffer
	bytes   int
	counts  Counts
	bad     rejections
	writes  []scope.Writes
}

// add buffers a copy of a record.
func (o *output) add(r record.Out) {
	o.records.Add(r)
	o.bytes += r.Size()
}

func (o *output) take(state map[string][]byte) Sealed {
	sealed := Sealed{Output: o.records, State: state, Counts: o.counts, FirstBad: o.bad.first, LatestBad: o.bad.describeLatest(), Writes: o.writes}
	*o = output{records: record.Buffer{Pack: o.records.Pack}}
	return sealed
}

// sinkWriter is a sink's Writer.
type sinkWriter struct{ *instance }

func (w sinkWriter) Limits() record.Limits { return w.LimitsOf(w.Writes.Topic) }

func (w sinkWriter) Write(r *record.Out) {
	r.Topic = w.Writes.Topic
	w.partition.output.counts.Written++
	w.counted.Out++
	w.partition.output.add(*r)
}

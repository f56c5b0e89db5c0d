package mend

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/exec"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// The bounds on the keys that are held at once, and on one transaction's records.
const maxHeldBytes, maxSendBytes = 64 << 20, 8 << 20

// topic is the mend of one topic.
type topic struct {
	Mender
	plan.SinkTopic
	ctl          *control.State
	timeline     control.Timeline
	state        State
	send         func(record.Buffer) error
	limits       map[string]record.Limits
	starts, ends map[int32]int64

	report      control.MendedTopic
	buffer      record.Buffer
	bufferBytes int
}

// last is a key's newest record.
type last struct {
	partition int32
	// content is a hash of its value and headers, or 0 for a tombstone.
	content uint64
	// settled says that it needs nothing more: it is another producer's, or is right.
	settled bool
}

// slice is one of count parts of the keys.
type slice struct{ at, count uint64 }

func (s slice) has(key []byte) bool { return s.count == 1 || xxh3.Hash(key)%s.count == s.at }

func (t *topic) mend(ctx context.Context) error {
	since, limits := t.timeline.Mend, t.limits[t.report.Topic]
	for partition, start := range t.starts {
		t.report.Incomplete = t.report.Incomplete || start > since.Since.From[t.report.Topic][partition]
	}
	// Compaction leaves no trace of a key once its tombstone is old enough.
	if limits.NeedsKey && time.Since(since.At) > limits.TombstoneLife {
		t.report.Incomplete = true
	}
	if err := t.mendSlice(ctx, slice{0, 1}); err != nil {
		return err
	}
	return t.flush()
}

func (t *topic) mendSlice(ctx context.Context, s slice) error {
	written, err := t.read(ctx, s)
	if err != nil || !t.Keyed {
		return err
	}
	if written == nil {
		const parts = 8
		for i := range uint64(parts) {
			if err := t.mendSlice(ctx, slice{s.at + i*s.count, parts * s.count}); err != nil {
				return err
			}
		}
		return nil
	}
	if len(written) > 0 || t.report.Incomplete {
		if err := t.eachRow(ctx, func(r record.Out) error { return t.replace(written, s, r) }); err != nil {
			return err
		}
	}
	for key, l := range written {
		switch {
		case l.settled || l.content == 0:
		case t.Closes && !t.timeline.Mend.IsExactFor(t.report.Topic):
			t.report.Unsure++ // it may be a window that closed rightly, and will not be sent again
		default:
			t.report.Deleted++
			if err := t.add(record.Out{Topic: t.report.Topic, Partition: l.partition, Key: []byte(key)}); err != nil {
				return err
			}
		}
	}
	return nil
}

// replace sends a row of the state, if its key's last record says otherwise or may have been lost.
func (t *topic) replace(written map[string]last, s slice, r record.Out) error {
	l, wasWritten := written[string(r.Key)]
	if l.settled || !wasWritten && !(t.report.Incomplete && s.has(r.Key)) {
		return nil
	}
	if wasWritten {
		written[string(r.Key)] = last{settled: true}
	}
	if l.content == contentOf(r.Value, r.Headers) {
		return nil
	}
	t.report.Replaced++
	return t.add(r)
}

// read returns the last record of each key in the slice that the job has written since the epoch, or nil if they are too many.
// The reading of the whole also fills in the report.
func (t *topic) read(ctx context.Context, s slice) (map[string]last, error) {
	name, since := t.report.Topic, t.timeline.Mend.Since
	written, held := map[string]last{}, 0
	for _, partition := range slices.Sorted(maps.Keys(t.ends)) {
		undone := control.Run{Partition: partition}
		at, from := barrier.Partition{Topic: name, Partition: partition}, max(t.starts[partition], since.From[name][partition])
		err := t.Cluster.EachBetween(ctx, at, from, t.ends[partition], func(r *kgo.Record) error {
			w := kafka.WrittenOf(r)
			isOurs := t.ctl.IsProducer(w.Producer)
			if isOurs && !since.Follows(w) {
				return nil
			}
			if isOurs && s.count == 1 {
				t.count(r, &undone)
			}
			if written == nil || !t.Keyed || r.Key == nil || !s.has(r.Key) {
				return nil
			}
			before, known := written[string(r.Key)]
			if !isOurs && (!known || before.partition != partition) {
				return nil
			}
			written[string(r.Key)] = last{partition, contentOf(r.Value, r.Headers), !isOurs}
			if !known {
				const entryBytes = 64
				held += entryBytes + len(r.Key)
			}
			if held > maxHeldBytes && len(written) > 1 {
				written = nil
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		if undone.Records > 0 && t.timeline.Mend.IsExactFor(name) {
			t.report.Undone = append(t.report.Undone, undone)
		}
	}
	return written, nil
}

// count takes one of the job's records since the epoch. Those that an earlier try at this mend has sent count as its own.
func (t *topic) count(r *kgo.Record, undone *control.Run) {
	isMend := slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == control.MendHeader })
	switch isOwn := isMend && kafka.WrittenOf(r).Timeline == t.timeline.Number; {
	case isOwn && r.Value == nil:
		t.report.Deleted++
	case isOwn:
		t.report.Replaced++
	case undone.Records == 0:
		undone.First, undone.Last, undone.Records = r.Offset, r.Offset, 1
	default:
		undone.Last = r.Offset
		undone.Records++
	}
}

// contentOf leaves out the protocol's headers.
func contentOf[H record.Header | kgo.RecordHeader](value []byte, headers []H) uint64 {
	if value == nil {
		return 0
	}
	hash := xxh3.Hash(value)
	for _, each := range headers {
		if h := record.Header(each); h.Key != control.TimelineHeader && h.Key != control.AfterHeader && h.Key != control.MendHeader {
			hash = xxh3.HashSeed(h.Value, xxh3.HashStringSeed(h.Key, hash))
		}
	}
	return max(hash, 1)
}

// eachRow calls each with the records that the state's rows give for the topic.
func (t *topic) eachRow(ctx context.Context, each func(record.Out) error) error {
	if len(t.Holders) == 0 {
		return nil
	}
	resender, err := exec.NewResender(t.Plan, t.limits)
	if err != nil {
		return fatal.Mark(err)
	}
	resend := func(node string, rows *columnar.Batch) error {
		records, err := resender.Resend(ctx, node, rows)
		defer records.Recycle()
		for r := range records.All() {
			if err == nil && r.Topic == t.report.Topic && r.Key != nil && r.Value != nil {
				err = each(r)
			}
		}
		return err
	}
	for partition, count := int32(0), int32(1); partition < count; partition++ {
		stored, err := t.state(ctx, partition)
		if err != nil {
			return err
		}
		count = stored.Header.Partitions
		for _, node := range t.Holders {
			c, err := t.Plan.Catalog(node)
			if err != nil {
				return err
			}
			if err := (&snapshot.Snapshot{Plan: t.Plan}).Each(ctx, c, stored, func(e *catalog.Excerpt) error {
				return e.Show(func(_ string, rows *columnar.Batch) error { return resend(node, rows) })
			}); err != nil {
				return err
			}
		}
	}
	return nil
}

func (t *topic) add(r record.Out) error {
	t.buffer.Add(r)
	t.bufferBytes += r.Size()
	if t.bufferBytes < maxSendBytes {
		return nil
	}
	return t.flush()
}

func (t *topic) flush() error {
	if t.buffer.Len() == 0 {
		return nil
	}
	records := t.buffer
	t.buffer, t.bufferBytes = record.Buffer{}, 0
	return t.send(records)
}

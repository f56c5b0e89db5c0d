package mend

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/zeebo/xxh3"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// The bounds on the keys that are held at once, and on one transaction's records.
const maxHeldBytes, maxSendBytes = 64 << 20, 8 << 20

// entryBytes is about what a held key takes beside its own bytes.
const entryBytes = 96

// topic is the mend of one topic.
type topic struct {
	Mender
	plan.SinkTopic
	ctl          *control.State
	timeline     int64
	how          control.Mend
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
	// elsewhere are other partitions that have records of the key, as after the topic has grown.
	elsewhere []int32
	// content is a hash of its value and headers, or 0 for a tombstone.
	content uint64
	// settled says that it needs nothing more: it is another producer's, or is right.
	settled bool
}

// slice is one of count parts of the keys.
type slice struct{ at, count uint64 }

func (s slice) has(key []byte) bool { return s.count == 1 || xxh3.Hash(key)%s.count == s.at }

func (t *topic) mend(ctx context.Context) error {
	since, limits := t.how, t.limits[t.report.Topic]
	for partition, start := range t.starts {
		t.report.Incomplete = t.report.Incomplete || start > since.Since.From[t.report.Topic][partition]
	}
	// Compaction leaves no trace of a key once its tombstone is old enough.
	if limits.MayCompact() && time.Since(since.At) > limits.TombstoneLife {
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
		return t.split(ctx, s)
	}
	if len(written) == 0 && !t.sendsAll() {
		return nil
	}
	sources, whole := []rows{t.eachRow}, !t.Closes || t.how.IsExactFor(t.report.Topic) && !t.how.Forward
	from, hasCopy := t.closedWindows()
	if hasCopy {
		copied, err := t.rowsIn(ctx, from, func(r *kgo.Record) bool {
			_, isOurs := slices.BinarySearch(from.Producers, r.ProducerID)
			return isOurs && s.has(r.Key) && (!t.how.Forward || !t.how.Since.Follows(kafka.WrittenOf(r)))
		})
		if err != nil {
			return err
		}
		if copied == nil {
			return t.split(ctx, s)
		}
		sources, whole = append(sources, copied), from.Whole
		if t.how.All { // the backfill's topic has the open ones too
			sources = sources[1:]
		}
	}
	if t.Recurs && whole && !hasCopy && !t.how.All {
		sources = append(sources, t.overwritten(written))
	}
	for _, source := range sources {
		if err := source(ctx, func(r record.Out) error { return t.replace(written, s, r) }); err != nil {
			return err
		}
	}
	return t.deleteRest(written, whole)
}

func (t *topic) split(ctx context.Context, s slice) error {
	const parts = 8
	for i := range uint64(parts) {
		if err := t.mendSlice(ctx, slice{s.at + i*s.count, parts * s.count}); err != nil {
			return err
		}
	}
	return nil
}

// closedWindows returns where to find those that the topic should have and may lack: in a backfill's topic, or in its own past.
func (t *topic) closedWindows() (from control.Copy, ok bool) {
	name := t.report.Topic
	if t.Closes && t.how.Forward && t.how.IsExactFor(name) {
		return control.Copy{Topic: name, Ends: t.how.Since.To[name], Producers: t.ctl.Producers(), Whole: kafka.AreZero(t.starts) && !t.limits[name].MayCompact()}, true
	}
	from, ok = t.how.Copies[name]
	return from, ok
}

// overwritten gives, for each key that is still unsettled by then, the last record that the restore does not undo.
func (t *topic) overwritten(written map[string]last) rows {
	return func(ctx context.Context, each func(record.Out) error) error {
		maps.DeleteFunc(written, func(_ string, l last) bool { return l.settled })
		if len(written) == 0 {
			return nil
		}
		past := control.Copy{Topic: t.report.Topic, Ends: t.ends}
		earlier, err := t.rowsIn(ctx, past, func(r *kgo.Record) bool {
			_, isWanted := written[string(r.Key)]
			return isWanted && (!t.ctl.IsProducer(r.ProducerID) || !t.how.Since.Follows(kafka.WrittenOf(r)))
		})
		if err != nil {
			return err
		}
		return earlier(ctx, each) // it is not nil, since those keys were not too many
	}
}

// deleteRest sends a tombstone for each key that has no row. Whole says that all rows were known.
func (t *topic) deleteRest(written map[string]last, whole bool) error {
	for key, l := range written {
		switch isDeleted := l.content == 0 && l.elsewhere == nil; {
		case l.settled || isDeleted && (whole || !t.how.Forward):
		case !whole:
			t.report.Unsure++ // it may be a window that closed rightly, and will not be sent again
		default:
			t.report.Deleted++
			for _, partition := range append(l.elsewhere, l.partition) {
				if err := t.add(record.Out{Topic: t.report.Topic, Partition: partition, Key: []byte(key)}); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

func (t *topic) sendsAll() bool { return t.report.Incomplete || t.how.All }

// replace sends a row of the state, if its key's last record says otherwise or may have been lost.
func (t *topic) replace(written map[string]last, s slice, r record.Out) error {
	l, wasWritten := written[string(r.Key)]
	if l.settled || !wasWritten && (!t.sendsAll() || !s.has(r.Key)) {
		return nil
	}
	if wasWritten || t.how.Forward && t.Closes {
		written[string(r.Key)] = last{settled: true}
	}
	if l.elsewhere == nil && l.content == contentOf(r.Value, r.Headers) {
		return nil
	}
	t.report.Replaced++
	return t.add(r)
}

// read returns the last record of each key in the slice that the job has written since the epoch, or nil if they are too many.
// The reading of the whole also fills in the report.
func (t *topic) read(ctx context.Context, s slice) (map[string]last, error) {
	name, since := t.report.Topic, t.how.Since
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
			// When every row is sent, another producer's keys must be known in order to be spared.
			if spares := t.report.Incomplete && !t.how.All; !isOurs && (!known && !spares || known && before.partition != partition) {
				return nil
			}
			if known && before.partition != partition && !before.settled {
				before.elsewhere = append(before.elsewhere, before.partition)
			}
			written[string(r.Key)] = last{partition, before.elsewhere, contentOf(r.Value, r.Headers), !isOurs}
			if !known {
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
		if undone.Records > 0 && t.how.IsExactFor(name) {
			t.report.Undone = append(t.report.Undone, undone)
		}
	}
	return written, nil
}

// count takes one of the job's records since the epoch. Those that an earlier try at this mend has sent count as its own.
func (t *topic) count(r *kgo.Record, undone *control.Run) {
	isMend := slices.ContainsFunc(r.Headers, func(h kgo.RecordHeader) bool { return h.Key == control.MendHeader })
	switch isOwn := isMend && kafka.WrittenOf(r).Timeline == t.timeline; {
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

func isMark(header string) bool {
	return header == control.TimelineHeader || header == control.AfterHeader || header == control.MendHeader
}

// contentOf leaves out the protocol's headers.
func contentOf[H record.Header | kgo.RecordHeader](value []byte, headers []H) uint64 {
	if value == nil {
		return 0
	}
	hash := xxh3.Hash(value)
	for _, each := range headers {
		if h := record.Header(each); !isMark(h.Key) {
			hash = xxh3.HashSeed(h.Value, xxh3.HashStringSeed(h.Key, hash))
		}
	}
	return max(hash, 1)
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

package kafka

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// spanPatience outlasts a change of leader. A member tries for ever, but a command must end.
const spanPatience = 10 * time.Second

// ReadBetween calls each with the committed records from one cut up to another, some of one partition at a time.
// The partitions take turns, a fetch at a time, so that none gets far ahead. Each may keep the records' bytes, but not their slice.
func (c *Cluster) ReadBetween(ctx context.Context, from, to barrier.Offsets, each func(barrier.Partition, []record.In) error) error {
	return readSpans(ctx, c.spansBetween(from, to), each)
}

// ReadWhole is ReadBetween for a replay. It fails with protocol.ErrCompacted if any of the records is gone.
func (c *Cluster) ReadWhole(ctx context.Context, from, to barrier.Offsets, each func(barrier.Partition, []record.In) error) error {
	spans := c.spansBetween(from, to)
	for _, s := range spans {
		s.wholeUntil = s.end
	}
	return readSpans(ctx, spans, each)
}

func (c *Cluster) spansBetween(from, to barrier.Offsets) (spans []span) {
	for _, topic := range slices.Sorted(maps.Keys(to)) {
		for _, partition := range slices.Sorted(maps.Keys(to[topic])) {
			spans = append(spans, c.newSpan(barrier.Partition{Topic: topic, Partition: partition}, from[topic][partition], to[topic][partition]))
		}
	}
	return spans
}

func readSpans(ctx context.Context, spans []span, each func(barrier.Partition, []record.In) error) error {
	for spans = slices.DeleteFunc(spans, span.done); len(spans) > 0; spans = slices.DeleteFunc(spans, span.done) {
		for _, s := range spans {
			if err := s.next(ctx, each); err != nil {
				return err
			}
		}
	}
	return nil
}

// span is a reading that has an end. It puts a fetcher's questions on the caller's goroutine, so nothing is fetched ahead.
type span struct {
	*reading
	fetcher  *Fetcher
	patience time.Duration
}

func (c *Cluster) newSpan(from barrier.Partition, offset, end int64) span {
	r := newReading(&Inbox{from: from}, offset)
	r.end = end
	r.inbox.unpacker.Keep = true
	return span{r, &Fetcher{client: c.client, logger: c.logger, readings: map[barrier.Partition]*reading{from: r}}, max(spanPatience, c.patience)}
}

func (s span) done() bool { return s.offset >= s.end }

// next calls each with the records of one fetch.
func (s span) next(ctx context.Context, each func(barrier.Partition, []record.In) error) error {
	if err := s.fetch(ctx); err != nil {
		return err
	}
	for {
		records, _, ok, err := s.inbox.Peek()
		if !ok {
			return err
		}
		wanted := slices.DeleteFunc(records, func(r record.In) bool { return r.Offset >= s.end })
		if len(wanted) > 0 {
			if err := each(s.inbox.from, wanted); err != nil {
				return err
			}
		}
		s.inbox.Take(len(records), false)
	}
}

// fetch asks until the offset moves.
func (s span) fetch(ctx context.Context) error {
	from, answeredAt := s.offset, time.Now()
	for s.offset == from {
		ask := s.fetcher.lookUp([]*reading{s.reading})
		if s.leader != noLeader {
			ask = s.fetcher.fetch(s.leader, []*reading{s.reading}, 0)
		}
		apply := ask(ctx)
		if err := cmp.Or(ctx.Err(), apply()); err != nil {
			return err
		}
		switch {
		case s.failure == nil:
			answeredAt = time.Now()
		case time.Since(answeredAt) > s.patience:
			return readFailure(s.failure, s.inbox.from)
		case s.leader == noLeader:
			_ = retry.Sleep(ctx, fetchWait) // the next question sees a context that has ended
		}
	}
	return nil
}

// EachBetween is ReadBetween for one partition, a record at a time and with its producer's id.
func (c *Cluster) EachBetween(ctx context.Context, at barrier.Partition, from, to int64, each func(*kgo.Record) error) error {
	return c.newSpan(at, from, to).eachRecord(ctx, each)
}

// WrittenOf reads the marks of an output record. The job's own come last, after any that it has copied.
func WrittenOf(r *kgo.Record) control.Written {
	w := control.Written{Partition: barrier.Partition{Topic: r.Topic, Partition: r.Partition}, Offset: r.Offset, Producer: r.ProducerID, After: control.NoEpoch}
	for _, h := range r.Headers {
		switch number, err := strconv.ParseInt(string(h.Value), 10, 64); {
		case err != nil:
		case h.Key == control.TimelineHeader:
			w.Timeline = number
		case h.Key == control.AfterHeader:
			w.After = number
		}
	}
	return w
}

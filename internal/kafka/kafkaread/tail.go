package kafkaread

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/internal/base/retry"
)

const followPause = 250 * time.Millisecond

// Tail reads a topic's committed records from near its end.
type Tail struct {
	reader
	topic string
	// next is where each partition has been read to.
	next map[int32]int64
}

// NewTail returns a Tail that stands at the topic's start.
func NewTail(client *kgo.Client, topic string) *Tail {
	return &Tail{reader{client, kgo.DefaultDecompressor()}, topic, map[int32]int64{}}
}

func (t *Tail) spans(ctx context.Context) ([]span, error) {
	spans, err := stableSpans(ctx, kadm.NewClient(t.client), t.topic)
	if err != nil {
		return nil, fmt.Errorf("list the offsets of topic %q: %w", t.topic, err)
	}
	for i, s := range spans {
		spans[i].next, t.next[s.partition] = max(s.next, t.next[s.partition]), s.end
	}
	return spans, nil
}

// Last returns the newest records by timestamp, oldest first, and moves to the end.
func (t *Tail) Last(ctx context.Context, count int) (newest []*kgo.Record, err error) {
	spans, err := t.spans(ctx)
	for _, s := range spans {
		// Markers and aborted records take offsets too, so it goes back in growing steps.
		var found []*kgo.Record
		for step := int64(count); len(found) < count && s.next < s.end; step *= 2 {
			piece := span{s.topic, s.partition, max(s.next, s.end-step), s.end}
			var earlier []*kgo.Record
			if err := t.read(ctx, piece, func(r *kgo.Record) error {
				if earlier = append(earlier, r); len(earlier) > count {
					earlier = earlier[1:]
				}
				return nil
			}); err != nil {
				return nil, err
			}
			found, s.end = append(earlier, found...), piece.next
		}
		newest = append(newest, found[max(0, len(found)-count):]...)
		slices.SortStableFunc(newest, func(a, b *kgo.Record) int { return a.Timestamp.Compare(b.Timestamp) })
		newest = newest[max(0, len(newest)-count):]
	}
	return newest, err
}

// Rest calls each with every record from where the Tail stands to the end.
func (t *Tail) Rest(ctx context.Context, each func(*kgo.Record) error) error {
	spans, err := t.spans(ctx)
	for _, s := range spans {
		if err := t.read(ctx, s, each); err != nil {
			return err
		}
	}
	return err
}

// Await pauses between two calls of Rest.
func (t *Tail) Await(ctx context.Context) error { return retry.Sleep(ctx, followPause) }

// Exists reports whether the topic had partitions when it was last read.
func (t *Tail) Exists() bool { return len(t.next) > 0 }

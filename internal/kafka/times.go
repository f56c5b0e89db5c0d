package kafka

import (
	"context"
	"maps"
	"slices"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
)

// listAtTime returns each partition's first committed record of a time or later, or -1. A broker's answer is
// only where to start looking: it may be an aborted record, or a transaction's marker, which carries the wall clock.
func (c *Cluster) listAtTime(ctx context.Context, wanted Partitions, at Position) (barrier.Offsets, error) {
	found, err := c.list(ctx, wanted, at)
	if err != nil {
		return nil, err
	}
	ends, err := c.list(ctx, wanted, Stable)
	if err != nil {
		return nil, err
	}
	for topic, offsets := range found {
		for _, partition := range slices.Sorted(maps.Keys(offsets)) {
			if offsets[partition] < 0 {
				continue
			}
			s := c.newSpan(barrier.Partition{Topic: topic, Partition: partition}, offsets[partition], ends[topic][partition])
			if offsets[partition], err = s.firstFrom(ctx, int64(at)); err != nil {
				return nil, err
			}
		}
	}
	return found, nil
}

func (s span) firstFrom(ctx context.Context, timestampMs int64) (first int64, err error) {
	first = -1
	for first < 0 && !s.done() && err == nil {
		err = s.next(ctx, func(_ barrier.Partition, records []record.In) error {
			at := slices.IndexFunc(records, func(r record.In) bool { return r.TimestampMs >= timestampMs })
			if first < 0 && at >= 0 {
				first = records[at].Offset
			}
			return nil
		})
	}
	return first, err
}

// Package backlog counts the rows that wait in a repartition topic, where one record holds many or none.
package backlog

import (
	"context"
	"errors"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/kafka"
)

const (
	// sampleBytes is how much of a backlog's rows is read, and mostBytes how much in all. The rest is taken to be like it.
	sampleBytes, mostBytes = 1 << 20, 16 << 20
	patience               = 3 * time.Second
)

// Sample is the number of rows from one offset up to another. It leaves out the watermarks of a quiet spell before them.
type Sample struct{ from, to, rows int64 }

var errEnough = errors.New("no rows were found in the part that was read")

// Take reads the start of what lies between two offsets.
func Take(ctx context.Context, cluster *kafka.Cluster, at barrier.Partition, from, end, timeline int64) (Sample, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	only := func(offset int64) barrier.Offsets { return barrier.Offsets{at.Topic: {at.Partition: offset}} }
	sample, codec, ofRows, inAll := Sample{from: end, to: end}, exchange.NewCodec(), 0, 0
	err := cluster.ReadBetween(ctx, only(from), only(end), func(_ barrier.Partition, records []record.In) error {
		for _, r := range records {
			rows, err := codec.RowsIn(r.Value, timeline)
			if err != nil {
				return err
			}
			inAll += len(r.Value)
			if rows > 0 {
				ofRows += len(r.Value)
				sample.from, sample.rows = min(sample.from, r.Offset), sample.rows+int64(rows)
			}
			if ofRows >= sampleBytes || inAll >= mostBytes {
				sample.to = r.Offset + 1
				return errEnough
			}
		}
		return nil
	})
	if errors.Is(err, errEnough) && sample.rows > 0 {
		err = nil
	}
	return sample, err
}

// RowsBetween scales the sample to what lies between two offsets, of whose first record some rows have been taken.
func (s Sample) RowsBetween(from, end int64, taken int) int64 {
	if s.rows == 0 {
		return 0
	}
	share := float64(end-max(from, s.from)) / float64(s.to-s.from)
	return max(0, int64(float64(s.rows)*share)-int64(taken))
}

// Package load sends a file's rows to a source's topic, in its format, and placed so
// that the source's partitioned_by holds.
package load

import (
	"context"
	"fmt"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/files/datafile"
	"github.com/varve-stream/varve/internal/kafka"
)

const (
	// framingBytes covers what Kafka adds around a batch of one record.
	framingBytes    = 100
	maxBufferBytes  = 4 * datafile.MaxRowBytes
	deliveryTimeout = 30 * time.Second
)

// Request says which file goes where.
type Request struct {
	Brokers      []string
	KafkaOptions []kgo.Opt
	Source       plan.NodeInfo
	Topic        string
	// Partitions is for a topic that has to be created.
	Partitions int32
	Path       string
	// Progress, if set, is told how many of the file's bytes each pass has read.
	Progress func(pass string, read, total int64)
	// Delivered, if set, is told of each record on another goroutine, in the order of its partition.
	Delivered func(*kgo.Record, Origin)
}

// Origin is where a record's rows are in their file.
type Origin struct {
	datafile.Place
	// last is set for a record of many rows.
	last int
}

// String is as in "sales.csv, line 7", or "sales.csv, line 7 to 1006" for a record of many rows.
func (o Origin) String() string {
	if o.last > o.Number {
		return fmt.Sprintf("%s to %d", o.Place, o.last)
	}
	return o.Place.String()
}

// Result describes a finished load.
type Result struct {
	Topic      string `json:"topic"`
	Partitions int32  `json:"partitions"`
	Records    int64  `json:"records"`
}

// File sends a file. Unless it is a pipe it is read through first, so that a
// fault in it is found before anything is sent.
func File(ctx context.Context, request Request) (Result, error) {
	l := &loader{Request: request}
	largest, err := l.findLargest(ctx)
	if err != nil {
		return Result{}, err
	}
	if err := l.prepareTopic(ctx); err != nil {
		return Result{}, err
	}
	if err := l.checkFits(largest); err != nil {
		return Result{}, err
	}
	err = l.send(ctx)
	result := Result{Topic: l.Topic, Partitions: l.Partitions, Records: l.delivered.Load()}
	if err != nil && result.Records > 0 {
		err = fmt.Errorf("%w. At least %d records had reached topic %q, and loading the file again would repeat them", err, result.Records, l.Topic)
	}
	return result, err
}

type loader struct {
	Request
	maxBytes  int
	delivered atomic.Int64
}

type recordSize struct {
	from  Origin
	bytes int
}

func (l *loader) read(ctx context.Context, pass string, each func(packed) error) error {
	progress := func(read, total int64) {
		if l.Progress != nil {
			l.Progress(pass, read, total)
		}
	}
	return l.pack(ctx, progress, func() bool { return true }, each)
}

func (l *loader) findLargest(ctx context.Context) (largest recordSize, err error) {
	if info, err := os.Stat(l.Path); l.Path == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir() {
		return largest, nil
	}
	err = l.read(ctx, "checking", func(r packed) error {
		if size := len(r.key) + len(r.value); size > largest.bytes {
			largest = recordSize{r.from, size}
		}
		return nil
	})
	return largest, err
}

func (l *loader) prepareTopic(ctx context.Context) error {
	cluster, err := kafka.Connect(ctx, l.Brokers, "", l.KafkaOptions, zap.NewNop())
	if err != nil {
		return err
	}
	defer cluster.Close()
	if err := cluster.EnsureTopics(ctx, l.Partitions, nil, l.Topic); err != nil {
		return err
	}
	topics, err := cluster.Topics(ctx, l.Topic)
	if err != nil {
		return err
	}
	limits, err := cluster.Limits(ctx, l.Topic)
	l.Partitions, l.maxBytes = topics[l.Topic].Partitions, limits[l.Topic].Bytes()
	return err
}

func (l *loader) checkFits(size recordSize) error {
	if room := l.maxBytes - framingBytes; size.bytes > room {
		return fmt.Errorf("%s: the record has %d bytes, and topic %q takes at most %d: shorten it, or raise the topic's max.message.bytes",
			size.from, size.bytes, l.Topic, room)
	}
	return nil
}

func (l *loader) send(ctx context.Context) error {
	client, err := kgo.NewClient(slices.Concat(l.KafkaOptions, []kgo.Opt{
		kgo.SeedBrokers(l.Brokers...), kgo.DisableClientMetrics(), kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerBatchMaxBytes(int32(min(l.maxBytes, 2*datafile.MaxRowBytes))), kgo.MaxBufferedBytes(maxBufferBytes),
		kgo.RecordDeliveryTimeout(deliveryTimeout), kgo.AllowIdempotentProduceCancellation(),
	})...)
	if err != nil {
		return fmt.Errorf("setting up the Kafka client: %w", err)
	}
	defer client.Close()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	// One timestamp for the whole file leaves its order to the offsets, whatever the clock does meanwhile.
	now := time.Now()
	readErr := l.read(ctx, "sending", func(r packed) error {
		from := r.from
		if err := l.checkFits(recordSize{from, len(r.key) + len(r.value)}); err != nil {
			return err
		}
		record := &kgo.Record{Topic: l.Topic, Partition: r.partition, Key: slices.Clone(r.key), Value: slices.Clone(r.value), Timestamp: now}
		client.Produce(ctx, record, func(record *kgo.Record, err error) {
			if err != nil {
				fail(fmt.Errorf("%s: sending to topic %q: %w", from, l.Topic, err))
				return
			}
			l.delivered.Add(1)
			if l.Delivered != nil {
				l.Delivered(record, from)
			}
		})
		return nil
	})
	// Even after a fault in a pipe, the lines before it are delivered, so that the rest can follow them.
	if err := client.Flush(ctx); err != nil || ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return readErr
}

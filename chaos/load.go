package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/varve-stream/varve/barrier"
)

// The load is 1,000 records a second.
const loadTick, recordsPerTick = 50 * time.Millisecond, 50

// load feeds the job, and knows where its input ends.
type load struct {
	stop, stopped chan struct{}

	mu   sync.Mutex
	ends barrier.Offsets
}

func (t *trial) startLoad(client *kgo.Client, random *rand.Rand) *load {
	l := &load{stop: make(chan struct{}), stopped: make(chan struct{}), ends: barrier.Offsets{}}
	inputs, _ := t.workload.topics()
	for _, topic := range inputs {
		for partition := range int32(partitions) {
			l.ends.Set(topic, partition, 0)
		}
	}
	acknowledged := func(r *kgo.Record, err error) {
		if err != nil {
			t.fail(fmt.Errorf("sending input: %w", err))
			return
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.ends.Set(r.Topic, r.Partition, r.Offset+1)
	}
	t.background.Go(func() {
		defer close(l.stopped)
		for n, ticks := int64(0), time.Tick(loadTick); ; {
			select {
			case <-ticks:
				for range recordsPerTick {
					client.Produce(t.ctx, t.workload.record(random, n), acknowledged)
					n++
				}
			case <-l.stop:
				_ = client.Flush(t.ctx) // fails only when the trial has
				return
			case <-t.ctx.Done():
				return
			}
		}
	})
	return l
}

// beyond returns the offsets that lie so many records past the input's present ends.
func (l *load) beyond(records int64) barrier.Offsets {
	l.mu.Lock()
	defer l.mu.Unlock()
	offsets := barrier.Offsets{}
	for topic, ends := range l.ends {
		for partition, end := range ends {
			offsets.Set(topic, partition, end+records)
		}
	}
	return offsets
}

// finish returns the input's final ends.
func (l *load) finish(ctx context.Context) (barrier.Offsets, error) {
	close(l.stop)
	select {
	case <-l.stopped:
		return l.beyond(0), context.Cause(ctx)
	case <-time.After(patience):
		return nil, fmt.Errorf("waited %v for the brokers to take the last input", patience)
	}
}

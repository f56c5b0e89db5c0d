package main

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/runner"
	"github.com/varve-stream/varve/topology"
)

// pollInterval is how finely the time of a commit is known.
const pollInterval = 5 * time.Millisecond

// activity is what one member has done with each partition.
type activity struct {
	batches, commits [partitions][]time.Time
	// committed is the next offset to read, and zero unless the member has the partition loaded.
	committed [partitions]int64
}

// watched is a running member whose activity is recorded.
type watched struct {
	// stop hands its partitions over and waits until it has left.
	stop   func()
	member *runner.GroupRunner

	mu  sync.Mutex
	log activity
}

// startWatched starts a member, which calls fail if it stops for a fault.
func startWatched(ctx context.Context, t task, fail func(error)) (*watched, error) {
	w := &watched{}
	member, err := newMember(t, runner.Config{}, func(partition int32) topology.BatchOperator { return batchClock{w, partition} })
	if err != nil {
		return nil, err
	}
	w.member = member
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	w.stop = func() { cancel(); running.Wait() }
	running.Go(func() {
		if err := member.Run(ctx); err != nil {
			fail(err)
		}
	})
	running.Go(func() {
		for retry.Sleep(ctx, pollInterval) == nil {
			w.noteCommits(member.Status(ctx), t.Input.Topic)
		}
	})
	return w, nil
}

func (w *watched) noteCommits(status runner.Status, topic string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.log.committed
	clear(w.log.committed[:])
	for _, p := range status.Partitions {
		if w.log.committed[p.Partition] = p.Offsets[topic]; p.Offsets[topic] > before[p.Partition] {
			w.log.commits[p.Partition] = append(w.log.commits[p.Partition], time.Now())
		}
	}
}

// activity is safe to keep, since its lists only grow.
func (w *watched) activity() activity {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.log
}

// batchClock notes when a partition processes a batch.
type batchClock struct {
	*watched
	partition int32
}

func (c batchClock) Process(context.Context, *columnar.Batch, *columnar.Batch) ([]columnar.RowError, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.log.batches[c.partition] = append(c.log.batches[c.partition], time.Now())
	return nil, nil
}

// longestGap returns the longest wait between two times that overlaps a period.
// A wait that has not ended counts up to the period's end.
func longestGap(times []time.Time, from, to time.Time) (longest time.Duration) {
	times = append(slices.Clip(times), to)
	for i, end := range times[1:] {
		if end.After(from) && times[i].Before(to) {
			longest = max(longest, end.Sub(times[i]))
		}
	}
	return longest
}

package commit

import (
	"context"
	"maps"
	"math"
	"slices"
	"sort"

	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/dataflow"
	"github.com/varve-stream/varve/internal/ledger"
	"github.com/varve-stream/varve/internal/record"
)

// maxBufferedBytes bounds the output that a partition holds for its next commit.
const maxBufferedBytes = 32 << 20

// Owner is one ownership of one logical partition. One goroutine calls Advance
// and Feed, one at a time calls Commit, and one calls Tidy.
type Owner struct {
	job       *Job
	Partition int32

	// lock guards the fields down to the blank line, and is never held across I/O.
	lock     *semaphore.Weighted
	flow     *dataflow.Partition // nil until loaded
	header   Header              // where flow stands
	keeper   keeper
	leader   *leader
	dirty    bool  // there is something to commit
	rebase   bool  // the next commit holds the whole state
	unborn   bool  // the first commit is not yet confirmed
	reminder *part // offsets to commit again before anything else
	closing  bool
	failure  error // flow is unfit to commit
	debt     debt
	progress Progress

	// Only Commit touches pending.
	pending *part
}

// Progress is what an ownership has committed.
type Progress struct {
	// Offsets is nil until the partition is loaded.
	Offsets  map[string]int64
	Timeline int64
	Counts   dataflow.Counts
}

// NewOwner starts an ownership. It reads nothing until Advance.
func (j *Job) NewOwner(partition int32) *Owner {
	return &Owner{job: j, Partition: partition, lock: semaphore.NewWeighted(1)}
}

func (o *Owner) locked(ctx context.Context, do func() error) error {
	if err := o.lock.Acquire(ctx, 1); err != nil {
		return err
	}
	defer o.lock.Release(1)
	return do()
}

// Progress returns what has been committed.
func (o *Owner) Progress(ctx context.Context) (p Progress, err error) {
	err = o.locked(ctx, func() error { p = o.progress; return nil })
	return p, err
}

// Fed is what came of a call of Feed.
type Fed struct {
	// Taken is the number of records that were used up.
	Taken int
	// Held says that the rest must wait for a commit or for the control topic.
	Held bool
	// Urgent says that a commit should follow without waiting for its turn.
	Urgent bool
}

// Feed processes records of one input topic, as far as any cut allows. Next is
// the offset after them, and after any transaction markers that follow them.
func (o *Owner) Feed(ctx context.Context, topic string, records []record.In, next int64) (fed Fed, err error) {
	err = o.locked(ctx, func() error {
		view := o.job.Log.View()
		if o.failure != nil || o.closing || o.unborn || o.header.Timeline != view.Timeline.Number {
			fed.Held = true
			return o.failure
		}
		if o.flow.BufferedBytes() >= maxBufferedBytes {
			fed = Fed{Held: true, Urgent: true}
			return nil
		}
		at, limit := o.header.Offsets[topic], o.limit(view, topic)
		below := func(offset int64) int {
			return sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })
		}
		fed = Fed{Taken: below(limit), Held: next > limit}
		if min(next, limit) <= at {
			return nil
		}
		o.failure = Fatal(o.flow.Process(ctx, slices.Index(o.job.Plan.Inputs, topic), records[below(at):fed.Taken]))
		o.header.Offsets[topic], o.dirty = min(next, limit), true
		fed.Urgent = next >= limit
		return o.failure
	})
	return fed, err
}

// limit returns the offset at which an input must stop for now. It is never behind the input.
func (o *Owner) limit(view *ledger.Ledger, topic string) int64 {
	limit, cut := int64(math.MaxInt64), view.NextStop(o.header.place())
	if cut == nil && o.job.FollowsBroker {
		cut = barrier.Offsets{}
	}
	for _, stop := range []barrier.Offsets{cut, o.job.StopAt} {
		if stop != nil {
			limit = min(limit, stop[topic][o.Partition])
		}
	}
	return max(limit, o.header.Offsets[topic])
}

// Tidy does the background work: merging, collecting and, for the leader, retention.
func (o *Owner) Tidy(ctx context.Context) error {
	var k keeper
	var l *leader
	if err := o.locked(ctx, func() error { k, l = o.keeper, o.leader; return nil }); err != nil {
		return err
	}
	if l != nil {
		if err := l.reclaim(ctx); err != nil {
			return err
		}
	}
	if k == nil {
		return nil
	}
	return k.tidy(ctx)
}

func (o *Owner) install(l loaded) map[string]int64 {
	o.flow, o.header = l.flow, l.header
	return maps.Clone(l.header.Offsets)
}

package commit

import (
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/record"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// A member's transaction must end within its timeout, so its partitions share a bound on what waits
// for the next commit. A changed row counts because it becomes output and stored bytes only then.
const (
	memberOutputBytes, mostOutputBytes    = 128 << 20, 32 << 20
	memberChangedRows, memberChangedBytes = 1 << 20, 64 << 20
	// mostShares keeps the commits of one busy partition among many from becoming tiny.
	mostShares = 32
	// worthHurrying is how many records a partition must have read to ask for an early commit while it waits.
	worthHurrying = 20_000
)

func (o *Owner) holdsEnough() bool {
	shares := min(max(int(o.committedWith.Load()), 1), mostShares)
	if o.flow.BufferedBytes() >= min(memberOutputBytes/shares, mostOutputBytes) {
		return true
	}
	// A few wide rows that keep changing must not be written again and again.
	rows := o.flow.ChangedRows()
	return o.isDirty() && rows >= memberChangedRows/mostShares && (rows >= memberChangedRows/shares || o.flow.ChangedBytes() >= int64(memberChangedBytes/shares))
}

// Fed is what came of a call of Feed.
type Fed struct {
	// Taken is the number of records that were used up.
	Taken int
	// Held says that the rest must wait for a commit, another input or the control topic.
	Held bool
	// More says that they need not: the partition has only paused, to let a commit in.
	More bool
	// Urgent says that a commit should follow without waiting for its turn.
	Urgent bool
	// Relay says that the partition has come to be one that HasToRelay.
	Relay bool
}

// Feed processes records of one topic, as far as any cut allows. Next is the
// offset after them, and after any transaction markers that follow them. The leader epoch is theirs, or -1.
func (o *Owner) Feed(ctx context.Context, topic string, records []record.In, next int64, leaderEpoch int32) (fed Fed, err error) {
	err = o.locked(ctx, func() error {
		before := o.header.Offsets[topic]
		switch ctl := o.job.Log.State(); {
		case !o.mayWork(ctl):
			fed.Held = true
		case o.holdsEnough():
			fed = Fed{Held: true, Urgent: true}
		case !o.hasRoom():
			fed = Fed{Held: true, Urgent: o.isDirty()}
		case o.job.IsRepartition(topic):
			fed = o.receive(ctx, ctl, topic, records, next)
		default:
			fed = o.read(ctx, ctl, topic, records, next)
		}
		if at := o.header.Offsets[topic]; at > before && leaderEpoch >= 0 {
			o.header.LastRead[topic] = protocol.LastRead{Offset: at, LeaderEpoch: leaderEpoch}
		}
		return o.failure
	})
	return fed, err
}

func countBelow(records []record.In, offset int64) int {
	return sort.Search(len(records), func(i int) bool { return records[i].Offset >= offset })
}

func (o *Owner) read(ctx context.Context, ctl *control.State, topic string, records []record.In, next int64) Fed {
	input, at, cut := slices.Index(o.job.Plan.Inputs, topic), o.header.Offsets[topic], ctl.NextStop(o.header.Place())
	if o.isPaused(ctl) {
		return Fed{Held: true}
	}
	if o.flow.AwaitsTable(input) && len(records) > 0 {
		return Fed{Held: true}
	}
	// An input on its way to a declared cut waits for no other, which may already have stopped at its own.
	if cut == nil && o.flow.MustWait(input) {
		// Watermarks cross a repartition only in commits, so partitions that keep step would all idle until the next.
		return Fed{Held: true, Urgent: len(o.job.Plan.Repartitions) > 0 && o.flow.UncommittedRecords() >= worthHurrying}
	}
	limit := o.limit(cut, topic)
	fed := Fed{Taken: countBelow(records, limit), Held: next > limit}
	if min(next, limit) > at {
		seen := countBelow(records, at)
		taken, err := o.flow.ProcessSome(ctx, input, records[seen:fed.Taken])
		o.noteWork(true, err)
		if seen+taken < fed.Taken {
			o.header.Offsets[topic] = records[seen+taken].Offset
			return Fed{Taken: seen + taken, Held: true, More: true}
		}
		o.header.Offsets[topic] = min(next, limit)
		fed.Urgent = next >= limit
	}
	return fed
}

// limit returns the offset at which an input must stop for now. It is never behind the input.
func (o *Owner) limit(cut barrier.Offsets, topic string) int64 {
	return max(o.stopIn(cut, topic), o.header.Offsets[topic])
}

// Limit is the offset at which an input must stop for now, as seen from a commit.
func (o *Owner) Limit(at Progress, topic string) int64 {
	return o.stopIn(o.job.Log.State().NextStop(at.place), topic)
}

func (o *Owner) stopIn(cut barrier.Offsets, topic string) int64 {
	if cut == nil && o.job.FollowsBroker {
		cut = barrier.Offsets{}
	}
	limit := int64(math.MaxInt64)
	for _, stop := range []barrier.Offsets{cut, o.job.StopAt} {
		if stop != nil {
			limit = min(limit, stop[topic][o.Partition])
		}
	}
	return limit
}

// aligning returns the epoch whose markers the partition is waiting for, or NoEpoch.
func (o *Owner) aligning(ctl *control.State) int64 {
	if ctl.Open != nil && ctl.Open.Epoch == o.header.Marking && o.header.Epoch < o.header.Marking {
		return o.header.Marking
	}
	return control.NoEpoch
}

// isPaused keeps rows from being in flight across an epoch. A partition that the repartition
// topics do not reach cannot see that every marker is out, so it waits for the verdict.
func (o *Owner) isPaused(ctl *control.State) bool {
	if !o.job.Hears(o.Partition) {
		return ctl.Open != nil && ctl.Open.Epoch == o.header.Marking
	}
	return o.aligning(ctl) != control.NoEpoch
}

func (o *Owner) receive(ctx context.Context, ctl *control.State, topic string, records []record.In, next int64) Fed {
	at, epoch := o.header.Offsets[topic], o.aligning(ctl)
	seen := countBelow(records, at)
	admitted := seen + o.flow.Admits(topic, records[seen:], epoch)
	o.noteChanges(o.flow.IsBehind()) // it catches up first, even if it takes no record
	taken, err := o.flow.Receive(ctx, topic, records[seen:admitted], epoch)
	fed := Fed{Taken: seen + taken, Held: seen+taken < len(records), Urgent: taken > 0 && o.flow.IsAligned(topic, epoch)}
	if fed.Held {
		next = records[fed.Taken].Offset
	}
	fed.More = o.flow.Yielded()
	if taken > 0 && err == nil {
		news, marker := o.flow.ToRelay(topic)
		fed.Relay, fed.Urgent = news && !o.toRelay.Swap(true), fed.Urgent || marker
	}
	o.header.Offsets[topic] = max(at, next)
	o.noteWork(next > at || fed.More, err)
	return fed
}

// CatchUp goes on with the work that is due, if the partition had to pause in it.
func (o *Owner) CatchUp(ctx context.Context) (fed Fed, err error) {
	err = o.locked(ctx, func() error {
		switch ctl := o.job.Log.State(); {
		case !o.mayWork(ctl) || !o.flow.IsBehind():
		case o.isPaused(ctl) && o.aligning(ctl) == control.NoEpoch:
			fed.Held = true // it has taken the epoch, and its refill must be in nobody else's
		case o.holdsEnough():
			fed = Fed{Held: true, Urgent: true}
		case !o.hasRoom():
			fed = Fed{Held: true, Urgent: o.isDirty()}
		default:
			o.noteWork(true, o.flow.CatchUp(ctx))
			fed = Fed{Held: o.flow.IsBehind(), More: true}
			fed.Urgent = !fed.Held && o.aligning(ctl) != control.NoEpoch // the epoch waits only for a commit
		}
		return o.failure
	})
	return fed, err
}

// Observe tells the partition the time, and where its inputs ended at or after
// it. Idleness and the wall clock move only so: a partition whose inputs cannot
// be seen is never taken for idle. If it is held, tell it again later.
func (o *Owner) Observe(ctx context.Context, at time.Time, ends barrier.Offsets) (held bool, err error) {
	err = o.locked(ctx, func() error {
		ctl := o.job.Log.State()
		if o.job.StandIn || !o.mayWork(ctl) || o.isPaused(ctl) {
			return o.failure
		}
		held = !o.hasRoom() || o.flow.IsBehind()
		if held {
			return o.failure
		}
		backlogs, cut, atEnd := map[string]eventtime.Backlog{}, ctl.NextStop(o.header.Place()), true
		for topic, position := range o.header.SourceOffsets() {
			end, known := ends[topic][o.Partition]
			if !known {
				return nil
			}
			if _, known := o.firstEnds[topic]; !known {
				o.firstEnds[topic] = end
			}
			limit, awaitsCut := o.limit(cut, topic), cut == nil && o.job.FollowsBroker
			backlogs[topic] = eventtime.Backlog{
				Unread: position < end, Readable: position < min(end, limit),
				Loading: awaitsCut || position < min(o.firstEnds[topic], limit),
				Final:   o.job.StopAt != nil && position >= o.job.StopAt[topic][o.Partition],
			}
			atEnd = atEnd && backlogs[topic].Final
		}
		o.noteWork(o.flow.Observe(ctx, at, backlogs))
		o.observedEnd.Store(atEnd)
		return o.failure
	})
	return held, err
}

// Overhear gives a partition that the repartitions do not reach the last header of one that they do.
func (o *Owner) Overhear(ctx context.Context, other protocol.Header) error {
	return o.locked(ctx, func() error {
		if o.mayWork(o.job.Log.State()) && other.Timeline == o.header.Timeline {
			o.noteWork(o.flow.Overhear(ctx, other.Clock))
		}
		return o.failure
	})
}

// Hears reports whether a partition gets the news that crosses the job's repartitions.
func (j *Job) Hears(partition int32) bool {
	return len(j.Plan.Repartitions) == 0 || partition < j.Topics[j.Plan.Repartitions[0]].Partitions
}

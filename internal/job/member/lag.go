package member

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/job/backlog"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

const (
	lagEvery = time.Second
	// lagLife is the age at which a lag is no longer known. It outlasts a look at the ends and one at the rows.
	lagLife, lookTimeout = 10 * time.Second, 2 * time.Second
	// These bound what counting rows costs a member that is behind already.
	sampleLife, samplesAtOnce = 5 * time.Second, 8
)

// Standing is what an owned partition has committed, and what it has not.
type Standing struct {
	commit.Progress
	// Since is when the partition came to the member.
	Since time.Time
	// Lag is by topic: offsets in an input, and rows in a repartition. A topic is absent if it is not known.
	Lag map[string]int64
	// Stalled is how long it has had input that it may read, or an input that it cannot see, and has committed none.
	Stalled time.Duration
}

// Standings describes each owned partition. A session that has ended owns none.
func (s *Session) Standings() map[int32]Standing {
	if s.alive.Err() != nil {
		return nil
	}
	tasks, _, _ := s.roster()
	standings, all := map[int32]Standing{}, *cmp.Or(s.waiting.Load(), &map[int32]waiting{})
	for _, t := range tasks {
		standing := Standing{Progress: t.owner.Progress(), Since: t.started, Lag: map[string]int64{}}
		if w := all[t.owner.Partition]; w.of == t {
			w.describe(&standing)
		}
		standings[t.owner.Partition] = standing
	}
	return standings
}

// waiting is a partition's input, as last seen. It does not change once it is published.
type waiting struct {
	of   *task
	seen commit.Progress
	// inputs are by topic.
	inputs map[string]input
	// stalledAt is when it was first seen to have input at this commit, or zero.
	stalledAt time.Time
}

type input struct {
	// end is as of seenAt.
	end           int64
	seenAt        time.Time
	isRepartition bool
	// keptUp says that all which was there a moment earlier has been read. Otherwise a repartition needs a sample.
	keptUp  bool
	sample  *backlog.Sample
	triedAt time.Time
}

func (w waiting) describe(s *Standing) {
	at := w.of.owner.Committed()
	if !w.stalledAt.IsZero() && !hasMoved(w.seen, at) {
		s.Stalled = time.Since(w.stalledAt)
	}
	for topic, offset := range at.Offsets {
		switch in := w.inputs[topic]; {
		case time.Since(in.seenAt) > lagLife:
		case !in.isRepartition || offset >= in.end:
			s.Lag[topic] = max(0, in.end-offset)
		case in.keptUp:
			s.Lag[topic] = 0
		case in.sample != nil:
			s.Lag[topic] = in.sample.RowsBetween(offset, in.end, at.Stages[topic].Taken)
		}
	}
}

func hasMoved(was, is commit.Progress) bool {
	for topic, stage := range is.Stages {
		if stage.Taken != was.Stages[topic].Taken {
			return true
		}
	}
	return !maps.Equal(was.Offsets, is.Offsets)
}

func (s *Session) watchLag() {
	var before map[int32]waiting
	for retry.Sleep(s.alive, lagEvery) == nil {
		tasks, _, _ := s.roster()
		ends, now := s.endsOf(tasks), map[int32]waiting{}
		for _, t := range tasks {
			now[t.owner.Partition] = s.waitingFor(t, ends, before[t.owner.Partition])
		}
		s.sample(now)
		s.waiting.Store(&now)
		before = now
	}
}

// endsOf leaves out the partitions whose leaders do not answer.
func (s *Session) endsOf(tasks []*task) barrier.Offsets {
	wanted := kafka.Partitions{}
	for _, t := range tasks {
		for _, topic := range t.topics {
			wanted[topic] = append(wanted[topic], t.owner.Partition)
		}
	}
	ctx, cancel := context.WithTimeout(s.alive, lookTimeout)
	defer cancel()
	ends, err := s.Cluster.ListSome(ctx, wanted, kafka.Stable)
	if err != nil && s.alive.Err() == nil {
		s.Meter.Fail(err)
	}
	return ends
}

func (s *Session) waitingFor(t *task, ends barrier.Offsets, before waiting) waiting {
	w, now := waiting{of: t, seen: t.owner.Committed(), inputs: map[string]input{}}, time.Now()
	if before.of != t {
		before = waiting{}
	}
	for _, topic := range t.topics {
		in, wasKnown := before.inputs[topic]
		offset, isLoaded := w.seen.Offsets[topic]
		end, isSeen := ends[topic][t.owner.Partition]
		in.isRepartition = s.Job.IsRepartition(topic)
		if isSeen {
			in.keptUp = wasKnown && offset >= in.end
			in.end, in.seenAt = end, now
		}
		w.inputs[topic] = in
		if isLoaded && !in.isRepartition {
			end = min(end, t.owner.Limit(w.seen, topic))
		}
		// An input that cannot be seen may have records, and cannot be read either.
		if isLoaded && (offset < end || !isSeen) {
			w.stalledAt = now
		}
	}
	if !w.stalledAt.IsZero() && !before.stalledAt.IsZero() && !hasMoved(before.seen, w.seen) {
		w.stalledAt = before.stalledAt
	}
	return w
}

// sample counts the rows in the repartitions that are behind, those with the oldest counts first.
func (s *Session) sample(all map[int32]waiting) {
	var due []barrier.Partition
	for partition, w := range all {
		for topic, offset := range w.seen.Offsets {
			if in := w.inputs[topic]; in.isRepartition && !in.keptUp && offset < in.end && time.Since(in.triedAt) > sampleLife {
				due = append(due, barrier.Partition{Topic: topic, Partition: partition})
			}
		}
	}
	triedAt := func(p barrier.Partition) time.Time { return all[p.Partition].inputs[p.Topic].triedAt }
	slices.SortFunc(due, func(a, b barrier.Partition) int { return triedAt(a).Compare(triedAt(b)) })
	ctx, cancel := context.WithTimeout(s.alive, lookTimeout)
	defer cancel()
	for i := 0; i < min(len(due), samplesAtOnce) && ctx.Err() == nil; i++ {
		at := due[i]
		w := all[at.Partition]
		in := w.inputs[at.Topic]
		// The records may have been read and trimmed meanwhile, and the last sample is then as good.
		if sample, err := backlog.Take(ctx, s.Cluster, at, w.seen.Offsets[at.Topic], in.end, w.seen.Timeline); err == nil {
			in.sample = &sample
		}
		in.triedAt = time.Now()
		w.inputs[at.Topic] = in
	}
}

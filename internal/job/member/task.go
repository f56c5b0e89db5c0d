package member

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// task runs one logical partition.
type task struct {
	session   *Session
	owner     *commit.Owner
	topics    []string
	started   time.Time
	inboxes   []*kafka.Inbox // by topic; empty until loaded
	lastFed   int
	hasLooked bool
	retrying  *retrying // nil unless a retry is asked for

	// owned ends when the partition is revoked, which cancels a load but lets a batch finish.
	owned      context.Context
	stop       context.CancelFunc
	wake, tidy chan struct{}
	done       chan struct{}
	// observed is the newest observation that it has not taken.
	observed atomic.Pointer[observation]
	// overheard is likewise the newest header of partition 0.
	overheard atomic.Pointer[protocol.Header]
	// loaded ends the reports of a long first load.
	loaded context.CancelFunc
}

func (s *Session) startTask(partition int32) *task {
	t := &task{
		session: s, owner: s.Job.NewOwner(partition), topics: s.Job.Inputs(partition), started: time.Now(),
		wake: make(chan struct{}, 1), tidy: make(chan struct{}, 1), done: make(chan struct{}),
	}
	t.owned, t.stop = context.WithCancel(s.alive)
	var loading context.Context
	loading, t.loaded = context.WithCancel(t.owned)
	s.workers.Go(func() { t.reportWhile(loading) })
	warm := s.followers[partition]
	delete(s.followers, partition)
	s.workers.Go(func() {
		defer close(t.done)
		if warm != nil {
			t.owner.Inherit(warm.yield(t.owned))
		}
		if err := t.run(); err != nil {
			s.Fail(err)
		}
		for _, topic := range t.topics {
			s.fetcher.Stop(barrier.Partition{Topic: topic, Partition: partition})
		}
	})
	s.workers.Go(t.tidyAfterCommits)
	return t
}

// reportWhile keeps a load in the log even when one read of the store takes all the time.
func (t *task) reportWhile(loading context.Context) {
	s, started := t.session, time.Now()
	for retry.Sleep(loading, s.SessionTimeout/3) == nil {
		s.Job.Logger.Info("still loading", zap.Int32("partition", t.owner.Partition), zap.Duration("for", time.Since(started)))
	}
}

func (t *task) wait(ctx context.Context) error {
	select {
	case <-t.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (t *task) afterCommit() {
	kafka.Signal(t.wake)
	kafka.Signal(t.tidy)
}

func (t *task) run() error {
	for t.owned.Err() == nil {
		changed := t.session.Log.Changed()
		if err := t.advance(); err != nil {
			return err
		}
		busy, err := t.feed()
		if err != nil {
			return err
		}
		retried, err := t.retry()
		if err != nil {
			return err
		}
		if !busy && !retried {
			select {
			case <-t.wake:
			case <-changed:
			case <-t.owned.Done():
			}
		}
	}
	return nil
}

// advance loads the partition or applies a restore, if either is due, riding out passing faults.
func (t *task) advance() error {
	s, partition := t.session, t.owner.Partition
	var backoff retry.Backoff
	for {
		started, timeline := time.Now(), s.Log.State().Timeline.Number
		offsets, err := t.owner.Advance(t.owned)
		if offsets != nil {
			s.Job.Logger.Info("partition loaded", zap.Int32("partition", partition), zap.Any("offsets", offsets), zap.Duration("took", time.Since(started)))
			s.Meter.Change(func(f *meter.Figures) { f.Loads.Add(time.Since(started)) })
			t.inboxes = t.inboxes[:0]
			t.loaded()
			for _, topic := range t.topics {
				t.inboxes = append(t.inboxes, s.fetcher.Read(barrier.Partition{Topic: topic, Partition: partition}, t.owner.Resumption(topic), t.wake))
			}
			kafka.Signal(s.commitNow)
		}
		if err == nil || t.owned.Err() != nil {
			return nil
		}
		if commit.IsOtherVersion(err) {
			t.loaded()
			t.inboxes = nil
			s.decline(partition, timeline, err)
			<-t.owned.Done()
			return nil
		}
		if fatal.Is(err) {
			return err
		}
		delay := backoff.Next()
		s.holdUp(fmt.Sprintf("loading partition %d failed", partition), delay, err)
		if retry.Sleep(t.owned, delay) != nil {
			return nil
		}
	}
}

// feed gives each input a turn, and reports whether any moved.
func (t *task) feed() (busy bool, err error) {
	caught, err := t.owner.CatchUp(t.session.alive)
	if caught.Urgent {
		kafka.Signal(t.session.commitNow)
	}
	busy = caught.More
	if err != nil || caught.Held {
		return busy, err
	}
	// The inputs get a turn between two looks at the clock, however much work each look makes.
	if !t.hasLooked {
		t.hasLooked, err = t.look()
		if t.hasLooked || err != nil {
			return true, err
		}
	}
	busy = busy || t.hasLooked // another may have come meanwhile
	t.hasLooked = false
	// Starting after the last that moved keeps one input from using up every commit's room.
	for turn, first := 0, t.lastFed+1; turn < len(t.inboxes); turn++ {
		i := (first + turn) % len(t.inboxes)
		inbox := t.inboxes[i]
		records, next, ok, err := inbox.Peek()
		if err != nil {
			return false, err
		}
		if !ok || t.owned.Err() != nil {
			continue
		}
		fed, err := t.owner.Feed(t.session.alive, t.topics[i], records, next, inbox.LeaderEpoch())
		if err != nil {
			return false, err
		}
		inbox.Take(fed.Taken, fed.Held)
		if !fed.Held || fed.More {
			busy, t.lastFed = true, i
		}
		if fed.Urgent {
			kafka.Signal(t.session.commitNow)
		}
		if fed.Relay {
			kafka.Signal(t.session.relayNow)
		}
	}
	return busy, nil
}

// look passes on the newest observation and header, and reports whether the partition took any.
func (t *task) look() (took bool, err error) {
	if header := t.overheard.Swap(nil); header != nil {
		return true, t.owner.Overhear(t.session.alive, *header)
	}
	seen := t.observed.Swap(nil)
	if seen == nil {
		return false, nil
	}
	held, err := t.owner.Observe(t.session.alive, seen.at, seen.ends)
	if held { // or a backlog that keeps the partition full would stop its clock
		t.observed.CompareAndSwap(nil, seen)
	}
	return !held, err
}

func (t *task) tidyAfterCommits() {
	var backoff retry.Backoff
	for {
		select {
		case <-t.tidy:
		case <-t.owned.Done():
			return
		}
		if err := t.owner.Mend(t.owned, func() { kafka.Signal(t.session.commitNow) }); fatal.Is(err) {
			t.session.Fail(err)
		} else if err != nil && t.owned.Err() == nil {
			delay := backoff.Next()
			t.session.holdUp("the restore cannot finish yet", delay, err)
			_ = retry.Sleep(t.owned, delay)
		} else if err := t.owner.Tidy(t.owned); err == nil {
			backoff.Reset()
		} else if t.owned.Err() == nil {
			// Commits do not depend on tidying, so even damage only gets a warning.
			delay := backoff.Next()
			t.session.warn("tidying the store failed", delay, err)
			_ = retry.Sleep(t.owned, delay)
		}
	}
}

package member

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

const (
	// largeStateBytes is the state from which a move waits for warming. Less loads faster than the group rebalances.
	largeStateBytes = 4 << 20
	// A follower is warm once catching up takes no longer than warmWithin.
	warmWithin = 500 * time.Millisecond
	// A move goes ahead cold after warmPatience, or after maxFollowFailures in a row.
	warmPatience, maxFollowFailures = 5 * time.Minute, 5
	// lingerPatience leaves a third of Kubernetes's default grace period for the last commit.
	lingerPatience = 20 * time.Second
	warmthPoll     = 20 * time.Millisecond
)

// follower keeps a copy of a partition that another member owns.
type follower struct {
	copy    *commit.Follower
	started time.Time
	// retire ends the following after the read in progress, and drop at once.
	retire, drop  context.CancelFunc
	heir          chan *commit.Follower
	warm, failing atomic.Bool
}

func (f *follower) isWorthWaitingFor() bool {
	return !f.warm.Load() && !f.failing.Load() && time.Since(f.started) < warmPatience
}

func (s *Session) startFollower(partition int32) *follower {
	f := &follower{copy: s.Job.NewFollower(partition), started: time.Now(), heir: make(chan *commit.Follower)}
	kept, drop := context.WithCancel(s.alive)
	following, retire := context.WithCancel(kept)
	f.retire, f.drop = retire, drop
	s.workers.Go(func() {
		defer close(f.heir)
		s.follow(kept, following, f, partition)
		select {
		case f.heir <- f.copy:
		case <-kept.Done():
			f.copy.Close()
		}
	})
	return f
}

func (s *Session) follow(kept, following context.Context, f *follower, partition int32) {
	var backoff retry.Backoff
	for failures, delay := 0, time.Duration(0); following.Err() == nil; _ = retry.Sleep(following, delay) {
		started := time.Now()
		err := f.copy.CatchUp(kept)
		if err == nil && time.Since(started) <= warmWithin && !f.warm.Swap(true) {
			s.Job.Logger.Info("partition warm", zap.Int32("partition", partition), zap.Duration("took", time.Since(f.started)))
		}
		if err == nil {
			failures, delay = 0, min(max(s.CommitInterval, 50*time.Millisecond), time.Second)-time.Since(started)
			backoff.Reset()
		} else {
			failures, delay = failures+1, backoff.Next()
		}
		if failures >= maxFollowFailures && kept.Err() == nil {
			// A few failures are normal: the owner collects segments while they are being read.
			f.warm.Store(false)
			s.Job.Logger.Warn("following a partition failed", zap.Int32("partition", partition), zap.Duration("retry_in", delay), zap.Error(err))
		}
		f.failing.Store(failures >= maxFollowFailures)
	}
}

// yield gives the copy to the partition's new owner, or nil. A read in progress is one that the owner would need too.
func (f *follower) yield(ctx context.Context) *commit.Follower {
	defer f.drop()
	defer context.AfterFunc(ctx, f.drop)()
	f.retire()
	return <-f.heir
}

func (s *Session) onOrdered(orders kafka.Orders) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.orders = orders
	if orders.TakenBy != nil {
		s.Fail(s.refuseSharedName(*orders.TakenBy))
	}
}

// followOrders starts and drops followers. The caller holds mu.
func (s *Session) followOrders() {
	wanted := slices.Concat(s.orders.Prepare, s.orders.Standby)
	for partition, f := range s.followers {
		if !slices.Contains(wanted, partition) && !slices.Contains(s.orders.Next, partition) {
			f.drop()
			delete(s.followers, partition)
		}
	}
	for _, partition := range wanted {
		if s.Warms && s.followers[partition] == nil {
			s.followers[partition] = s.startFollower(partition)
		}
	}
}

func (s *Session) stance() kafka.Stance {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.Warms {
		return kafka.Stance{Declines: s.announceDeclines()}
	}
	stance := kafka.Stance{Orders: s.orders, Warms: true, Leaving: s.leaving, Standbys: s.Standbys, Declines: s.announceDeclines()}
	for _, partition := range slices.Sorted(maps.Keys(s.followers)) {
		if f := s.followers[partition]; f.warm.Load() || !f.isWorthWaitingFor() && slices.Contains(s.orders.Prepare, partition) {
			stance.Warm = append(stance.Warm, partition)
		}
	}
	for _, partition := range slices.Sorted(maps.Keys(s.tasks)) {
		if s.tasks[partition].owner.Progress().StateBytes() >= largeStateBytes {
			stance.Large = append(stance.Large, partition)
		}
	}
	return stance
}

// rejoinWhenWarm asks for the partitions that are waiting for this member, in one rebalance for all.
func (s *Session) rejoinWhenWarm(group *kafka.Group) {
	for retry.Sleep(s.alive, warmthPoll) == nil {
		s.mu.Lock()
		isDue := s.assigned && !s.stopping && len(s.orders.Prepare) > 0 && !slices.ContainsFunc(s.orders.Prepare, func(partition int32) bool {
			return s.followers[partition] != nil && s.followers[partition].isWorthWaitingFor()
		})
		s.mu.Unlock()
		if isDue {
			group.Rejoin()
		}
	}
}

// linger keeps a member that is to stop running, until others have taken its large partitions warm.
func (s *Session) linger(group *kafka.Group) {
	stance := s.stance()
	if s.InstanceID != "" || len(stance.Large) == 0 || stance.Orders.Heirs == 0 {
		return
	}
	s.Job.Logger.Info("leaving once other members are warm", zap.Int32s("partitions", stance.Large), zap.Duration("at_most", lingerPatience))
	s.mu.Lock()
	s.leaving = true
	s.mu.Unlock()
	group.Rejoin()
	patience, cancel := context.WithTimeout(s.alive, lingerPatience)
	defer cancel()
	for isNeeded := true; isNeeded && retry.Sleep(patience, warmthPoll) == nil; {
		s.mu.Lock()
		isNeeded = len(s.tasks) > 0 && s.orders.Heirs > 0
		s.mu.Unlock()
	}
}

// Following returns the partitions that the member keeps a copy of, and whether each is warm.
func (s *Session) Following() map[int32]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	following := map[int32]bool{}
	for partition, f := range s.followers {
		following[partition] = f.warm.Load()
	}
	return following
}

package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// roster returns the tasks in order, with the membership that they were assigned under.
func (s *Session) roster() (tasks []*task, member kafka.Member, assigned bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, partition := range slices.Sorted(maps.Keys(s.tasks)) {
		tasks = append(tasks, s.tasks[partition])
	}
	return tasks, s.member, s.assigned
}

// adopt takes a new generation. State loaded under one member id is never
// committed under another, since someone else may have owned it in between.
func (s *Session) adopt(member kafka.Member) bool {
	if s.member.ID != "" && member.ID != s.member.ID {
		s.Fail(errors.New("the group gave the member a new id"))
	}
	if s.alive.Err() != nil {
		return false
	}
	s.member = member
	return true
}

func (s *Session) onAssigned(member kafka.Member, partitions []int32) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.adopt(member) {
		return
	}
	s.assigned = true
	kafka.Signal(s.commitNow)
	if s.stopping {
		return
	}
	if len(partitions) > 0 {
		s.Job.Logger.Info("partitions assigned", zap.Int32s("partitions", partitions))
	}
	for _, partition := range partitions {
		if s.tasks[partition] == nil {
			s.tasks[partition] = s.startTask(partition)
		}
	}
	s.followOrders()
}

func (s *Session) onRevoked(member kafka.Member, partitions []int32) {
	s.mu.Lock()
	ok := s.adopt(member)
	s.assigned = false
	s.mu.Unlock()
	if ok && len(partitions) > 0 {
		s.handOver(partitions)
	} else if ok && s.sending.Acquire(s.alive, 1) == nil {
		s.sending.Release(1)
	}
}

// stop hands every partition over.
func (s *Session) stop() {
	s.mu.Lock()
	s.stopping = true
	// Stopping has a limit, even when Kafka is away.
	giveUp := time.AfterFunc(s.handoverTimeout(), func() { s.Fail(errors.New("the last commit took too long")) })
	defer giveUp.Stop()
	partitions := slices.Sorted(maps.Keys(s.tasks))
	s.mu.Unlock()
	// A rebalance under way would abort the last commit, so give it a moment to end.
	patience, cancel := context.WithTimeout(s.alive, 3*time.Second)
	defer cancel()
	for len(partitions) > 0 {
		if _, _, assigned := s.roster(); assigned || retry.Sleep(patience, 10*time.Millisecond) != nil {
			break
		}
	}
	s.handOver(partitions)
}

// handOver waits for any commit in flight, then commits the partitions and
// saves their live state. If that fails, their next owner does the work again.
func (s *Session) handOver(partitions []int32) {
	ctx, cancel := context.WithTimeout(s.alive, s.handoverTimeout())
	defer cancel()
	// A large base may take longer to write than the group will wait.
	impatience := time.AfterFunc(s.handoverTimeout()/6, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.hurry()
	})
	err := s.turn.Acquire(ctx, 1)
	impatience.Stop()
	if err != nil {
		s.Fail(fmt.Errorf("a commit was still in flight after %v: %w", s.handoverTimeout(), err))
		return
	}
	defer s.turn.Release(1)
	var leaving []*task
	s.mu.Lock()
	for _, partition := range partitions {
		if t := s.tasks[partition]; t != nil {
			t.stop()
			leaving = append(leaving, t)
			delete(s.tasks, partition)
		}
	}
	s.mu.Unlock()
	if len(leaving) == 0 {
		return
	}
	for _, t := range leaving {
		if err := t.wait(ctx); err != nil {
			s.Fail(fmt.Errorf("partition %d was still busy after %v: %w", t.owner.Partition, s.handoverTimeout(), err))
			s.workers.Go(func() { closeAll(leaving) })
			return
		}
	}
	defer closeAll(leaving)
	switch err := s.Job.Release(ctx, owners(leaving), s.transact); {
	case errors.Is(err, commit.ErrUnknown) || fatal.Is(err):
		s.Fail(err)
	case err != nil:
		s.Job.Logger.Warn("the next owner goes on from the last commit", zap.Int32s("partitions", partitions), zap.Error(err))
	default:
		s.Job.Logger.Info("partitions saved and released", zap.Int32s("partitions", partitions))
	}
}

func closeAll(tasks []*task) {
	for _, t := range tasks {
		<-t.done
		t.owner.Close()
	}
}

func owners(tasks []*task) []*commit.Owner {
	all := make([]*commit.Owner, len(tasks))
	for i, t := range tasks {
		all[i] = t.owner
	}
	return all
}

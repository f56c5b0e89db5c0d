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
	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/protocol/control"
)

// maxAborts bounds how often the same output is tried before the session starts over.
const maxAborts = 6

// routineAborts are how many in a row the coordinator may cause before they are worth a warning.
const routineAborts = 2

// commitRegularly commits at each interval, and at once when the control topic
// or a partition has something that cannot wait. In between it commits the relays.
func (s *Session) commitRegularly() {
	ticker := time.NewTicker(s.CommitInterval)
	defer ticker.Stop()
	var backoff retry.Backoff
	var changed <-chan struct{}
	for aborts, onlyRelays := 0, false; s.alive.Err() == nil; {
		if !onlyRelays {
			changed = s.Log.Changed()
		}
		err := s.commitOnce(onlyRelays)
		if errors.Is(err, protocol.ErrAborted) {
			aborts++
		} else {
			aborts = 0
		}
		if errors.Is(err, commit.ErrUnknown) || errors.Is(err, kafka.ErrSpent) || fatal.Is(err) || errors.As(err, new(*kafka.Refusal)) || aborts >= maxAborts {
			s.Fail(err)
			return
		}
		if err != nil {
			delay := backoff.Next()
			if errors.Is(err, kafka.ErrTurnedDown) && aborts <= routineAborts {
				s.Job.Logger.Info("commit will be tried again", zap.Duration("retry_in", delay), zap.Error(err))
			} else {
				s.holdUp("commit failed", delay, err)
			}
			if retry.Sleep(s.alive, delay) != nil {
				return
			}
			onlyRelays = false
			continue
		}
		backoff.Reset()
		onlyRelays = s.awaitRound(ticker.C, changed, onlyRelays)
	}
}

// relaysPerInterval bounds both the delay that a relay adds to a watermark, and the commits that it adds.
const relaysPerInterval = 4

// awaitRound waits until a commit is due, and reports whether it is only for the partitions that have watermarks to
// pass on. Those do not wait for the interval, and the rest do, since a commit of theirs would only make more.
func (s *Session) awaitRound(tick <-chan time.Time, changed <-chan struct{}, afterRelays bool) (onlyRelays bool) {
	relayNow := s.relayNow
	var rested <-chan time.Time
	if afterRelays {
		relayNow, rested = nil, time.After(s.CommitInterval/relaysPerInterval)
	}
	for {
		select {
		case <-rested:
			relayNow = s.relayNow
			continue
		case <-relayNow:
			if tasks, _, _ := s.roster(); len(relays(tasks)) == 0 {
				continue
			}
			return true
		case <-tick:
		case <-s.commitNow:
		case <-changed:
		case <-s.alive.Done():
		}
		return false
	}
}

func relays(tasks []*task) []*task {
	return slices.DeleteFunc(tasks, func(t *task) bool { return !t.owner.HasToRelay() })
}

func (s *Session) commitOnce(onlyRelays bool) error {
	if err := s.turn.Acquire(s.alive, 1); err != nil {
		return err
	}
	defer s.turn.Release(1)
	// A control topic that cannot be read would leave restores unseen.
	if _, err := s.Log.Await(s.alive, func(*control.State) bool { return true }); err != nil {
		return err
	}
	tasks, _, assigned := s.roster()
	if !assigned {
		return nil
	}
	commitOwners := s.Job.Commit
	if onlyRelays {
		tasks, commitOwners = relays(tasks), s.Job.CommitSome
	}
	ctx, cancel := context.WithCancel(s.alive)
	defer cancel()
	s.mu.Lock()
	s.hurry = cancel
	s.mu.Unlock()
	started := time.Now()
	round, err := commitOwners(ctx, owners(tasks), s.transact)
	if err == nil {
		err = s.keepAlive()
	}
	s.Meter.Change(func(f *meter.Figures) {
		if round.Committed {
			f.Commits.Add(time.Since(started))
		} else if errors.Is(err, protocol.ErrAborted) {
			f.Aborts++
		}
	})
	if errors.Is(err, commit.ErrUnknown) {
		s.Fail(err) // before the turn is given up, so that no handover uses this memory
	}
	if round.Again {
		kafka.Signal(s.commitNow)
	}
	for _, t := range tasks {
		t.afterCommit()
	}
	return err
}

// transact commits under the newest generation. That is safe while the turn is
// held, since a partition goes to nobody else until its handover has had the turn.
// Only the session's end cuts it short, as that leaves the outcome unknown.
func (s *Session) transact(_ context.Context, t protocol.Transaction) error {
	// Once a topic has grown its keys land in other partitions, and none of that may be committed.
	if err := s.checkInputs(s.alive); err != nil {
		return fmt.Errorf("%w: %w", protocol.ErrAborted, err)
	}
	if err := s.sending.Acquire(s.alive, 1); err != nil {
		return fmt.Errorf("%w: %w", protocol.ErrAborted, err)
	}
	defer s.sending.Release(1)
	_, member, _ := s.roster()
	err := s.transactor.Commit(s.alive, member, t)
	if err == nil {
		s.committed.Store(true)
		s.transactedAt = time.Now()
	}
	return err
}

// checkInputs ends the session if an input topic is not as it was. The next
// session's checks then say whether the job can go on.
func (s *Session) checkInputs(ctx context.Context) error {
	topics, err := s.Cluster.ExpectedTopics(ctx, s.Job.Plan.Reads()...)
	if err == nil && !maps.Equal(topics, s.Job.Topics) {
		err = errors.New("an input topic was deleted or its partition count changed")
		s.Fail(err)
	}
	return err
}

// watchInputs notices a change of topic even when nothing is being committed.
func (s *Session) watchInputs() {
	for retry.Sleep(s.alive, 3*time.Second) == nil {
		_ = s.checkInputs(s.alive) // a broker that is away is for commits to report
	}
}

// Package member runs one member of a job's group: a goroutine per partition,
// one that fetches and one that commits, started and stopped as the group
// rebalances. What they may do, and when, is package commit's to say.
package member

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"github.com/varve-stream/varve/internal/job/meter"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/commit"
)

// Config says what a session runs.
type Config struct {
	Job     *commit.Job
	Cluster *kafka.Cluster
	Log     *kafka.ControlLog
	Control protocol.Topic
	Meter   *meter.Meter
	// Warms lets the member follow partitions that it does not own, and Standbys is how many should follow each.
	Warms    bool
	Standbys int
	// URL is where the member answers queries, if it does.
	URL     string
	Profile kafka.Profile

	TransactionalID, InstanceID    string
	CommitInterval, SessionTimeout time.Duration
	// KeepAlive is the longest time between transactions, or zero for the default.
	KeepAlive time.Duration
}

// handoverTimeout bounds the last commit of partitions that are leaving. The
// group waits twice as long for a member to rejoin.
func (c Config) handoverTimeout() time.Duration { return 2 * c.SessionTimeout }

// Session is one unbroken membership. When it is lost, or a commit's outcome is
// unknown, the session ends, writes nothing more, and takes its memory with it.
//
// Lock order: turn, sending, mu, then an owner's own lock.
type Session struct {
	Config
	transactor *kafka.Transactor
	fetcher    *kafka.Fetcher

	// alive ends with the cause of the session's end.
	alive   context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	// turn is held for a round of commits or a handover, and sending for the
	// transaction alone, which a rejoin would abort.
	turn, sending *semaphore.Weighted
	// transactedAt is when the transactional id was last used. The turn guards it.
	transactedAt time.Time
	commitNow    chan struct{}
	relayNow     chan struct{}
	committed    atomic.Bool
	waiting      atomic.Pointer[map[int32]waiting]

	mu     sync.Mutex
	tasks  map[int32]*task
	member kafka.Member
	// assigned is false from the start of a rebalance to its end. A commit then would be aborted.
	assigned bool
	stopping bool
	// leaving is set while a member that is to stop waits for others to warm.
	leaving   bool
	orders    kafka.Orders
	followers map[int32]*follower
	declined  map[int32]*declined
	// announced are the partitions that its last offer declined.
	announced []int32
	// heard is when the coordinator last heard from the member. A session later, others may own its partitions.
	heard time.Time
	// listed is when the coordinator last showed the member as one that waits in a rebalance.
	listed time.Time
	// answered is when the coordinator last answered anything, or the session began.
	answered time.Time
	// hurry cancels the writes of the round in progress, which a later round repeats.
	hurry context.CancelFunc
}

// Start readies a session. Run must follow.
func Start(ctx context.Context, config Config) (*Session, error) {
	s := &Session{Config: config, turn: semaphore.NewWeighted(1), sending: semaphore.NewWeighted(1), hurry: func() {}, commitNow: make(chan struct{}, 1), relayNow: make(chan struct{}, 1), tasks: map[int32]*task{}, followers: map[int32]*follower{}, declined: map[int32]*declined{}}
	topics := maps.Clone(s.Job.Topics)
	topics[s.Job.Plan.ControlTopic()] = s.Control
	var err error
	s.transactor, err = s.Cluster.NewTransactor(ctx, kafka.TransactorConfig{
		ID: s.TransactionalID, Timeout: s.SessionTimeout,
		Control: s.Job.Plan.ControlTopic(), Topics: topics, Limits: s.Job.Limits,
	})
	if err != nil {
		return nil, err
	}
	s.Job.Packer, s.transactedAt, s.answered = s.transactor.Packer, time.Now(), time.Now()
	var fetching []kgo.Opt
	if s.Job.Budget != nil {
		fetching = append(fetching, kafka.SmallFetches())
	}
	if s.fetcher, err = s.Cluster.NewFetcher(fetching...); err != nil {
		s.transactor.Close()
		return nil, err
	}
	s.alive, s.end = context.WithCancelCause(context.WithoutCancel(ctx))
	return s, nil
}

var errStopped = errors.New("the member has stopped")

// Run is a member until ctx ends, when it hands its partitions over and returns
// nil, or until the session fails.
func (s *Session) Run(ctx context.Context) error {
	defer s.transactor.Close()
	defer s.fetcher.Close()
	group, err := s.Cluster.Join(kafka.GroupConfig{
		Topics: s.Job.Topics, SessionTimeout: s.SessionTimeout, RebalanceTimeout: 2 * s.handoverTimeout(), InstanceID: s.InstanceID, URL: s.URL, Profile: s.Profile,
		Revoked: s.onRevoked, Lost: s.Fail, Heard: s.noteHeard, Stance: s.stance, Ordered: s.onOrdered,
		Assigned: func(member kafka.Member, partitions []int32) {
			s.noteHeard(time.Now())
			s.onAssigned(member, partitions)
		},
	})
	if err != nil {
		s.Fail(err)
		return err
	}
	s.workers.Go(func() {
		if err := s.fetcher.Run(s.alive); err != nil {
			s.Fail(commit.ExplainCompacted(err))
		}
	})
	s.workers.Go(s.commitRegularly)
	s.workers.Go(s.watchInputs)
	s.workers.Go(s.watchLag)
	s.workers.Go(s.keepInTouch)
	s.workers.Go(s.trimRegularly)
	s.workers.Go(s.overhear)
	s.workers.Go(func() { s.rejoinWhenWarm(group) })
	s.workers.Go(func() { s.watchDeclined(group) })
	if s.Job.Plan.UsesTime() && !s.Job.StandIn {
		s.workers.Go(s.keepTime)
	}
	select {
	case <-ctx.Done():
		s.linger(group)
		s.stop()
	case <-s.alive.Done():
	}
	s.end(errStopped)
	group.Leave(context.WithoutCancel(ctx))
	s.workers.Wait()
	left, _, _ := s.roster()
	closeAll(left)
	return s.Failure()
}

// Fail ends the session without another commit.
func (s *Session) Fail(cause error) { s.end(cause) }

// Failure returns what has ended the session, or nil. Run returns it too, once every user's function has.
func (s *Session) Failure() error {
	if cause := context.Cause(s.alive); !errors.Is(cause, errStopped) {
		return cause
	}
	return nil
}

// HasCommitted reports whether the session got as far as a commit.
func (s *Session) HasCommitted() bool { return s.committed.Load() }

// Progress returns what each owned partition has committed, and whether the group is between rebalances.
func (s *Session) Progress() (map[int32]commit.Progress, bool) {
	tasks, _, assigned := s.roster()
	progress := map[int32]commit.Progress{}
	for _, t := range tasks {
		progress[t.owner.Partition] = t.owner.Progress()
	}
	return progress, assigned
}

// holdUp is warn for a failure that keeps input from being committed.
func (s *Session) holdUp(message string, delay time.Duration, err error) {
	if s.alive.Err() == nil {
		s.Meter.Fail(fmt.Errorf("%s: %w", message, err))
	}
	s.warn(message, delay, err)
}

func (s *Session) warn(message string, delay time.Duration, err error) {
	if s.alive.Err() == nil {
		s.Job.Logger.Warn(message, zap.Duration("retry_in", delay), zap.Error(err))
	}
}

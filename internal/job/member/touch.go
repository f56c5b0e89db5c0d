package member

import (
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/kafka"
)

func (s *Session) noteHeard(at time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if at.After(s.heard) {
		s.heard = at
	}
	if at.After(s.answered) {
		s.answered = at
	}
}

// keepInTouch stands in for heartbeats while a rebalance waits for some other member. None
// are sent then, and the coordinator keeps a member that waits for as long as that takes.
func (s *Session) keepInTouch() {
	every := min(time.Second, s.SessionTimeout/4)
	for retry.Sleep(s.alive, every) == nil {
		_, member, assigned := s.roster()
		if assigned || s.Silence() < every/2 {
			continue
		}
		askedAt := time.Now()
		routes, err := s.Cluster.Routes(s.alive)
		if err != nil {
			continue
		}
		s.noteListed(askedAt, slices.ContainsFunc(routes, func(r kafka.Route) bool { return r.ID == member.ID }))
	}
}

// listedFor is short, since being listed does not make the coordinator count the session anew.
const listedFor = 3 * time.Second

func (s *Session) noteListed(at time.Time, isListed bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listed = time.Time{}
	if isListed {
		s.listed = at
	}
	if at.After(s.answered) {
		s.answered = at
	}
}

// Silence is how long the group's coordinator has not answered for. A session that has ended asks nothing, and has none.
func (s *Session) Silence() time.Duration {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.alive.Err() != nil {
		return 0
	}
	return time.Since(s.answered)
}

// IsMember reports that the group has taken the member in, and cannot have put it out. It stays so through rebalances.
func (s *Session) IsMember() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.isMember()
}

func (s *Session) isMember() bool {
	return s.member.ID != "" && s.alive.Err() == nil && (time.Since(s.heard) < s.SessionTimeout || time.Since(s.listed) < min(listedFor, s.SessionTimeout))
}

// View returns the committed state of a partition, or nil unless it is here and loaded. A member
// that was frozen or cut off has yet to learn that it has lost its partitions, and must not answer for them.
func (s *Session) View(partition int32) *catalog.View {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tasks[partition]; t != nil && s.isMember() {
		return t.owner.View()
	}
	return nil
}

package member

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
)

const declinePoll = 50 * time.Millisecond

// declined is a partition whose state another version has written, and this one cannot load.
type declined struct {
	cause    error
	timeline int64
	// orphaned is since when no member can load it, or zero.
	orphaned time.Time
}

// orphanPatience lets the only member of the other version restart without stopping the rest.
func (c Config) orphanPatience() time.Duration { return 2 * c.SessionTimeout }

func (s *Session) decline(partition int32, timeline int64, cause error) {
	s.Job.Logger.Warn("leaving a partition to members of another version", zap.Int32("partition", partition), zap.Error(cause))
	s.mu.Lock()
	defer s.mu.Unlock()
	s.declined[partition] = &declined{cause: cause, timeline: timeline}
}

// announceDeclines returns the partitions to decline in the next offer. The caller holds mu.
func (s *Session) announceDeclines() []int32 {
	s.announced = slices.Sorted(maps.Keys(s.declined))
	return s.announced
}

// watchDeclined tells the group what the member declines, and ends the session over a partition that nobody takes.
func (s *Session) watchDeclined(group *kafka.Group) {
	for retry.Sleep(s.alive, declinePoll) == nil {
		if s.reviewDeclined() {
			group.Rejoin()
		}
	}
}

func (s *Session) reviewDeclined() (mustRejoin bool) {
	ctl := s.Log.State()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, partition := range slices.Sorted(maps.Keys(s.declined)) {
		switch d := s.declined[partition]; {
		case s.tasks[partition] == nil && (ctl.RestoreRequested() || ctl.Timeline.Number != d.timeline):
			delete(s.declined, partition) // the state that did not fit is being replaced
		case !slices.Contains(s.orders.Orphans, partition):
			d.orphaned = time.Time{}
		case d.orphaned.IsZero():
			d.orphaned = time.Now()
			s.Job.Logger.Warn("no member can load a partition, so this one will stop unless such a member joins", zap.Int32("partition", partition), zap.Duration("within", s.orphanPatience()))
		case s.assigned && time.Since(d.orphaned) > s.orphanPatience():
			s.Fail(d.cause)
		}
	}
	return s.assigned && !s.stopping && !slices.Equal(s.announced, slices.Sorted(maps.Keys(s.declined)))
}

func (s *Session) refuseSharedName(other kafka.Profile) error {
	return fatal.Errorf("another job is running under the name %q: it reads (%s) and writes (%s), and this one reads (%s) and writes (%s). "+
		"Give this one a name and a store of its own or, if it is to replace that one, stop all its members first",
		s.Job.Plan.Name, strings.Join(other.Reads, ", "), strings.Join(other.Writes, ", "), strings.Join(s.Profile.Reads, ", "), strings.Join(s.Profile.Writes, ", "))
}

package member

import (
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/retry"
	"github.com/varve-stream/varve/internal/kafka"
	"github.com/varve-stream/varve/internal/protocol"
)

// overhear keeps the partitions that an input has gained beyond the repartitions abreast of the
// others. No news reaches them, so they are given what partition 0 has last committed.
func (s *Session) overhear() {
	var offsets map[string]protocol.Offset
	var header protocol.Header
	for !s.Job.Hears(s.Job.Partitions()-1) && retry.Sleep(s.alive, min(max(s.CommitInterval, 200*time.Millisecond), time.Second)) == nil {
		tasks, _, _ := s.roster()
		tasks = slices.DeleteFunc(tasks, func(t *task) bool { return s.Job.Hears(t.owner.Partition) })
		if len(tasks) == 0 {
			continue
		}
		// A broker or a store that is away is for commits to report.
		if now, err := s.Job.Broker.Offsets(s.alive, 0); err == nil && !maps.Equal(now, offsets) {
			if last, _, err := s.Job.LastHeader(s.alive, 0); err == nil {
				offsets, header = now, last
			}
		}
		for _, t := range tasks {
			t.overheard.Store(new(header))
			kafka.Signal(t.wake)
		}
	}
}

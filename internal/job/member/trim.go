package member

import (
	"time"

	"github.com/varve-stream/varve/barrier"
	"github.com/varve-stream/varve/internal/base/retry"
)

const trimEvery = 2 * time.Second

// trimRegularly deletes the repartition records that are committed as read. No
// restore needs them again, and nothing else would remove them.
func (s *Session) trimRegularly() {
	trimmed, delay := barrier.Offsets{}, trimEvery
	for len(s.Job.Plan.Repartitions) > 0 && retry.Sleep(s.alive, delay) == nil {
		read := barrier.Offsets{}
		owned, _ := s.Progress()
		for partition, progress := range owned {
			for _, topic := range s.Job.Plan.Repartitions {
				if offset := progress.Offsets[topic]; offset > trimmed[topic][partition] {
					read.Set(topic, partition, offset)
				}
			}
		}
		delay = trimEvery
		if len(read) == 0 {
			continue
		}
		if err := s.Cluster.DeleteBefore(s.alive, read); err != nil {
			delay = time.Minute
			s.warn("deleting consumed repartition records failed", delay, err)
			continue
		}
		for topic, offsets := range read {
			for partition, offset := range offsets {
				trimmed.Set(topic, partition, offset)
			}
		}
	}
}

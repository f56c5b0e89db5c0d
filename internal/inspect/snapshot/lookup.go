package snapshot

import (
	"context"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/inspect/lookup"
	"github.com/varve-stream/varve/internal/protocol"
)

// Lookup returns a node's state for finding keys in. Each partition that is asked is read through.
func (s *Snapshot) Lookup(c *catalog.Catalog) lookup.Job {
	job := lookup.Job{Catalog: c, Counts: protocol.Counts(s.Topics), AtOnce: 2}
	// A renamed node's keys were placed by a topic that had its old name.
	if job.Counts[c.Topic] == 0 {
		unplaced := *c
		unplaced.Hashed, job.Catalog = false, &unplaced
	}
	job.Ask = func(ctx context.Context, q lookup.Question) (lookup.Answer, error) {
		partition, err := s.Partition(ctx, q.Partition)
		if err != nil {
			return lookup.Answer{}, err
		}
		return lookup.Ask(ctx, partition, c, q)
	}
	return job
}

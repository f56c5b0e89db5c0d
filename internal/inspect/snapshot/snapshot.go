// Package snapshot reads a job's state at one moment, apart from any member:
// all of it in bounded memory, some keys, or how it differs from another's.
package snapshot

import (
	"context"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/internal/protocol/backend"
)

// A partition is read in slices of its keys, each with a pass over its segments.
// Beyond fewSlices they grow instead, since the time goes with the square of the size, but only as far as maxSliceBytes.
const sliceBytes, fewSlices, maxSliceBytes = 8 << 20, 32, 24 << 20

// Snapshot is a job's state at one moment.
type Snapshot struct {
	Plan *plan.Plan
	// Epoch is the one that it is, or that it was replayed from. It is negative for the last commit.
	Epoch int64
	// Topics are those that the job read then.
	Topics map[string]protocol.Topic
	Source func(ctx context.Context, partition int32) (*backend.Stored, error)
	Close  func() error
}

// Handle lets a public type carry a snapshot without showing it.
type Handle struct{ of *Snapshot }

// Handle wraps the snapshot.
func (s *Snapshot) Handle() Handle { return Handle{s} }

func (h Handle) snapshot() *Snapshot { return h.of }

// Of returns the snapshot in a value that embeds a Handle.
func Of(carrier interface{ snapshot() *Snapshot }) *Snapshot { return carrier.snapshot() }

// Partitions is the number of logical partitions.
func (s *Snapshot) Partitions() int32 { return protocol.Partitions(s.Topics) }

func slicesOf(sources ...*backend.Stored) (count uint64) {
	for _, source := range sources {
		// Some rows pack into next to nothing, and take no less memory for that.
		const leastRowBytes = 12
		var rows int64
		for _, inTable := range source.Header.Rows {
			rows += int64(inTable)
		}
		size := uint64(max(source.Bytes(), leastRowBytes*rows))
		count = max(count, min(size/sliceBytes+1, fewSlices), size/maxSliceBytes+1)
	}
	return count
}

func (s *Snapshot) slice(ctx context.Context, c *catalog.Catalog, from *backend.Stored, slice, count uint64) (*catalog.Excerpt, error) {
	if count == 1 {
		return s.Plan.ReadStored(ctx, c, from.Nodes(), nil)
	}
	return s.Plan.ReadStored(ctx, c, from.Nodes(), func(key []byte) bool { return catalog.Rank(key)%count == slice })
}

// Each calls each with all of a node's state in one partition, a slice at a time.
func (s *Snapshot) Each(ctx context.Context, c *catalog.Catalog, from *backend.Stored, each func(*catalog.Excerpt) error) error {
	count := slicesOf(from)
	for slice := range count {
		excerpt, err := s.slice(ctx, c, from, slice, count)
		if err == nil {
			err = each(excerpt)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Partition is one partition of a snapshot, to be asked what a catalog.View is.
type Partition struct {
	plan *plan.Plan
	*backend.Stored
}

// Partition finds one partition.
func (s *Snapshot) Partition(ctx context.Context, partition int32) (Partition, error) {
	source, err := s.Source(ctx, partition)
	return Partition{s.Plan, source}, err
}

// Read visits the rows of some keys in the named tables.
func (p Partition) Read(ctx context.Context, c *catalog.Catalog, tables []string, keys [][]byte, visit catalog.Visit) (catalog.Position, error) {
	wanted := map[string]bool{}
	for _, key := range keys {
		wanted[string(key)] = true
	}
	excerpt, err := p.plan.ReadStored(ctx, c, p.Nodes(), func(key []byte) bool { return wanted[string(key)] })
	if err != nil {
		return catalog.Position{}, err
	}
	return p.Header.Position(), excerpt.Show(func(table string, rows *columnar.Batch) error {
		if !slices.Contains(tables, table) {
			return nil
		}
		return visit(table, rows)
	})
}

// EachKey calls each with every key that the node has stored, some more than once and some that have no row.
func (p Partition) EachKey(ctx context.Context, c *catalog.Catalog, _ []string, each func([]byte)) error {
	_, err := p.plan.ReadStored(ctx, c, p.Nodes(), func(key []byte) bool { each(key); return false })
	return err
}

package exec

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Adopt implements keyed.Indexer.
func (s *instance) Adopt(rows func(*keyed.Table) []int32) { s.stateful.Index(rows) }

// Dues implements keyed.Indexer.
func (s *instance) Dues(table *keyed.Table) func(int32) keyed.Dues { return s.stateful.Dues(table) }

func (s *instance) FetchAll() error { return s.pager.FetchAll() }

// openPagers gives one to each node with keyed state.
func (p *Partition) openPagers() {
	for _, s := range p.instances {
		if paged := s.keyedTables(); len(paged) > 0 {
			s.pager, s.owner = keyed.NewPager(paged, s.State.Key, s), make([]*columnar.Column, len(s.State.Key))
			p.paged = append(p.paged, s)
			if fetcher, ok := s.Operator.(op.PartFetcher); ok {
				fetcher.UsePager(s.pager)
			}
		}
	}
	p.account = p.env.Budget.Open()
	runtime.AddCleanup(p, (*spill.Account).Close, p.account) // for one that is dropped after an error
}

func (s *instance) keyedTables() []*keyed.Table {
	if s.State == nil || len(s.State.Key) == 0 {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(s.Tables), func(table *keyed.Table) bool {
		traits := s.State.Table(table.Name())
		return traits.Unkeyed || traits.External
	})
}

// fetch brings in the state of the keys that some input is for.
func (s *instance) fetch(in *op.Batch) error {
	for i, f := range s.State.Key {
		s.owner[i] = in.Column(f.Name)
	}
	return s.pager.Fetch(s.owner, in.Rows)
}

func (s *instance) firesInSlices() bool { return s.Clocks.Sliced && s.pager != nil }

// fetchDue brings in the keys that are due by a time: all of them, or the next slice.
func (s *instance) fetchDue(upTo int64) error {
	if !s.firesInSlices() {
		return s.pager.FetchDue(op.FireClock, upTo)
	}
	const shareForEachKey = 2048 // so that a slice of ordinary keys takes a tenth of it
	return s.pager.FetchFirstDue(op.FireClock, upTo, int(max(1, s.partition.account.Share()/shareForEachKey)))
}

// indexBytes is about what an operator keeps for a row, beside its table.
const indexBytes = 40

func (p *Partition) pagedBytes() (total int64) {
	for _, s := range p.paged {
		size, rows := s.pager.Bytes()
		if !s.State.Direct || s.Clocks.Expires {
			size += indexBytes * rows
		}
		total += size
	}
	return total
}

// IsFull reports that the partition must Evict before it takes more input.
func (p *Partition) IsFull() bool {
	// Any other node that is behind would only fetch all that is due again.
	isStuck := func(s *instance) bool { return s.isBehind() && !s.firesInSlices() && !s.remainder.isLeft() }
	if p.account == nil || slices.ContainsFunc(p.instances, isStuck) {
		return false
	}
	size := p.pagedBytes()
	return p.account.IsOver(size) && size > p.leastBytes
}

// HasSpilled reports whether any state has left memory.
func (p *Partition) HasSpilled() bool {
	return slices.ContainsFunc(p.paged, func(s *instance) bool { return s.pager.HasSpilled() })
}

// HasChanges reports whether a Seal would save any state.
func (p *Partition) HasChanges() bool {
	return slices.ContainsFunc(p.instances, func(s *instance) bool { return slices.ContainsFunc(s.Tables, hasChanges) })
}

// Evict moves cold keys to local disk. Everything must have been sealed, and confirmed.
func (p *Partition) Evict() (err error) {
	defer fatal.Recover(&err)
	const keptOfShare = 0.6 // the rest is room for new keys until the next eviction
	keep := keptOfShare * min(1, float64(p.account.Share())/float64(max(1, p.pagedBytes())))
	for _, s := range p.paged {
		if err := s.pager.Evict(p.env.Budget, keep); err != nil {
			return fmt.Errorf("node %q: %w", s.Name, err)
		}
	}
	// However small its share, a partition that has just made room may go on.
	if size := p.pagedBytes(); p.account.IsOver(size) {
		p.leastBytes = size
	} else {
		p.leastBytes = 0
	}
	return nil
}

// Close frees what the partition holds on local disk, and its share of memory. It takes nil.
func (p *Partition) Close() {
	if p == nil || p.account == nil {
		return
	}
	for _, s := range p.paged {
		s.pager.Close()
	}
	p.account.Close()
}

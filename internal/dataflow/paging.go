package dataflow

import (
	"fmt"
	"runtime"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// The clocks of keyed.Dues: the one that a node fires by, and the wall clock where that is another.
const fireClock, wallClock = int(scope.EventClock), int(scope.WallClock)

// indexed is an operator that keeps more about its rows than its tables store.
type indexed interface {
	// index takes note of rows that have come from a store or a shelf, with all others of their keys.
	index(rows func(*keyed.Table) []int32)
	// forget drops every row id that the operator holds.
	forget()
	// dues implements keyed.Keeper.
	dues(*keyed.Table) func(id int32) keyed.Dues
}

func firesAt(at int64) keyed.Dues { return keyed.Dues{fireClock: at, wallClock: keyed.Never} }

// Adopt implements keyed.Keeper.
func (s *site) Adopt(rows func(*keyed.Table) []int32) {
	if op, ok := s.operator.(indexed); ok {
		op.index(rows)
	}
}

// Reindex implements keyed.Keeper.
func (s *site) Reindex() {
	if op, ok := s.operator.(indexed); ok {
		op.forget()
		op.index((*keyed.Table).Live)
	}
}

// Dues implements keyed.Keeper.
func (s *site) Dues(table *keyed.Table) func(int32) keyed.Dues {
	if op, ok := s.operator.(indexed); ok {
		return op.dues(table)
	}
	return nil
}

// openPagers gives one to each node with keyed state.
func (p *Partition) openPagers() error {
	catalogs, err := p.plan.Catalogs()
	if err != nil {
		return err
	}
	for _, c := range catalogs {
		s := p.site(c.Node)
		paged := slices.DeleteFunc(slices.Clone(s.tables), func(table *keyed.Table) bool { return !c.isKeyed(table.Name()) })
		if len(paged) > 0 {
			s.pager, s.owner = keyed.NewPager(paged, c.Key, s), make([]*columnar.Column, len(c.Key))
			s.catalog, p.paged = c, append(p.paged, s)
		}
	}
	p.account = p.env.Budget.Open()
	runtime.AddCleanup(p, (*spill.Account).Close, p.account) // for one that is dropped after an error
	return nil
}

func (c *Catalog) isKeyed(table string) bool {
	return len(c.Key) > 0 && slices.ContainsFunc(c.Stored, func(t TableInfo) bool { return t.Name == table && !t.Unkeyed })
}

// fetch brings in the state of the keys that some input is for.
func (s *site) fetch(input int, in *rows) error {
	if s.broadcastSide(input) != nil {
		return nil
	}
	for i, f := range s.catalog.Key {
		s.owner[i] = in.Column(f.Name)
	}
	return s.pager.Fetch(s.owner, in.Rows)
}

// sliceable is a timed operator that may close some keys' windows while others of the same time are still on disk.
type sliceable interface{ isSliceable() bool }

func (s *site) firesInSlices() bool {
	op, ok := s.operator.(sliceable)
	return ok && s.pager != nil && op.isSliceable()
}

// fetchDue brings in the keys that are due by a time: all of them, or the next slice.
func (s *site) fetchDue(upTo int64) error {
	if !s.firesInSlices() {
		return s.pager.FetchDue(fireClock, upTo)
	}
	const shareForEachKey = 2048 // so that a slice of ordinary keys takes a tenth of it
	return s.pager.FetchFirstDue(fireClock, upTo, int(max(1, s.partition.account.Share()/shareForEachKey)))
}

// indexBytes is about what an operator keeps for a row, beside its table.
const indexBytes = 40

func (p *Partition) pagedBytes() (total int64) {
	for _, s := range p.paged {
		size, rows := s.pager.Bytes()
		if r, ok := s.operator.(*runningOperator); !ok || r.ttl > 0 {
			size += indexBytes * rows
		}
		total += size
	}
	return total
}

// IsFull reports that the partition must Evict before it takes more input.
func (p *Partition) IsFull() bool {
	// Any other node that is behind would only fetch all that is due again.
	if p.account == nil || slices.ContainsFunc(p.sites, func(s *site) bool { return s.isBehind() && !s.firesInSlices() }) {
		return false
	}
	size := p.pagedBytes()
	return p.account.IsOver(size) && size > p.leastBytes
}

// HasSpilled reports whether any state has left memory.
func (p *Partition) HasSpilled() bool {
	return slices.ContainsFunc(p.paged, func(s *site) bool { return s.pager.HasSpilled() })
}

// HasChanges reports whether a Seal would save any state.
func (p *Partition) HasChanges() bool {
	return slices.ContainsFunc(p.sites, func(s *site) bool { return slices.ContainsFunc(s.tables, hasChanges) })
}

// Evict moves cold keys to local disk. Everything must have been sealed, and confirmed.
func (p *Partition) Evict() (err error) {
	defer recoverInto(&err)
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

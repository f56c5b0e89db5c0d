package dataflow

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/varve-stream/varve/internal/state/keyed"
)

// MaxExcerptRows bounds the stored rows behind one answer.
const MaxExcerptRows = 250_000

// The errors of a View.
var (
	ErrNotReady = errors.New("the partition has yet to commit what it loaded")
	ErrTooLarge = errors.New("those keys have over 250,000 rows: ask for fewer, or use `state dump`")
)

// Position is the input that some state is the result of.
type Position struct {
	// Offsets are in the sources, and Crossed in the repartitions.
	Offsets, Crossed map[string]int64
	Timeline         int64
}

// View is a running partition's last confirmed commit. Any goroutine may read it,
// and waits for the partition's only while a batch's keys are being interned or touched.
type View struct {
	plan *Plan

	lock   sync.RWMutex
	nodes  map[string]*viewedNode
	ready  bool
	at     Position
	clock  Clock
	shared []*keyed.Committed
}

type viewedNode struct {
	// tables are in the order of the site's, and nil where nobody may ask.
	tables []*keyed.Committed
	pager  *keyed.Pager
	// spare holds sites that can show rows again once they are emptied.
	spare sync.Pool
}

// Share returns the view of a partition that has just been opened or loaded. From then on, Confirm must follow each Seal.
func (p *Partition) Share(at Position) (*View, error) {
	catalogs, err := p.plan.Catalogs()
	v := &View{plan: p.plan, nodes: map[string]*viewedNode{}, ready: !p.changedByLoad, at: at, clock: p.Clock()}
	for _, c := range catalogs {
		s, viewed := p.site(c.Node), &viewedNode{}
		if viewed.pager = s.pager; s.pager != nil {
			s.pager.Share(&v.lock)
		}
		_, isRunning := s.operator.(*runningOperator)
		for i, table := range s.tables {
			var shared *keyed.Committed
			// An aggregate without a window has its distinct counts in its first table.
			if slices.ContainsFunc(c.Stored, func(t TableInfo) bool { return t.Name == table.Name() && t.Queryable }) && (i == 0 || !isRunning) {
				v.ready = v.ready && !hasChanges(table)
				shared = table.Share(&v.lock, c.ownerIn(table.Name()))
				v.shared = append(v.shared, shared)
			}
			viewed.tables = append(viewed.tables, shared)
		}
		v.nodes[c.Node] = viewed
	}
	return v, err
}

// Confirm moves the view on to the last Seal. It is for the partition's goroutine.
func (v *View) Confirm(at Position, clock Clock) {
	v.lock.Lock()
	defer v.lock.Unlock()
	for _, table := range v.shared {
		table.Confirm()
	}
	v.ready, v.at, v.clock = true, at, clock
}

// Read visits the rows of some keys in the named tables.
func (v *View) Read(_ context.Context, c *Catalog, tables []string, keys [][]byte, visit Visit) (at Position, err error) {
	defer recoverInto(&err)
	viewed := v.nodes[c.Node]
	s, _ := viewed.spare.Get().(*site)
	if s == nil {
		if s, err = v.plan.scratchSite(c.node); err != nil {
			return at, err
		}
	}
	if at, err = v.copy(viewed, s, tables, keys); err != nil {
		return at, err
	}
	// These find a key's rows through indexes that only a load builds.
	_, derives := s.operator.(dumper)
	if _, isRunning := s.operator.(*runningOperator); derives && !isRunning && s.rows() > 0 {
		if err := s.finishLoad(); err != nil {
			return at, err
		}
	} else {
		defer viewed.recycle(s)
	}
	return at, (&Excerpt{c, s}).Show(visit)
}

func (s *site) rows() (count int) {
	for _, table := range s.tables {
		count += table.Len()
	}
	return count
}

func (n *viewedNode) recycle(s *site) {
	if s.rows() <= batchRows {
		for _, table := range s.tables {
			table.Reset()
		}
		n.spare.Put(s)
	}
}

func (v *View) copy(from *viewedNode, into *site, tables []string, keys [][]byte) (Position, error) {
	v.lock.RLock()
	defer v.lock.RUnlock()
	if !v.ready {
		return Position{}, ErrNotReady
	}
	if fired, ok := v.clock.Fired[into.Name]; ok {
		into.fired = fired
	}
	isWanted := func(i int) bool { return from.tables[i] != nil && isAmong(into.tables[i].Name(), tables) }
	if err := from.pager.CopyCold(keys, func(name string) *keyed.Table {
		if i := slices.IndexFunc(into.tables, func(t *keyed.Table) bool { return t.Name() == name }); isWanted(i) {
			return into.tables[i]
		}
		return nil
	}); err != nil {
		return Position{}, fmt.Errorf("%w: %w", ErrNotReady, err) // the partition is leaving, or its member stopping
	}
	for i, table := range into.tables {
		if isWanted(i) {
			if from.tables[i].CopyOwned(keys, table, MaxExcerptRows); table.Len() > MaxExcerptRows {
				return Position{}, ErrTooLarge
			}
		}
	}
	return v.at, nil
}

// isAmong reports whether a stored table is behind one of some shown ones.
func isAmong(stored string, shown []string) bool {
	return slices.Contains(shown, stored) || slices.Contains(shown, "")
}

// EachKey calls each with the keys of the named tables, some more than once and some that have
// no committed row. It lets the partition go on between steps, and misses no key whose rows stay.
func (v *View) EachKey(ctx context.Context, c *Catalog, tables []string, each func(spelt []byte)) error {
	viewed, spilled := v.nodes[c.Node], false
	for _, table := range viewed.tables {
		const step = 4096
		for from, more := 0, table != nil && isAmong(table.Name(), tables); more && ctx.Err() == nil; from += step {
			v.lock.RLock()
			// An eviction gives rows new places. What it leaves is little, and is read in one step.
			if spilled = viewed.pager.HasSpilled(); spilled {
				more = table.SomeOwners(0, math.MaxInt32, each)
			} else {
				more = table.SomeOwners(from, step, each)
			}
			v.lock.RUnlock()
		}
	}
	// A key reaches the shelf before it leaves memory, and stays there when it comes back.
	if spilled {
		if err := viewed.pager.EachShelved(func(owner []byte) bool { each(owner); return ctx.Err() == nil }); err != nil {
			return fmt.Errorf("%w: %w", ErrNotReady, err)
		}
	}
	return ctx.Err()
}

package catalog

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/op"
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
	lock   sync.RWMutex
	nodes  map[string]*viewedNode
	ready  bool
	at     Position
	fired  map[string]int64
	shared []*keyed.Committed
}

type viewedNode struct {
	// tables are in the order of the node's, and nil where nobody may ask.
	tables []*keyed.Committed
	pager  *keyed.Pager
	// spare holds excerpts that can show rows again once they are emptied.
	spare sync.Pool
}

// NewView starts the view of a partition whose nodes have fired so far. Ready says that what it loaded is what is stored.
func NewView(at Position, fired map[string]int64, ready bool) *View {
	return &View{nodes: map[string]*viewedNode{}, ready: ready, at: at, fired: fired}
}

// Add shares a node's tables, and its pager if it has one. It must come before any reader.
func (v *View) Add(c *Catalog, tables []*keyed.Table, pager *keyed.Pager) {
	viewed := &viewedNode{pager: pager}
	if pager != nil {
		pager.Share(&v.lock)
	}
	for i, table := range tables {
		var shared *keyed.Committed
		if slices.ContainsFunc(c.Stored, func(t TableInfo) bool { return t.Name == table.Name() && t.Queryable }) && (i == 0 || !c.of.State.Direct) {
			v.ready = v.ready && len(table.Changed()) == 0
			shared = table.Share(&v.lock, c.of.State.OwnerIn(table.Name()))
			v.shared = append(v.shared, shared)
		}
		viewed.tables = append(viewed.tables, shared)
	}
	v.nodes[c.Node] = viewed
}

// Confirm moves the view on to the last Seal. It is for the partition's goroutine.
func (v *View) Confirm(at Position, fired map[string]int64) {
	v.lock.Lock()
	defer v.lock.Unlock()
	for _, table := range v.shared {
		table.Confirm()
	}
	v.ready, v.at, v.fired = true, at, fired
}

// Read visits the rows of some keys in the named tables.
func (v *View) Read(_ context.Context, c *Catalog, tables []string, keys [][]byte, visit Visit) (at Position, err error) {
	defer fatal.Recover(&err)
	viewed := v.nodes[c.Node]
	s, _ := viewed.spare.Get().(*Excerpt)
	if s == nil {
		if s, err = c.NewExcerpt(); err != nil {
			return at, err
		}
	}
	if at, err = v.copy(viewed, s, tables, keys); err != nil {
		return at, err
	}
	// These find a key's rows through indexes that only a load builds.
	if rows, _ := s.Size(); c.of.State.Identity != nil && !c.of.State.Direct && rows > 0 {
		if err := s.FinishLoad(); err != nil {
			return at, err
		}
	} else {
		defer viewed.recycle(s)
	}
	return at, s.Show(visit)
}

func (n *viewedNode) recycle(s *Excerpt) {
	if rows, _ := s.Size(); rows <= op.BatchRows {
		for _, table := range s.Tables {
			table.Reset()
		}
		n.spare.Put(s)
	}
}

func (v *View) copy(from *viewedNode, into *Excerpt, tables []string, keys [][]byte) (Position, error) {
	v.lock.RLock()
	defer v.lock.RUnlock()
	if !v.ready {
		return Position{}, ErrNotReady
	}
	if fired, ok := v.fired[into.catalog.Node]; ok {
		into.fired = fired
	}
	isWanted := func(i int) bool { return from.tables[i] != nil && isAmong(into.Tables[i].Name(), tables) }
	if err := from.pager.CopyCold(keys, func(name string) *keyed.Table {
		if i := slices.IndexFunc(into.Tables, func(t *keyed.Table) bool { return t.Name() == name }); isWanted(i) {
			return into.Tables[i]
		}
		return nil
	}); err != nil {
		return Position{}, fmt.Errorf("%w: %w", ErrNotReady, err) // the partition is leaving, or its member stopping
	}
	for i, table := range into.Tables {
		if isWanted(i) {
			from.tables[i].CopyOwned(keys, table, MaxExcerptRows)
			if table.Len() > MaxExcerptRows {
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
	// A key reaches local disk before it leaves memory, and stays there when it comes back.
	if spilled {
		if err := viewed.pager.EachSpilled(func(owner []byte) bool { each(owner); return ctx.Err() == nil }); err != nil {
			return fmt.Errorf("%w: %w", ErrNotReady, err)
		}
	}
	return ctx.Err()
}

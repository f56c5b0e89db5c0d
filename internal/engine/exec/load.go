package exec

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Loading gives a newly opened partition its stored state, which may come in pieces and over time.
type Loading struct {
	partition *Partition
	claims    map[string]string
	nodes     map[string]*loadingNode // by stored name
	shapes    map[string]plan.Shape
	refill    plan.Refill
}

type loadingNode struct {
	*instance
	loader keyed.Loader
	// spool takes the bytes in the loader's place, once they are too many for memory.
	spool *spill.Spool
}

// StartLoad is for state that was stored under shapes.
func (p *Partition) StartLoad(shapes map[string]plan.Shape) (*Loading, error) {
	claims, err := p.plan.Claims(shapes)
	if err != nil {
		return nil, err
	}
	l := &Loading{partition: p, claims: claims, shapes: shapes, nodes: map[string]*loadingNode{}}
	for stored, owner := range claims {
		s := p.named(owner)
		l.nodes[stored] = &loadingNode{instance: s, loader: keyed.Loader{Tables: s.StoredTables()}}
	}
	return l, nil
}

// Expect takes the Rows of the commit to be loaded, before any Feed. Under a budget most of them may never be in memory.
func (l *Loading) Expect(rows map[string]int) {
	for stored, n := range l.nodes {
		for _, table := range n.Tables {
			if count := rows[tablePath(stored, table)]; count > 0 && n.pager == nil {
				table.Expect(count)
			}
		}
	}
}

func tablePath(node string, table *keyed.Table) string { return node + "/" + table.Name() }

// Feed takes a node's next bytes, and keeps none of them. It ignores those of a node that is being dropped.
func (l *Loading) Feed(ctx context.Context, stored string, data []byte) (err error) {
	defer fatal.Recover(&err)
	// Rows take many times their stored size, so the budget is looked at often.
	const stepBytes = 128 << 10
	n := l.nodes[stored]
	for ; n != nil && len(data) > 0 && err == nil; data = data[min(len(data), stepBytes):] {
		if piece := data[:min(len(data), stepBytes)]; n.spool != nil {
			_, err = n.spool.Write(piece)
		} else if err = n.loader.Feed(ctx, piece); err == nil {
			err = l.MakeRoom()
		}
	}
	if err != nil {
		return fmt.Errorf("loading node %q: %w", n.Name, err)
	}
	return nil
}

// MakeRoom moves what has been fed to local disk, if the memory is needed.
func (l *Loading) MakeRoom() error {
	p, size := l.partition, int64(0)
	for _, n := range l.nodes {
		for _, table := range n.loader.Tables {
			if n.pager != nil {
				size += table.Bytes()
			}
		}
	}
	if p.account == nil || !p.account.IsOver(size) {
		return nil
	}
	for _, n := range l.nodes {
		if n.pager != nil && n.spool == nil {
			n.spool = spill.NewSpool(p.env.Budget.Dir)
			if err := n.loader.Unload(n.spool); err != nil {
				return err
			}
		}
	}
	p.account.IsOver(0)
	return nil
}

// Finish makes the partition ready to run. Clock is that of the last commit whose bytes were fed.
func (l *Loading) Finish(ctx context.Context, clock progress.Clock) (err error) {
	defer fatal.Recover(&err)
	l.partition.setClock(clock, l.claims, l.partition.plan.Rereads(l.shapes, clock))
	l.refill = l.partition.plan.RefillAfter(l.shapes, clock)
	l.partition.TakeOver(l.refill.Takeovers)
	for _, n := range l.nodes {
		if n.spool != nil {
			err = l.spill(ctx, n)
		} else {
			err = l.finishKeys(n)
		}
		if n.spreading = n.hasMoreToSpread(); err == nil {
			err = n.rewindRemoval()
		}
		if err != nil {
			return fmt.Errorf("loading node %q: %w", n.Name, err)
		}
	}
	l.partition.noteMarkersBeforeRefill()
	return l.partition.recallMarks()
}

// finishKeys follows the last bytes of the keys that are in memory.
func (l *Loading) finishKeys(n *loadingNode) error {
	if err := n.loader.End(); err != nil {
		return err
	}
	if err := n.FinishLoad(); err != nil {
		return err
	}
	return l.copyForRefill(n.instance)
}

// Close frees what a load that did not finish has on local disk.
func (l *Loading) Close() {
	for _, n := range l.nodes {
		n.spool.Close()
	}
}

// spill loads a few keys at a time, each with all its rows, and moves them to local disk.
func (l *Loading) spill(ctx context.Context, n *loadingNode) error {
	p, from := n.partition, n.spool
	// A refill shows whole keys. Any other load may take a key's parts apart.
	owner, inParts := n.State.OwnerIn, l.refill.Links[n.Node] == nil && slices.ContainsFunc(n.keyedTables(), (*keyed.Table).HasParts)
	if inParts {
		owner = func(table string) []string { return append(n.State.OwnerIn(table), keyed.PartField.Name) }
	}
	// Where a row's owner is among its values, its tombstone does not name it.
	if inParts || slices.ContainsFunc(n.keyedTables(), func(t *keyed.Table) bool {
		return !op.ContainsAll(t.Schema()[:t.KeyColumns()].Names(), n.State.Key.Names())
	}) {
		from = spill.NewSpool(p.env.Budget.Dir)
		if err := keyed.MergeLarge(ctx, n.spool, p.env.Budget.Dir, true, from); err != nil {
			return err
		}
	}
	// Stored rows take about three times as much in tables, with their eviction.
	const leastSliceBytes = 16 << 10
	return keyed.Slices(ctx, from, p.env.Budget.Dir, max(p.account.Share()/4, leastSliceBytes), owner, func(slice *spill.Spool) error {
		err := slice.Each(func(data []byte) error { return n.loader.Feed(ctx, data) })
		if err == nil {
			err = l.finishKeys(n)
		}
		if err != nil {
			return err
		}
		p.changedByLoad = p.changedByLoad || p.HasChanges()
		return n.pager.SpillAll(p.env.Budget)
	})
}

// NeedsBase reports that the load changed state which has left memory, so that only a whole Seal would save it.
func (p *Partition) NeedsBase() bool { return p.changedByLoad }

// Load is a whole Loading at once.
func (p *Partition) Load(ctx context.Context, shapes map[string]plan.Shape, clock progress.Clock, state map[string][]byte) error {
	if err := p.plan.CheckLineage(plan.Lineage{}, shapes); err != nil {
		return err
	}
	l, err := p.StartLoad(shapes)
	if err != nil {
		return err
	}
	for _, node := range slices.Sorted(maps.Keys(state)) {
		if err := l.Feed(ctx, node, state[node]); err != nil {
			return err
		}
	}
	return l.Finish(ctx, clock)
}

// Reshare gives a node whose Shape is Unkeyed its share of what it held in
// every partition, now that its input has count partitions.
func (p *Partition) Reshare(node string, before []*Partition, count int32) {
	var held []*op.Held
	for _, old := range before {
		held = append(held, &old.named(node).Held)
	}
	p.named(node).Reshare(held, p.env.Partition, count)
}

// TakeLoadedWrites returns the external writes of the commit that Load was given. Unless the
// tables are known to have moved on, they must be applied before the partition takes a record.
func (p *Partition) TakeLoadedWrites() (all []scope.Writes) {
	for _, s := range p.instances {
		if scoped, ok := s.Operator.(op.Scoped); ok {
			all = append(all, scoped.UserState().TakeLoadedWrites()...)
		}
	}
	return all
}

// Package rescale deals an epoch's state out over other partitions.
package rescale

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/engine/progress"
	"github.com/varve-stream/varve/internal/state/spill"
)

// Request asks for an epoch's state as it would lie over other partition counts, and in this plan's homes.
type Request struct {
	// From holds every partition of the epoch.
	From []plan.Stored
	// Was and Now are the partition counts of the topics read, then and from now on.
	Was, Now map[string]int32
	// Partitioner is the place in Partitioners of the one that the inputs' producers use, or negative.
	Partitioner int
	// Dir takes the bytes that are too many for memory.
	Dir string
}

// Result is the state of every new partition. Close it when done.
type Result struct {
	Shapes map[string]plan.Shape
	Clocks []progress.Clock
	State  []map[string]*spill.Spool
	Moves  []Move
}

// Move describes a node whose state has changed partitions.
type Move struct {
	Node     string
	From, To int32
	// PlacedIn are the inputs whose producers must put each unread record where its key's state now is.
	PlacedIn []string
	// LateBefore, unless zero, is a time that only some of the old partitions had reached, and that all now count as passed.
	LateBefore time.Time
}

// Close frees the state. It takes nil.
func (r *Result) Close() {
	for i := 0; r != nil && i < len(r.State); i++ {
		for _, spool := range r.State[i] {
			spool.Close()
		}
	}
}

// mover takes one node's state to its new partitions.
type mover struct {
	job Request
	Move
	node    *plan.Node
	catalog *catalog.Catalog
	stored  string
	// shape is the stored one, in the new home.
	shape   plan.Shape
	rehomed bool
	// old are the partitions that were its home.
	old []plan.Stored
	to  []*spill.Spool
	// fired is the time at which it goes on.
	fired int64
}

// Rescale reads each node's state once, and holds only a slice of it in memory.
func Rescale(ctx context.Context, p *plan.Plan, r Request) (out *Result, err error) {
	out = &Result{Shapes: map[string]plan.Shape{}}
	defer func() {
		if err != nil {
			out.Close()
			out = nil
		}
	}()
	defer fatal.Recover(&err)
	claims, err := p.MovingClaims(r.From[0].Shapes)
	if err != nil {
		return out, err
	}
	for partition := range slices.Max(slices.Collect(maps.Values(r.Now))) {
		out.State, out.Clocks = append(out.State, map[string]*spill.Spool{}), append(out.Clocks, clockAfter(p, r, partition))
	}
	for _, stored := range slices.Sorted(maps.Keys(claims)) {
		m, err := newMover(p, r, stored, claims[stored])
		if err != nil {
			return out, err
		}
		for partition := range m.To {
			m.to = append(m.to, spill.NewSpool(r.Dir))
			out.State[partition][stored] = m.to[partition]
		}
		out.Shapes[stored] = m.shape
		if m.From == m.To && !m.rehomed {
			err = m.stay(ctx, out.Clocks)
		} else if err = m.move(ctx, out.Clocks); err == nil && !slices.ContainsFunc(out.Moves, m.isLike) {
			out.Moves = append(out.Moves, m.Move)
		}
		if err != nil {
			return out, fmt.Errorf("node %q: %w", m.Node, err)
		}
	}
	return out, nil
}

// isLike tells the move of another part of the same node's state that says no more.
func (m Move) isLike(other Move) bool {
	return m.Node == other.Node && m.From == other.From && m.To == other.To && slices.Equal(m.PlacedIn, other.PlacedIn) && m.LateBefore.Equal(other.LateBefore)
}

func newMover(p *plan.Plan, r Request, stored, owner string) (*mover, error) {
	described, err := p.Catalog(owner)
	if err != nil {
		return nil, err
	}
	was := r.From[0].Shapes[stored]
	now := p.Named(owner).Shape()
	m := &mover{job: r, Move: Move{Node: plan.OwnerOf(owner)}, node: p.Named(owner), catalog: described, stored: stored, shape: was, rehomed: was.ChangesHome(now)}
	m.shape.Topics, m.shape.PlacedBy = now.Topics, now.PlacedBy
	for topic, count := range r.Was {
		if _, isRepartition := r.From[0].Clock.Stages[topic]; was.LivesIn(topic, isRepartition) {
			m.From = max(m.From, count)
		}
	}
	for topic, count := range r.Now {
		if now.LivesIn(topic, slices.Contains(p.Repartitions, topic)) {
			m.To = max(m.To, count)
		}
	}
	m.old = r.From[:m.From]
	return m, nil
}

func (m *mover) stay(ctx context.Context, clocks []progress.Clock) error {
	for partition, old := range m.old {
		clocks[partition].SetTimes(m.stored, old.Clock.TimeOf(m.stored), old.Clock.ClosedOf(m.stored))
		if err := old.Stream(ctx, m.stored, writeTo(m.to[partition])); err != nil {
			return err
		}
	}
	return nil
}

func (m *mover) move(ctx context.Context, clocks []progress.Clock) error {
	if m.node.State.Opaque {
		return fmt.Errorf("its state is one snapshot per partition, which only the operator can read, so it cannot follow its keys from %d partitions to %d: keep its input as it was, or start it empty under a new name with drop_state: [%s]",
			m.From, m.To, m.stored)
	}
	// A partition that is not its home must stay at no time, or it would hold later nodes back.
	closed := m.joinTimes()
	for partition := range m.To {
		clocks[partition].SetTimes(m.stored, m.fired, closed)
	}
	unkeyed, err := m.dealKeyed(ctx)
	for _, spool := range unkeyed {
		defer spool.Close()
	}
	if err != nil {
		return err
	}
	return m.shareUnkeyed(ctx, unkeyed)
}

func writeTo(spool *spill.Spool) func([]byte) error {
	return func(data []byte) error { _, err := spool.Write(data); return err }
}

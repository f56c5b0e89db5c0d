package exec

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/plan"
	"github.com/varve-stream/varve/internal/state/spill"
)

// refill has a holder's rows that are yet to be sent again. They are copied during the load, which has each key in
// memory once. The commit stores only that a refill is due, so the next owner starts it over.
//
// Invariant: the holder emits nothing else until they are sent, since a copy would then replace a later update.
type refill struct {
	links map[*plan.Node][]*plan.Node
	codec *exchange.Codec
	// spool has encoded batches of these sizes, from read on.
	spool *spill.Spool
	sizes []int
	read  int64
	// batch has been sent up to the row sent.
	batch *op.Batch
	sent  int
}

// copyForRefill adds the rows in memory to the node's refill, if the load calls for one.
func (l *Loading) copyForRefill(s *instance) error {
	links := l.refill.Links[s.Node]
	if links == nil {
		return nil
	}
	return s.Operator.(op.Shower).Show(func(rows *columnar.Batch) error {
		if rows.Rows == 0 {
			return nil
		}
		if !op.ContainsAll(rows.Schema.Names(), s.Out.UpdateKey) {
			return fmt.Errorf("it cannot give the keys of its rows to node %q: undo the change, or read the input again in a new job", plan.OwnerOf(l.refill.Mirrors[0]))
		}
		if s.refill == nil {
			s.refill = &refill{links: links, codec: exchange.NewCodec(), spool: spill.NewSpool(s.partition.env.Budget.SpoolDir()), batch: &op.Batch{}}
			s.partition.refilled, s.partition.keysOnly = l.refill.Mirrors, l.refill.KeysOnly
		}
		kept := op.NewProjection(rows.Schema, op.NamesIn(s.Layout.Carried).Of(rows.Schema)).Of(&op.Batch{Batch: *rows})
		encoded, err := s.refill.codec.Encode(kept)
		if err == nil {
			s.refill.sizes = append(s.refill.sizes, len(encoded))
			_, err = s.refill.spool.Write(encoded)
		}
		return err
	})
}

func (p *Partition) noteMarkersBeforeRefill() {
	for _, s := range p.instances {
		if s.exchange != nil && p.refilled != nil {
			p.refilledAfter = max(p.refilledAfter, s.exchange.Marked)
		}
	}
}

// RefillsAfterMarker reports that the partition cannot take an epoch, since others may take it without the rows that it sends again.
func (p *Partition) RefillsAfterMarker(epoch int64) bool { return p.refilledAfter >= epoch }

// rewindRemoval starts over a removal that the node had stopped in. Its row is still stored, so the refill brings back all that it gave.
func (s *instance) rewindRemoval() error {
	r := &s.remainder
	if s.refill == nil || !r.isLeft() {
		return nil
	}
	batch, err := s.refill.codec.Decode(r.Batches[0])
	if err == nil && slices.Contains(exchange.AppendDeletedIn(nil, batch, r.Row, r.Row+1), true) {
		r.Given = 0
	}
	return err
}

// sendRefill goes on for as long as there is time, and no later node is behind.
func (s *instance) sendRefill() error {
	p, r := s.partition, s.refill
	later := p.instances[slices.Index(p.instances, s)+1:]
	p.env.Stopwatch.charge(&s.cost.Working)
	p.refillLinks = r.links
	defer func() { p.refillLinks = nil }()
	for r.sent < r.batch.Rows || len(r.sizes) > 0 {
		if p.mustYield() || slices.ContainsFunc(later, (*instance).isBehind) {
			return nil
		}
		if err := s.Step(s.sendSomeAgain); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(later, (*instance).isBehind) {
		return nil
	}
	r.spool.Close()
	s.refill = nil
	if !slices.ContainsFunc(p.instances, func(other *instance) bool { return other.refill != nil }) {
		p.refilled = nil
	}
	return nil
}

func (s *instance) sendSomeAgain(most int) (int, error) {
	r := s.refill
	if r.sent == r.batch.Rows {
		if err := r.readNext(s.Layout.Carried); err != nil {
			return 0, fmt.Errorf("node %q, reading the rows that it must send again: %w", s.Name, err)
		}
	}
	out := op.NewBatch(s.Layout.Carried)
	out.AppendRange(r.batch, r.sent, min(r.sent+most, r.batch.Rows))
	out.Recalled = true
	r.sent += out.Rows
	return out.Rows, s.Emit(out)
}

// readNext gives null for a hidden column that the holder does not keep, which only other branches read.
func (r *refill) readNext(carried columnar.Schema) error {
	encoded := make([]byte, r.sizes[0])
	if _, err := r.spool.ReadAt(encoded, r.read); err != nil {
		return err
	}
	r.sizes, r.read = r.sizes[1:], r.read+int64(len(encoded))
	rows, err := r.codec.Decode(encoded)
	if err != nil {
		return err
	}
	r.batch, r.sent = op.NewProjection(rows.Schema, carried).Of(&op.Batch{Batch: *rows}), 0
	for i, f := range carried {
		if r.batch.Columns[i] != nil {
			continue
		}
		r.batch.Columns[i] = columnar.NewColumn(f.Type)
		for range rows.Rows {
			r.batch.Columns[i].AppendNull()
		}
	}
	return nil
}

func (s *instance) IsRefilled() bool { return slices.Contains(s.partition.refilled, s.Name) }

func (s *instance) TakesOver() bool { return s.takesOver }

// TakeOver takes the Takeovers of a refill. A load does that itself, so it is for a partition that has no state.
func (p *Partition) TakeOver(nodes []string) {
	for _, name := range nodes {
		p.named(name).takesOver = true
	}
}

// isOffRefillWay reports that a refill is being sent, and is not for that link.
func (s *instance) isOffRefillWay(to *instance) bool {
	next, isGuided := s.partition.refillLinks[s.Node]
	return isGuided && !slices.Contains(next, to.Node)
}

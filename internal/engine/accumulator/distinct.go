package accumulator

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// distinctCounter counts exactly, with a row in a second table for each group and value.
type distinctCounter struct {
	counter
	groups, seen *keyed.Table
	// first and next chain each group's rows in seen. They hold ids plus one, so that zero ends a chain.
	first, next []int32

	pair            *columnar.Batch // a group's key, then a value
	key             []*columnar.Column
	pairIDs, owners []int32
}

func planDistinct(call Call) (Function, error) {
	f := call.inOneCell(op.Int64Type)
	f.Of, f.Partial = call.Argument, columnar.Schema{{Name: call.Name, Type: columnar.ListOf(call.Argument)}}
	return f, nil
}

func newDistinctCounter(call Call, s Store) Accumulator {
	pair := append(slices.Clone(s.Key), columnar.Field{Name: "__value", Type: call.Argument})
	return &distinctCounter{counter: counter{s.inCells()}, groups: s.Groups, seen: s.NewTable("distinct "+call.Name, pair, nil), pair: columnar.NewBatch(pair)}
}

func (d *distinctCounter) Update(ids []int32, operands []*columnar.Column) {
	key := d.pair.Columns[:len(d.pair.Columns)-1]
	d.pair.Truncate(0)
	d.groups.GatherKeys(key, ids)
	d.key, d.pairIDs = append(append(d.key[:0], key...), operands[0]), op.Resize(d.pairIDs, len(ids))
	before := len(d.seen.Changed())
	d.seen.Intern(d.key, d.pairIDs)
	added := d.seen.Changed()[before:] // in order of first appearance
	for row, id := range ids {
		d.cells.Valid[id] = true
		if len(added) > 0 && d.pairIDs[row] == added[0] {
			d.link(id, added[0])
			if !operands[0].IsNull(row) {
				d.cells.Ints[id]++
			}
			added = added[1:]
		}
	}
}

func (d *distinctCounter) link(group, pair int32) {
	d.first, d.next = op.Reach(d.first, group), op.Reach(d.next, pair)
	d.next[pair], d.first[group] = d.first[group], pair+1
}

// members returns a group's rows in seen, in a slice that it reuses.
func (d *distinctCounter) members(group int32) []int32 {
	d.pairIDs, d.first = d.pairIDs[:0], op.Reach(d.first, group)
	for at := d.first[group]; at != 0; at = d.next[at-1] {
		d.pairIDs = append(d.pairIDs, at-1)
	}
	return d.pairIDs
}

// Export gives each group's values as a list.
func (d *distinctCounter) Export(partial []*columnar.Column, ids []int32) {
	into := partial[0]
	d.pair.Truncate(0)
	d.key = append(append(d.key[:0], d.pair.Columns[:len(d.pair.Columns)-1]...), into.Children[0])
	for _, id := range ids {
		d.seen.GatherKeys(d.key, d.members(id))
		into.Offsets = append(into.Offsets, int32(into.Children[0].Len()))
	}
}

func (d *distinctCounter) Merge(ids []int32, partial []*columnar.Column) {
	d.owners = d.owners[:0]
	for row, id := range ids {
		d.cells.Valid[id] = true
		for range partial[0].Offsets[row+1] - partial[0].Offsets[row] {
			d.owners = append(d.owners, id)
		}
	}
	d.Update(d.owners, partial[0].Children)
}

func (d *distinctCounter) SideRows(id int32) (int64, bool) { return d.cells.Ints[id], true }

func (d *distinctCounter) Remove(ids []int32) {
	for _, group := range ids {
		for _, pair := range d.members(group) {
			d.seen.Delete(pair)
		}
		d.first[group] = 0
	}
}

func (d *distinctCounter) Forget() { d.first, d.next = nil, nil }

func (d *distinctCounter) Index(rows func(*keyed.Table) []int32) {
	for pairs := range slices.Chunk(rows(d.seen), op.BatchRows) {
		d.pair.Truncate(0)
		d.seen.GatherKeys(d.pair.Columns, pairs)
		d.owners = op.Resize(d.owners, len(pairs))
		d.groups.Find(d.pair.Columns[:len(d.pair.Columns)-1], d.owners)
		for i, pair := range pairs {
			d.link(d.owners[i], pair)
		}
	}
}

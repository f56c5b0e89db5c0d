package dataflow

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// distinctCounter counts exactly, with a row in a second table for each group and value.
type distinctCounter struct {
	tally
	groups, seen *keyed.Table
	// first and next chain each group's rows in seen. They hold ids plus one, so that zero ends a chain.
	first, next []int32

	pair            *columnar.Batch // a group's key, then a value
	key             []*columnar.Column
	pairIDs, owners []int32
}

func newDistinctCounter(held holder, m measure, g *groups, newTable tableMaker) *distinctCounter {
	pair := append(slices.Clone(g.key), columnar.Field{Name: "__value", Type: m.argument})
	return &distinctCounter{tally: tally{held}, groups: g.table, seen: newTable("distinct "+m.result.Name, pair, nil), pair: columnar.NewBatch(pair)}
}

func (d *distinctCounter) add(ids []int32, operands []*columnar.Column) {
	key := d.pair.Columns[:len(d.pair.Columns)-1]
	d.pair.Truncate(0)
	d.groups.GatherKeys(key, ids)
	d.key, d.pairIDs = append(append(d.key[:0], key...), operands[0]), resize(d.pairIDs, len(ids))
	before := len(d.seen.Changed())
	d.seen.Intern(d.key, d.pairIDs)
	added := d.seen.Changed()[before:] // in order of first appearance
	for row, id := range ids {
		d.cells.Valid[id] = true
		if len(added) > 0 && d.pairIDs[row] == added[0] {
			if d.link(id, added[0]); !operands[0].IsNull(row) {
				d.cells.Ints[id]++
			}
			added = added[1:]
		}
	}
}

func (d *distinctCounter) link(group, pair int32) {
	d.first, d.next = reach(d.first, group), reach(d.next, pair)
	d.next[pair], d.first[group] = d.first[group], pair+1
}

// members returns a group's rows in seen, in a slice that it reuses.
func (d *distinctCounter) members(group int32) []int32 {
	d.pairIDs, d.first = d.pairIDs[:0], reach(d.first, group)
	for at := d.first[group]; at != 0; at = d.next[at-1] {
		d.pairIDs = append(d.pairIDs, at-1)
	}
	return d.pairIDs
}

// export gives each group's values as a list.
func (d *distinctCounter) export(into *columnar.Column, ids []int32) {
	d.pair.Truncate(0)
	d.key = append(append(d.key[:0], d.pair.Columns[:len(d.pair.Columns)-1]...), into.Children[0])
	for _, id := range ids {
		d.seen.GatherKeys(d.key, d.members(id))
		into.Offsets = append(into.Offsets, int32(into.Children[0].Len()))
	}
}

func (d *distinctCounter) combine(ids []int32, partial []*columnar.Column) {
	d.owners = d.owners[:0]
	for row, id := range ids {
		d.cells.Valid[id] = true
		for range partial[0].Offsets[row+1] - partial[0].Offsets[row] {
			d.owners = append(d.owners, id)
		}
	}
	d.add(d.owners, partial[0].Children)
}

func (d *distinctCounter) remove(group int32) {
	for _, pair := range d.members(group) {
		d.seen.Delete(pair)
	}
	d.first[group] = 0
}

// relink chains rows of seen that have come from a store or a shelf.
func (d *distinctCounter) relink(all []int32) {
	for pairs := range slices.Chunk(all, batchRows) {
		d.pair.Truncate(0)
		d.seen.GatherKeys(d.pair.Columns, pairs)
		d.owners = resize(d.owners, len(pairs))
		d.groups.Find(d.pair.Columns[:len(d.pair.Columns)-1], d.owners)
		for i, pair := range pairs {
			d.link(d.owners[i], pair)
		}
	}
}

// reach lengthens a slice with zeros until it has the index.
func reach[T any](s []T, index int32) []T {
	if missing := int(index) + 1 - len(s); missing > 0 {
		return append(s, make([]T, missing)...)
	}
	return s
}

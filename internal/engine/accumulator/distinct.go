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

	// recent has some pairs that are in seen, of a value that is an integer, so that a repeat costs no key.
	// Those of another age are void, since their groups' ids may have been used again.
	recent *[1 << recentBits]recentPair
	age    uint32
	// unknown are the rows of a batch that have to be looked up, and unknownIDs their groups.
	unknown, unknownIDs []int32
}

const recentBits = 11

type recentPair struct {
	value int64
	// group is an id plus one.
	group int32
	age   uint32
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
	d.sift(ids, operands[0])
	last := len(d.pair.Columns) - 1
	d.pair.Truncate(0)
	d.groups.GatherKeys(d.pair.Columns[:last], d.unknownIDs)
	d.pair.Columns[last].AppendRows(operands[0], d.unknown)
	d.pairIDs = op.Resize(d.pairIDs, len(d.unknown))
	before := len(d.seen.Changed())
	d.seen.Intern(d.pair.Columns, d.pairIDs)
	added := d.seen.Changed()[before:] // in order of first appearance
	for row, id := range d.unknownIDs {
		if len(added) > 0 && d.pairIDs[row] == added[0] {
			d.link(id, added[0])
			d.cells.Ints[id]++
			added = added[1:]
		}
	}
}

// sift leaves out the rows that are null, or repeat a recent pair. The caller must add the others to seen.
func (d *distinctCounter) sift(ids []int32, values *columnar.Column) {
	const leastRows = 64 // with fewer, remembering would not pay for its memory
	remembers := len(values.Ints) >= leastRows && !values.HasClamped()
	if remembers && d.recent == nil {
		d.recent = new([1 << recentBits]recentPair)
	}
	rows, count := op.Resize(d.unknown, len(ids)), 0
	for row, id := range ids {
		d.cells.Valid[id], rows[count] = true, int32(row)
		if !values.IsNull(row) {
			count++
		}
	}
	d.unknown, d.unknownIDs = rows[:0], d.unknownIDs[:0]
	for _, row := range rows[:count] {
		if remembers {
			const golden = 0x9e3779b97f4a7c15
			pair := recentPair{values.Ints[row], ids[row] + 1, d.age}
			slot := &d.recent[(uint64(pair.value)+uint64(pair.group)<<32)*golden>>(64-recentBits)]
			if *slot == pair {
				continue
			}
			*slot = pair
		}
		d.unknown, d.unknownIDs = append(d.unknown, row), append(d.unknownIDs, ids[row])
	}
}

func (d *distinctCounter) forgetRecent() {
	if d.age++; d.age == 0 {
		d.recent = nil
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
	d.forgetRecent()
	for _, group := range ids {
		for _, pair := range d.members(group) {
			d.seen.Delete(pair)
		}
		d.first[group] = 0
	}
}

func (d *distinctCounter) Forget() {
	d.first, d.next = nil, nil
	d.forgetRecent()
}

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

package accumulator

import (
	"cmp"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/multiset"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

func (c Call) countsValues() bool {
	return c.Function == "count_distinct" || c.Function == "approx_count_distinct"
}

// keptType is that of the values that a group keeps.
func (c Call) keptType() columnar.Type {
	if c.Function == "approx_percentile" {
		return op.Float64Type
	}
	return c.Argument
}

func planValues(call Call) (f Function, err error) {
	switch {
	case call.countsValues():
		f = call.inOneCell(op.Int64Type)
	case call.Function == "min", call.Function == "max", call.Function == Discrete:
		f, err = planExtreme(call)
	case call.Function == List:
		f, err = planList(call)
	default:
		_, err = sumType(call, false)
		f = call.inOneCell(op.Float64Type)
	}
	f.Of = call.keptType()
	f.Partial = columnar.Schema{{Name: call.Name, Type: columnar.ListOf(f.Of)}, call.beside("weights", columnar.ListOf(op.Int64Type))}
	return f, err
}

func newValues(call Call, s Store) Accumulator {
	pair := append(slices.Clone(s.Key), columnar.Field{Name: "__value", Type: call.keptType()})
	cells := columnar.Schema{{Name: "__rows", Type: op.Int64Type}}
	isSorted := !call.countsValues() && !call.Relays
	isList := isSorted && call.Function == List
	if isList {
		cells = append(cells, columnar.Field{Name: "__of", Type: op.BytesType}, columnar.Field{Name: "__tag", Type: op.BytesType})
	} else if isSorted {
		cells = append(cells, columnar.Field{Name: "__of", Type: call.keptType()})
	}
	v := &values{inCells: s.inCells(), call: call, groups: s.Groups, pairs: s.NewTable("values "+call.Name, pair, cells), pair: columnar.NewBatch(pair)}
	v.rows, v.compare = v.pairs.Values[0], cmp.Compare[int32]
	if isSorted {
		v.sortedBy = v.pairs.Values[1]
		v.compare = func(a, b int32) int { return v.sortable.Compare(a, &v.sortable, b) }
	}
	if isList {
		v.lister, v.compare = &lister{ties: v.pairs.Values[2], list: columnar.NewColumn(v.cells.Field.Type)}, v.compareItems
	}
	return v
}

// values keeps all of each group's values, with a row in a second table for each group and value. It keeps
// the result in the group's cell, so that a query need not read the rest.
type values struct {
	inCells
	call          Call
	groups, pairs *keyed.Table
	// rows counts the rows with a pair's value. SortedBy repeats that value where it can be compared, and is nil if order does not matter.
	rows, sortedBy *keyed.Cells
	// Invariant: between calls a pair's rows are not zero, and are its weight in its group's set. Its size counts its pairs.
	sets     multiset.Forest
	sizes    []int64
	sortable keyed.Values
	compare  func(a, b int32) int
	// lister is nil unless the result is a list.
	lister *lister

	pair                   *columnar.Batch // a group's key, then a value
	key                    []*columnar.Column
	pairIDs, owners, taken []int32
	weights                []int64
	isStale                []bool
}

func (v *values) Update(ids []int32, operands []*columnar.Column) {
	in := operands[0]
	v.owners, v.taken, v.weights = v.owners[:0], v.taken[:0], v.weights[:0]
	for row, id := range ids {
		if !in.IsNull(row) {
			v.owners, v.taken, v.weights = append(v.owners, id), append(v.taken, int32(row)), append(v.weights, weightOf(operands, row))
		}
	}
	kept := v.pair.Columns[len(v.pair.Columns)-1]
	v.pair.Truncate(0)
	if v.call.Function == "approx_percentile" {
		for _, row := range v.taken {
			kept.Floats = append(kept.Floats, coarse(asFloat(in.Type, in.Ints, in.Floats, in.Decimals, row)))
		}
	} else {
		kept.AppendRows(in, v.taken)
	}
	v.add(kept, v.weights)
}

func (v *values) Merge(ids []int32, partial []*columnar.Column) {
	v.owners = v.owners[:0]
	for row, id := range ids {
		for range partial[0].Offsets[row+1] - partial[0].Offsets[row] {
			v.owners = append(v.owners, id)
		}
	}
	v.pair.Truncate(0)
	v.add(partial[0].Children[0], partial[1].Children[0].Ints)
}

// add gives each of the owners a value, so many times.
func (v *values) add(kept *columnar.Column, weights []int64) {
	key := v.pair.Columns[:len(v.pair.Columns)-1]
	v.groups.GatherKeys(key, v.owners)
	v.key, v.pairIDs = append(append(v.key[:0], key...), kept), op.Resize(v.pairIDs, len(v.owners))
	v.pairs.Intern(v.key, v.pairIDs)
	v.pairs.Touch(v.pairIDs...)
	for row, pair := range v.pairIDs {
		if v.lister != nil && !v.rows.Valid[pair] {
			v.sortByKey(pair, kept, row)
		} else if v.sortedBy != nil && !v.rows.Valid[pair] {
			v.sortedBy.Set(pair, kept, row)
			if kept.Type.Kind == columnar.Float64 && kept.Floats[row] == 0 {
				v.sortedBy.Floats[pair] = 0 // -0 has the same key, and which came first must not show
			}
		}
		v.rows.Ints[pair] += weights[row]
		v.rows.Valid[pair] = true
	}
	v.file(v.pairIDs)
	if v.call.Relays {
		return
	}
	for _, group := range v.owners {
		v.isStale = op.Reach(v.isStale, group)
		v.isStale[group] = true
	}
	for _, group := range v.owners {
		if v.isStale[group] {
			v.isStale[group] = false
			v.refresh(group)
		}
	}
}

// file brings the owners' sets up to date with pairs, and deletes those that no row has.
func (v *values) file(pairs []int32) {
	if v.sortedBy != nil {
		v.sortable = v.sortedBy.Values()
	}
	for i, pair := range pairs {
		group := v.owners[i]
		v.sizes = op.Reach(v.sizes, group)
		was, is := v.sets.Weight(pair), v.rows.Ints[pair]
		switch {
		case was == is:
		case was == 0:
			v.sets.Insert(group, pair, is, v.compare)
			v.sizes[group]++
		case is == 0:
			v.sets.Remove(group, pair)
			v.sizes[group]--
		default:
			v.sets.SetWeight(pair, is)
		}
	}
	// Only now, since an insertion may be compared with a pair that is yet to be removed.
	for _, pair := range pairs {
		if v.rows.Ints[pair] == 0 {
			v.pairs.Delete(pair)
		}
	}
}

func (v *values) refresh(group int32) {
	if v.sortedBy == nil {
		v.cells.Ints[group], v.cells.Valid[group] = v.sizes[group], true
		return
	}
	switch least := v.sets.First(group); {
	case least == multiset.None:
		v.cells.SetNull(group)
	case v.lister != nil:
		v.refreshList(group)
	case v.call.Function == Discrete:
		v.cells.Copy(group, v.sortedBy, v.firstReaching(group))
	// NaN sorts first, and spoils any result.
	case v.call.Function == "min", v.sortedBy.Field.Type.Kind == columnar.Float64 && math.IsNaN(v.sortedBy.Floats[least]):
		v.cells.Copy(group, v.sortedBy, least)
	case v.call.Function == "max":
		v.cells.Copy(group, v.sortedBy, v.sets.Last(group))
	default:
		v.cells.Floats[group], v.cells.Valid[group] = v.percentile(group), true
	}
}

func (v *values) Evaluate(into *columnar.Column, ids []int32) {
	if v.call.countsValues() {
		(&counter{v.inCells}).Evaluate(into, ids)
	} else {
		v.cells.Gather(into, ids)
	}
}

// members returns a group's pairs, in a slice that it reuses.
func (v *values) members(group int32) []int32 {
	v.pairIDs = v.pairIDs[:0]
	for pair := v.sets.First(group); pair != multiset.None; pair = v.sets.Next(pair) {
		v.pairIDs = append(v.pairIDs, pair)
	}
	return v.pairIDs
}

// Export gives each group's values, and their weights, as lists.
func (v *values) Export(partial []*columnar.Column, ids []int32) {
	v.pair.Truncate(0)
	v.key = append(append(v.key[:0], v.pair.Columns[:len(v.pair.Columns)-1]...), partial[0].Children[0])
	for _, id := range ids {
		pairs := v.members(id)
		v.pairs.GatherKeys(v.key, pairs)
		v.rows.Gather(partial[1].Children[0], pairs)
		for _, list := range partial[:2] {
			list.Offsets = append(list.Offsets, int32(list.Children[0].Len()))
		}
	}
}

func (v *values) SideRows(id int32) (int64, bool) {
	v.sizes = op.Reach(v.sizes, id)
	return v.sizes[id], true
}

func (v *values) Remove(ids []int32) {
	for _, group := range ids {
		v.pairs.DeleteAll(v.members(group))
		v.sets.Clear(group)
		v.sizes = op.Reach(v.sizes, group)
		v.sizes[group] = 0
	}
}

func (v *values) Forget() { v.sets, v.sizes = multiset.Forest{}, nil }

func (v *values) Index(rows func(*keyed.Table) []int32) {
	for pairs := range slices.Chunk(rows(v.pairs), op.BatchRows) {
		v.pair.Truncate(0)
		v.pairs.GatherKeys(v.pair.Columns, pairs)
		v.owners = op.Resize(v.owners, len(pairs))
		v.groups.Find(v.pair.Columns[:len(v.pair.Columns)-1], v.owners)
		v.file(pairs)
	}
}

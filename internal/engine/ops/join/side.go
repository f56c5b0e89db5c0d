package join

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var sideNames = [2]string{"left", "right"}

// positionField is a row's place among those of its join key. It is stored, so that a cursor outlives a load.
var positionField = columnar.Field{Name: "__at", Type: op.Int64Type}

// sideLayout is what a join stores of one input: by and rest are its table's key.
type sideLayout struct {
	by, rest, values columnar.Schema
	// nullsMatch are those of by in which null is a value like any other.
	nullsMatch []string
	// isSerial says that no row is ever looked for by its key, so the side numbers them as they come.
	// That number is rest, and all of the table's key: by is among its cells.
	isSerial bool
}

func layOutSide(in op.Edge, by columnar.Schema, isSerial bool) sideLayout {
	l := sideLayout{by: by, isSerial: isSerial}
	if isSerial {
		l.rest = op.SerialSchema
	}
	all := in.All()
	for _, name := range in.UpdateKey {
		if by.Index(name) < 0 {
			l.rest = append(l.rest, all[all.Index(name)])
		}
	}
	key := l.key()
	l.values = slices.DeleteFunc(slices.Clone(in.Columns), func(f columnar.Field) bool { return key.Index(f.Name) >= 0 })
	return l
}

func (l sideLayout) key() columnar.Schema { return slices.Concat(l.by, l.rest) }

var errGap = errors.New("a join's stored rows have a gap or a repeat in their column __at: import them again with their positions as they were exported")

// side holds the current rows of one input, and lists those of each join key, which it knows by a group.
//
// Invariant: a join key's positions run from 0 with no gap. A removal moves the last row into the one that it leaves.
type side struct {
	sideLayout
	table *keyed.Table
	cells []*keyed.Cells
	// large are the cells of no fixed size.
	large []*keyed.Cells
	// pager is nil if every row stays in memory.
	pager *keyed.Pager
	// groups numbers the join keys. If each has one row at most it is table, and the rest is unused but for one.
	groups *keyed.Table
	one    [1]int32

	lists            *lists
	positions, parts *keyed.Cells
	// at has each row's position. The cells of the rows in moved have yet to follow it.
	at, moved []int32
	// hasRepeat says that two rows were stored with one position.
	hasRepeat bool

	// byCells is empty unless the side isSerial.
	byCells    []*keyed.Cells
	nextSerial int64
}

func newSide(at *op.Context, input int, layout sideLayout) *side {
	values := op.HeldSchema(layout.values)
	if len(layout.rest) > 0 {
		values = append(values, positionField, keyed.PartField)
	}
	key, cellsOfKey := op.HeldSchema(layout.key()), columnar.Schema{}
	if layout.isSerial {
		key, cellsOfKey = layout.rest, key[:len(layout.by)]
	}
	s := &side{sideLayout: layout, table: at.NewTable(sideNames[input], key, append(values, cellsOfKey...))}
	s.byCells = s.table.Values[len(values):]
	s.cells, s.groups = s.table.Values[:len(layout.values)], s.table
	if len(layout.rest) > 0 {
		s.lists, s.positions, s.parts = newLists(layout.by), s.table.Values[len(s.cells)], s.table.Values[len(s.cells)+1]
		s.groups = s.lists.keys
	}
	for _, cells := range s.cells {
		if isLarge(cells.Field.Type) {
			s.large = append(s.large, cells)
		}
	}
	return s
}

func isLarge(t columnar.Type) bool {
	return t.Kind == columnar.String || t.Kind == columnar.Bytes || t.Kind == columnar.List || t.Kind == columnar.Struct
}

// gatherKeys appends to the columns of by and rest.
func (s *side) gatherKeys(into []*columnar.Column, ids []int32) {
	for i, cells := range s.byCells {
		cells.Gather(into[i], ids)
	}
	s.table.GatherKeys(into[len(s.byCells):], ids)
}

// find returns the groups of the rows that a reader is at. A row that matches nothing has keyed.Missing.
func (s *side) find(from *reader, reuse []int32) []int32 {
	groups := op.Resize(reuse, from.key.Rows)
	s.groups.Find(from.by, groups)
	for _, column := range from.strict {
		for row, isNull := range column.Nulls {
			if isNull {
				groups[row] = keyed.Missing
			}
		}
	}
	return groups
}

// count includes the rows on local disk.
func (s *side) count(group int32) int {
	switch {
	case group == keyed.Missing:
		return 0
	case s.lists == nil:
		return 1
	}
	return int(s.lists.heads[group].count)
}

// inMemory returns a group's rows from a position below the count to the end of its part. They are valid until the next call of any method.
func (s *side) inMemory(group int32, position int) []int32 {
	if s.lists == nil {
		s.one[0] = group
		return s.one[:]
	}
	return s.lists.from(group, position)
}

// fetch brings in the part of a position. The first has come with the input.
func (s *side) fetch(group int32, position int) error {
	if position < partRows || !s.pager.HasSpilled() {
		return nil
	}
	return s.pager.FetchPart(keyed.AppendPart(s.lists.spell(group), position/partRows))
}

// rowsFrom is inMemory, wherever the part is.
func (s *side) rowsFrom(group int32, position int) ([]int32, error) {
	if err := s.fetch(group, position); err != nil {
		return nil, err
	}
	rows := s.inMemory(group, position)
	if len(rows) == 0 || s.hasRepeat || s.pager != nil && slices.Contains(rows, keyed.Missing) {
		return nil, errGap
	}
	return rows, nil
}

// appendAll is for a group whose parts are all in memory.
func (s *side) appendAll(ids []int32, group int32) []int32 {
	for position := 0; position < s.count(group); position += partRows {
		ids = append(ids, s.inMemory(group, position)...)
	}
	return ids
}

// place puts a row at a position among its group's, and returns the one that was there. A call of storePositions must follow.
func (s *side) place(group, id int32, position int) (was int32) {
	s.at, s.moved = op.Reach(s.at, id), append(s.moved, id)
	s.at[id] = int32(position)
	return s.lists.set(group, position, id)
}

func (s *side) storePositions() {
	moved := slices.DeleteFunc(s.moved, func(id int32) bool { return s.positions.Valid[id] && s.positions.Ints[id] == int64(s.at[id]) })
	if s.moved = moved[:0]; len(moved) > 0 {
		s.table.Touch(moved...)
	}
	for _, id := range moved {
		position := int64(s.at[id])
		s.positions.Ints[id], s.positions.Valid[id] = position, true
		s.parts.Ints[id], s.parts.Valid[id] = position/partRows, position >= partRows
	}
}

// list puts a new row last among its group's.
func (s *side) list(group, id int32) error {
	if s.lists == nil {
		return nil
	}
	count := s.count(group)
	if err := s.fetch(group, count); err != nil {
		return err
	}
	s.place(group, id, count)
	return nil
}

// unlist takes a row from among its group's.
func (s *side) unlist(group, id int32) error {
	if s.lists == nil {
		return nil
	}
	last := s.count(group) - 1
	rows, err := s.rowsFrom(group, last)
	if err != nil {
		return err
	}
	moved, gap := rows[0], int(s.at[id])
	if gap >= partRows {
		s.pager.Unlist(s.table, id)
	} else if last >= partRows {
		s.pager.Unlist(s.table, moved)
	}
	s.place(group, moved, gap)
	s.lists.dropLast(group)
	return nil
}

// size is about how many bytes a row adds to a batch, apart from long keys.
func (s *side) size(id int32) int {
	size := 8 * (len(s.by) + len(s.rest) + len(s.cells))
	for _, cells := range s.large {
		size += len(cells.Bytes(id))
	}
	return size
}

// index lists rows that have come with all others of their parts. Without a pager those are all
// of their join keys' rows, and it closes any gaps that an import has left.
func (s *side) index(all []int32) {
	if s.lists == nil || len(all) == 0 {
		return
	}
	stored := s.positions.Ints
	if s.pager == nil {
		slices.SortStableFunc(all, func(x, y int32) int { return cmp.Compare(stored[x], stored[y]) })
	}
	var groups []int32
	keys := columnar.NewBatch(s.key())
	for ids := range slices.Chunk(all, op.BatchRows) {
		keys.Truncate(0)
		s.gatherKeys(keys.Columns, ids)
		if s.isSerial {
			s.nextSerial = max(s.nextSerial, slices.Max(keys.Columns[len(s.by)].Ints)+1)
		}
		groups = op.Resize(groups, len(ids))
		s.lists.intern(keys.Columns[:len(s.by)], groups)
		for row, id := range ids {
			position := int(min(max(0, stored[id]), math.MaxInt32-1))
			if s.pager == nil {
				position = s.count(groups[row])
			}
			s.hasRepeat = s.place(groups[row], id, position) != keyed.Missing || s.hasRepeat
		}
		s.storePositions()
	}
}

// forget keeps the counts under a pager, since they include the rows on local disk.
func (s *side) forget() {
	if s.lists != nil {
		s.lists.forget(s.pager != nil)
		s.at = nil
	}
}

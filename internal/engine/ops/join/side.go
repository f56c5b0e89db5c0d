package join

import (
	"cmp"
	"errors"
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
}

func layOutSide(in op.Edge, by columnar.Schema) sideLayout {
	l := sideLayout{by: by}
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

// partRows is how many of a join key's rows, of each side, move to local disk and back together.
const partRows = 64

var errGap = errors.New("a join's stored rows have a gap or a repeat in their column __at: import them again with their positions as they were exported")

// side holds the current rows of one input, and lists those of each join key.
//
// Invariant: a join key's positions run from 0 with no gap. A removal moves the last row into the one that it leaves.
type side struct {
	sideLayout
	table *keyed.Table
	cells []*keyed.Cells
	// positions and parts are nil if a join key has one row at most.
	positions, parts *keyed.Cells
	// large are the cells of no fixed size.
	large []*keyed.Cells

	// pager is nil if every row stays in memory. isEvicted says that rows may have left since the last prefetch.
	pager     *keyed.Pager
	isEvicted bool
	// lists has the rows of each part that is in memory, by its id in listed.
	listed *keyed.Table
	lists  [][]int32
	// counts has the join keys with more than one part, in memory or not.
	counts map[string]*int
	spelt  []byte
	// hasRepeat says that two rows were stored with one position.
	hasRepeat bool
}

func newSide(at *op.Context, input int, layout sideLayout) *side {
	values := op.HeldSchema(layout.values)
	if len(layout.rest) > 0 {
		values = append(values, positionField, keyed.PartField)
	}
	s := &side{
		sideLayout: layout, table: at.NewTable(sideNames[input], op.HeldSchema(layout.key()), values),
		listed: keyed.New("index", append(slices.Clip(layout.by), keyed.PartField), nil), counts: map[string]*int{},
	}
	s.cells = s.table.Values[:len(layout.values)]
	if len(layout.rest) > 0 {
		s.positions, s.parts = s.table.Values[len(s.cells)], s.table.Values[len(s.cells)+1]
	}
	for _, cells := range s.cells {
		if slices.Contains([]columnar.Kind{columnar.String, columnar.Bytes, columnar.List, columnar.Struct}, cells.Field.Type.Kind) {
			s.large = append(s.large, cells)
		}
	}
	return s
}

// spell names the part that has a position. The name is valid until the next call.
func (s *side) spell(by []byte, position int) []byte {
	s.spelt = keyed.AppendPart(append(s.spelt[:0], by...), position/partRows)
	return s.spelt
}

// inMemory returns a join key's rows from a position to the end of its part. The caller must not change them.
func (s *side) inMemory(by []byte, position int) []int32 {
	if part := s.listed.FindOne(s.spell(by, position)); part != keyed.Missing {
		return s.lists[part][min(position%partRows, len(s.lists[part])):]
	}
	return nil
}

// fetch brings in the part of a position. The first has come with the input.
func (s *side) fetch(by []byte, position int) error {
	if position < partRows {
		return nil
	}
	return s.pager.FetchPart(s.spell(by, position))
}

// rowsFrom is inMemory for a position below the count, wherever its part is.
func (s *side) rowsFrom(by []byte, position int) ([]int32, error) {
	if err := s.fetch(by, position); err != nil {
		return nil, err
	}
	rows := s.inMemory(by, position)
	if len(rows) == 0 || s.hasRepeat || slices.Contains(rows, keyed.Missing) {
		return nil, errGap
	}
	return rows, nil
}

func (s *side) count(by []byte) int {
	count := len(s.inMemory(by, 0))
	if count == partRows && s.counts[string(by)] != nil {
		return *s.counts[string(by)]
	}
	return count
}

func (s *side) setCount(by []byte, count int) {
	switch held := s.counts[string(by)]; {
	case count <= partRows:
		delete(s.counts, string(by))
	case held == nil:
		s.counts[string(by)] = new(count)
	default:
		*held = count
	}
}

// prefetch brings in the stored rows that a batch replaces from a cursor on, unless it already has.
func (s *side) prefetch(from *reader, at *op.Cursor, rows int) error {
	if len(s.counts) == 0 || s.pager.ColdRows() == 0 || !s.isEvicted && (at.Row > 0 || at.Given > 0) {
		return nil
	}
	s.isEvicted = false
	for row := at.Row; row < rows; row++ {
		if from.moveTo(row); s.counts[string(from.by)] != nil && s.table.FindOne(from.key) == keyed.Missing {
			s.pager.WantRow(s.table, from.key)
		}
	}
	return s.pager.FetchRows()
}

// place puts a row at a position among its join key's, and stores that.
func (s *side) place(by []byte, id int32, position int) {
	part, _ := s.listed.InternOne(s.spell(by, position))
	s.listed.Settle()
	s.lists = op.Reach(s.lists, part)
	for len(s.lists[part]) <= position%partRows {
		s.lists[part] = append(s.lists[part], keyed.Missing)
	}
	s.lists[part][position%partRows] = id
	if s.positions != nil && (!s.positions.Valid[id] || s.positions.Ints[id] != int64(position)) {
		s.table.Touch(id)
		s.positions.Ints[id], s.positions.Valid[id] = int64(position), true
		s.parts.Ints[id], s.parts.Valid[id] = int64(position/partRows), position >= partRows
	}
}

// put stores the row that a reader is at. It returns keyed.Missing if that is just as it was.
func (s *side) put(from *reader) (id int32, isNew bool, err error) {
	id, isNew = s.table.InternOne(from.key)
	if isNew {
		count := s.count(from.by)
		if err := s.fetch(from.by, count); err != nil {
			return keyed.Missing, false, err
		}
		s.place(from.by, id, count)
		s.setCount(from.by, count+1)
	} else if s.holds(id, from) {
		return keyed.Missing, false, nil
	}
	s.table.Touch(id)
	for i, cells := range s.cells {
		cells.Set(id, from.values[i], from.row)
	}
	return id, isNew, nil
}

func (s *side) holds(id int32, from *reader) bool {
	for i, cells := range s.cells {
		if !cells.Holds(id, from.values[i], from.row) {
			return false
		}
	}
	return true
}

// remove deletes a row, whose key can still be gathered until the commit.
func (s *side) remove(by []byte, id int32) error {
	last := s.count(by) - 1
	rows, err := s.rowsFrom(by, last)
	if err != nil {
		return err
	}
	moved, gap := rows[0], s.positionOf(id)
	if gap >= partRows {
		s.pager.Unlist(s.table, id)
	} else if last >= partRows {
		s.pager.Unlist(s.table, moved)
	}
	s.place(by, moved, gap)
	part := s.listed.FindOne(s.spell(by, last))
	s.lists[part] = s.lists[part][:last%partRows]
	if len(s.lists[part]) == 0 {
		s.lists[part] = nil
		s.listed.Delete(part)
		s.listed.Settle()
	}
	s.setCount(by, last)
	s.table.Delete(id)
	return nil
}

func (s *side) positionOf(id int32) int {
	if s.positions == nil {
		return 0
	}
	return int(s.positions.Ints[id])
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
	if s.pager == nil && s.positions != nil {
		slices.SortStableFunc(all, func(x, y int32) int { return cmp.Compare(s.positionOf(x), s.positionOf(y)) })
	}
	var by []byte
	keys := columnar.NewBatch(s.key())
	for ids := range slices.Chunk(all, op.BatchRows) {
		keys.Truncate(0)
		s.table.GatherKeys(keys.Columns, ids)
		for row, id := range ids {
			by = keyed.AppendKey(by[:0], keys.Columns[:len(s.by)], row)
			position := max(0, s.positionOf(id))
			if s.pager == nil {
				position = s.count(by)
			} else if taken := s.inMemory(by, position); len(taken) > 0 && taken[0] != keyed.Missing {
				s.hasRepeat = true
			}
			s.place(by, id, position)
			if held := s.counts[string(by)]; position >= partRows && (held == nil || *held <= position) {
				s.setCount(by, position+1)
			}
		}
	}
}

// forget keeps the counts under a pager, since they include the rows on local disk.
func (s *side) forget() {
	s.listed.Clear()
	s.lists, s.isEvicted = nil, true
	if s.pager == nil {
		clear(s.counts)
	}
}

// eachJoinKey visits those whose first part is in memory.
func (s *side) eachJoinKey(each func(by []byte, hasNull bool) error) error {
	keys, from := columnar.NewBatch(s.listed.Schema()), reader{}
	from.openBy(keys, s.sideLayout)
	for ids := range s.listed.All(op.BatchRows) {
		keys.Truncate(0)
		s.listed.GatherKeys(keys.Columns, ids)
		for row := range ids {
			if !keys.Columns[len(s.by)].IsNull(row) {
				continue
			}
			from.moveTo(row)
			if err := each(from.by, from.hasNull); err != nil {
				return err
			}
		}
	}
	return nil
}

// appendAll is for a join key whose parts are all in memory.
func (s *side) appendAll(ids []int32, by []byte) []int32 {
	for position := 0; position < s.count(by); position += partRows {
		ids = append(ids, s.inMemory(by, position)...)
	}
	return ids
}

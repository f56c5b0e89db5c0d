package join

import (
	"cmp"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var sideNames = [2]string{"left", "right"}

// positionField is a row's place among those of its join key. It is stored, so that a cursor outlives a load.
var positionField = columnar.Field{Name: "__at", Type: op.Int64Type}

// sideLayout is what a join stores of one input: by and rest are its table's key.
type sideLayout struct{ by, rest, values columnar.Schema }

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

// side holds the current rows of one input, and lists those of each join key.
//
// Invariant: a list's row i has position i. A removal moves the last row into the gap, so it touches two rows.
type side struct {
	sideLayout
	table *keyed.Table
	cells []*keyed.Cells
	// positions is nil if a join key has one row at most.
	positions *keyed.Cells
	// large are the cells of no fixed size.
	large []*keyed.Cells

	joinKeys *keyed.Table
	lists    [][]int32 // by id in joinKeys
}

func newSide(at *op.Context, input int, layout sideLayout) *side {
	values := op.HeldSchema(layout.values)
	if len(layout.rest) > 0 {
		values = append(values, positionField)
	}
	s := &side{sideLayout: layout, table: at.NewTable(sideNames[input], op.HeldSchema(layout.key()), values), joinKeys: keyed.New("index", layout.by, nil)}
	s.cells = s.table.Values[:len(layout.values)]
	if len(layout.rest) > 0 {
		s.positions = s.table.Values[len(s.cells)]
	}
	for _, cells := range s.cells {
		if slices.Contains([]columnar.Kind{columnar.String, columnar.Bytes, columnar.List, columnar.Struct}, cells.Field.Type.Kind) {
			s.large = append(s.large, cells)
		}
	}
	return s
}

// rowsOf returns a spelt join key's rows, which the caller must not change.
func (s *side) rowsOf(by []byte) []int32 {
	if key := s.joinKeys.FindOne(by); key != keyed.Missing {
		return s.lists[key]
	}
	return nil
}

// list puts a row last among its join key's, and returns that key's id.
func (s *side) list(by []byte, id int32) int32 {
	key, _ := s.joinKeys.InternOne(by)
	s.joinKeys.Settle()
	s.lists = op.Reach(s.lists, key)
	s.lists[key] = append(s.lists[key], id)
	return key
}

// put stores the row that a reader is at, and reports whether it differs from what was there.
func (s *side) put(from *reader) (id int32, isNew, differs bool) {
	id, isNew = s.table.InternOne(from.key)
	if isNew {
		key := s.list(from.by, id)
		s.setPosition(id, len(s.lists[key])-1)
	} else if s.holds(id, from) {
		return id, false, false
	}
	s.table.Touch(id)
	for i, cells := range s.cells {
		cells.Set(id, from.values[i], from.row)
	}
	return id, isNew, true
}

func (s *side) holds(id int32, from *reader) bool {
	for i, cells := range s.cells {
		if !cells.Holds(id, from.values[i], from.row) {
			return false
		}
	}
	return true
}

func (s *side) setPosition(id int32, position int) {
	if p := s.positions; p != nil && (!p.Valid[id] || p.Ints[id] != int64(position)) {
		s.table.Touch(id)
		p.Ints[id], p.Valid[id] = int64(position), true
	}
}

// remove deletes a row, whose key can still be gathered until the commit.
func (s *side) remove(by []byte, id int32) {
	key := s.joinKeys.FindOne(by)
	list := s.lists[key]
	if last := len(list) - 1; last > 0 {
		gap := int(s.positions.Ints[id])
		list[gap] = list[last]
		s.setPosition(list[gap], gap)
		s.lists[key] = list[:last]
	} else {
		s.lists[key] = nil
		s.joinKeys.Delete(key)
		s.joinKeys.Settle()
	}
	s.table.Delete(id)
}

// size is about how many bytes a row adds to a batch, apart from long keys.
func (s *side) size(id int32) int {
	size := 8 * (len(s.by) + len(s.rest) + len(s.cells))
	for _, cells := range s.large {
		size += len(cells.Bytes(id))
	}
	return size
}

// index lists rows that have come with all others of their join keys.
func (s *side) index(all []int32) {
	var by []byte
	var shared []int32
	keys := columnar.NewBatch(s.key())
	for ids := range slices.Chunk(all, op.BatchRows) {
		keys.Truncate(0)
		s.table.GatherKeys(keys.Columns, ids)
		for row, id := range ids {
			by = keyed.AppendKey(by[:0], keys.Columns[:len(s.by)], row)
			if key := s.list(by, id); len(s.lists[key]) == 2 {
				shared = append(shared, key)
			}
		}
	}
	for _, key := range shared {
		slices.SortFunc(s.lists[key], func(x, y int32) int { return cmp.Compare(s.positions.Ints[x], s.positions.Ints[y]) })
		for position, id := range s.lists[key] {
			s.setPosition(id, position) // an import may have left gaps
		}
	}
}

func (s *side) forget() {
	s.joinKeys.Clear()
	s.lists = nil
}

// reader goes through a batch of one input.
type reader struct {
	byColumns, restColumns, values []*columnar.Column

	row int
	// key is the row's, spelt, and by its start.
	key, by []byte
	// hasNull says that the row matches nothing.
	hasNull bool
}

func (r *reader) open(in *op.Batch, layout sideLayout) {
	pick := func(into []*columnar.Column, fields columnar.Schema) []*columnar.Column {
		for _, f := range fields {
			into = append(into, in.Column(f.Name))
		}
		return into
	}
	r.byColumns = pick(r.byColumns[:0], layout.by)
	r.restColumns = pick(r.restColumns[:0], layout.rest)
	r.values = pick(r.values[:0], layout.values)
}

func (r *reader) moveTo(row int) {
	r.row = row
	r.by = keyed.AppendKey(r.key[:0], r.byColumns, row)
	r.key = keyed.AppendKey(r.by, r.restColumns, row)
	r.hasNull = slices.ContainsFunc(r.byColumns, func(c *columnar.Column) bool { return c.IsNull(row) })
}

// eachRun splits ids into runs that are all keyed.Missing, or have none that is.
func eachRun(ids []int32, each func(start, end int, isMissing bool)) {
	for start, end := 0, 0; start < len(ids); start = end {
		isMissing := ids[start] == keyed.Missing
		for end < len(ids) && ids[end] == keyed.Missing == isMissing {
			end++
		}
		each(start, end, isMissing)
	}
}

// gatherer appends a side's rows to some columns of a batch.
type gatherer struct {
	*side
	// key has a column for each of the table's key. Those that the batch does not take are spare.
	key, spare, values []*columnar.Column
}

// gatherInto fills the batch's columns of the side's own names, but the rest of its key under others. It leaves out by.
func (s *side) gatherInto(out *op.Batch, restNames []string) *gatherer {
	g := &gatherer{side: s}
	for i, f := range s.key() {
		var column *columnar.Column
		if i >= len(s.by) {
			column = out.Column(restNames[i-len(s.by)])
		}
		if column == nil {
			column = columnar.NewColumn(f.Type)
			g.spare = append(g.spare, column)
		}
		g.key = append(g.key, column)
	}
	for _, f := range s.values {
		g.values = append(g.values, out.Column(f.Name))
	}
	return g
}

// gather gives nulls for keyed.Missing.
func (g *gatherer) gather(ids []int32) {
	for _, column := range g.spare {
		column.Truncate(0)
	}
	eachRun(ids, func(start, end int, isMissing bool) {
		if isMissing {
			appendNulls(g.key, end-start)
			appendNulls(g.values, end-start)
			return
		}
		g.table.GatherKeys(g.key, ids[start:end])
		for i, column := range g.values {
			if column != nil {
				g.cells[i].Gather(column, ids[start:end])
			}
		}
	})
}

func appendNulls(columns []*columnar.Column, count int) {
	for _, column := range columns {
		for i := 0; column != nil && i < count; i++ {
			column.AppendNull()
		}
	}
}

// scratchBy returns empty columns for a join key, which the next gather reuses.
func (g *gatherer) scratchBy() []*columnar.Column {
	for _, column := range g.key[:len(g.by)] {
		column.Truncate(0)
	}
	return g.key[:len(g.by)]
}

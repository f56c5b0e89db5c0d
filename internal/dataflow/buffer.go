package dataflow

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/state/keyed"
)

var serialSchema = columnar.Schema{{Name: "__row", Type: int64Type}}

// buffer stores whole rows, for the nodes that must keep them. It keeps every
// column that is not hidden, so that its state does not depend on who reads it.
type buffer struct {
	plan  *Plan
	table *keyed.Table
	// columns are the rows' own, and extra the caller's.
	columns, extra []*keyed.Cells
	time, order    *keyed.Cells
	input          *view
	serials        *columnar.Column
	nextSerial     int64
	ids            []int32
}

// bufferedSchema is what a buffer keeps of an edge's rows.
func bufferedSchema(e edge) columnar.Schema {
	return slices.Concat(e.columns, names{timeColumn: true, orderColumn: true}.of(e.hidden))
}

func newBuffer(at *site, name string, input int, extra columnar.Schema) *buffer {
	from := at.inputs[input]
	b := newBufferOf(at, name, from.carried, bufferedSchema(from.out), extra)
	b.columns = b.table.Values[:len(from.out.columns)]
	return b
}

func newBufferOf(at *site, name string, from, kept, extra columnar.Schema) *buffer {
	b := &buffer{plan: at.partition.plan, table: at.newTable(name, serialSchema, slices.Concat(kept, extra)), input: newView(from, kept), serials: columnar.NewColumn(int64Type)}
	b.extra = b.table.Values[len(kept):]
	b.time, b.order = b.cells(timeColumn), b.cells(orderColumn)
	return b
}

// cells returns the named column, or nil.
func (b *buffer) cells(name string) *keyed.Cells {
	if at := b.input.Schema.Index(name); at >= 0 {
		return b.table.Values[at]
	}
	return nil
}

// store returns the new rows' ids, in a slice that it reuses.
func (b *buffer) store(in *rows) []int32 {
	b.serials.Ints, b.ids = resize(b.serials.Ints, in.Rows), resize(b.ids, in.Rows)
	for row := range in.Rows {
		b.serials.Ints[row] = b.nextSerial
		b.nextSerial++
	}
	b.table.Intern([]*columnar.Column{b.serials}, b.ids)
	for i, column := range b.input.of(in).Columns {
		b.table.Values[i].Scatter(b.ids, column)
	}
	return b.ids
}

// inOrder sorts rows that have come from a store or a shelf as they were first stored.
func (b *buffer) inOrder(rows func(*keyed.Table) []int32) []int32 {
	type numbered struct {
		serial int64
		id     int32
	}
	ids, serials := rows(b.table), columnar.NewColumn(int64Type)
	b.table.GatherKeys([]*columnar.Column{serials}, ids)
	all := make([]numbered, len(ids))
	for i, serial := range serials.Ints {
		all[i], b.nextSerial = numbered{serial, ids[i]}, max(b.nextSerial, serial+1)
	}
	slices.SortFunc(all, func(x, y numbered) int { return cmp.Compare(x.serial, y.serial) })
	for i, row := range all {
		ids[i] = row.id
	}
	return ids
}

// enqueue fills an empty queue with the rows that are due, in order. One that is not empty has them already.
func (b *buffer) enqueue(queue []int32, due *timeheap.Heap, upTo int64) []int32 {
	if len(queue) == 0 {
		queue = slices.AppendSeq(queue, due.Due(upTo))
		slices.SortFunc(queue, b.compare)
	}
	return queue
}

// duesAfter makes each row due once the watermark is more than wait past it.
func (b *buffer) duesAfter(wait int64) func(int32) keyed.Dues {
	return func(id int32) keyed.Dues { return firesAt(plus(b.time.Ints[id], wait+1)) }
}

// gather appends the named columns of the rows to a batch that it empties first.
func (b *buffer) gather(into *rows, ids []int32) *rows {
	into.Truncate(0)
	for i, f := range into.Schema {
		if cells := b.cells(f.Name); cells != nil {
			cells.Gather(into.Columns[i], ids)
		}
	}
	into.Rows = len(ids)
	return into
}

// gatherPlaced is gather for rows that go on to a node, which may need to say where one came from.
func (b *buffer) gatherPlaced(into *rows, ids []int32) *rows {
	into.places = into.places[:0]
	for _, id := range ids {
		into.places = append(into.places, b.placeOf(id))
	}
	return b.gather(into, ids)
}

func (b *buffer) placeOf(id int32) place {
	if b.order == nil || id == keyed.Missing {
		return place{}
	}
	return b.plan.placeInOrder(b.order.Bytes(id))
}

// compare orders rows by time, and then by where they came from.
func (b *buffer) compare(x, y int32) int {
	if b.time != nil && b.time.Ints[x] != b.time.Ints[y] {
		return cmp.Compare(b.time.Ints[x], b.time.Ints[y])
	}
	return bytes.Compare(b.order.Bytes(x), b.order.Bytes(y))
}

// keyedBuffer is a buffer that finds each key's rows, in an order.
type keyedBuffer struct {
	*buffer
	*keyIndex
	key *rows
}

func newKeyedBuffer(at *site, name string, input int, key, extra columnar.Schema) *keyedBuffer {
	return &keyedBuffer{newBuffer(at, name, input, extra), newKeyIndex(key), newRows(key)}
}

// keyOfRows returns stored rows' key columns, which are valid until the next call.
func (b *keyedBuffer) keyOfRows(ids []int32) []*columnar.Column { return b.gather(b.key, ids).Columns }

// file indexes stored rows by key and then by time. Equal rows keep their order.
func (b *keyedBuffer) file(all []int32) { b.fileEach(all, nil) }

// fileEach also tells ahead, if it is not nil, of each row that goes before others of its key. It may drop those.
func (b *keyedBuffer) fileEach(all []int32, ahead func(id int32, later []int32)) {
	for ids := range slices.Chunk(all, batchRows) {
		for row, key := range b.intern(b.keyOfRows(ids), len(ids)) {
			at := b.place(key, ids[row], b.compare)
			b.insert(key, at, ids[row])
			if later := b.rowsOf(key)[at+1:]; ahead != nil && len(later) > 0 {
				ahead(ids[row], later)
			}
		}
	}
}

// place returns where a row belongs among its key's: after any that equal it.
func (b *keyedBuffer) place(key, id int32, compare func(x, y int32) int) int {
	list := b.rowsOf(key)
	if len(list) == 0 || compare(list[len(list)-1], id) <= 0 {
		return len(list)
	}
	return sort.Search(len(list), func(i int) bool { return compare(list[i], id) > 0 })
}

// upTo counts the rows of a list in time order that are at or before a time.
func (b *keyedBuffer) upTo(list []int32, t int64) int {
	return sort.Search(len(list), func(i int) bool { return b.time.Ints[list[i]] > t })
}

func (b *keyedBuffer) drop(id int32) {
	b.remove(id)
	b.table.Delete(id)
}

// shownKey looks up a key that is stored with its rows, which hidden columns are not.
func (e edge) shownKey(by []string, report reporter) columnar.Schema {
	return edge{columns: e.columns}.fields(by, report)
}

func bufferParts(parts map[string]string, name string, e edge) map[string]string {
	sorted := heldSchema(e.columns)
	slices.SortFunc(sorted, func(a, b columnar.Field) int { return cmp.Compare(a.Name, b.Name) })
	parts[name] = "(" + sorted.String() + ")"
	return parts
}

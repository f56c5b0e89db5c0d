// Package buffer stores whole rows, and finds them by key and time.
package buffer

import (
	"bytes"
	"cmp"
	"slices"
	"sort"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/timeheap"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Buffer stores whole rows, for the nodes that must keep them. It keeps every
// column that is not hidden, so that its state does not depend on who reads it.
type Buffer struct {
	origins *op.Origins
	Table   *keyed.Table
	// Columns are the rows' own, and Extra the caller's.
	Columns, Extra []*keyed.Cells
	Time, Order    *keyed.Cells
	input          *op.Projection
	serials        *columnar.Column
	nextSerial     int64
	ids            []int32
}

// Schema is what a buffer keeps of an edge's rows.
func Schema(e op.Edge) columnar.Schema {
	return slices.Concat(e.Columns, op.Names{op.TimeColumn: true, op.OrderColumn: true}.Of(e.Hidden))
}

// New keeps the rows of an input in a table, with extra cells for the caller.
func New(at *op.Context, name string, input int, extra columnar.Schema) *Buffer {
	from := at.In[input]
	b := NewOf(at, name, from.Carried, Schema(from.Edge), extra)
	b.Columns = b.Table.Values[:len(from.Columns)]
	return b
}

// NewOf keeps some columns of rows that have others too.
func NewOf(at *op.Context, name string, from, kept, extra columnar.Schema) *Buffer {
	b := &Buffer{origins: at.Origins, Table: at.NewTable(name, op.SerialSchema, slices.Concat(kept, extra)), input: op.NewProjection(from, kept), serials: columnar.NewColumn(op.Int64Type)}
	b.Extra = b.Table.Values[len(kept):]
	b.Time, b.Order = b.Cells(op.TimeColumn), b.Cells(op.OrderColumn)
	return b
}

// Cells returns the named column, or nil.
func (b *Buffer) Cells(name string) *keyed.Cells {
	if at := b.input.Schema.Index(name); at >= 0 {
		return b.Table.Values[at]
	}
	return nil
}

// Store returns the new rows' ids, in a slice that it reuses.
func (b *Buffer) Store(in *op.Batch) []int32 {
	b.serials.Ints, b.ids = op.Resize(b.serials.Ints, in.Rows), op.Resize(b.ids, in.Rows)
	for row := range in.Rows {
		b.serials.Ints[row] = b.nextSerial
		b.nextSerial++
	}
	b.Table.Intern([]*columnar.Column{b.serials}, b.ids)
	for i, column := range b.input.Of(in).Columns {
		b.Table.Values[i].Scatter(b.ids, column)
	}
	return b.ids
}

// InOrder sorts rows that have come from a store or from local disk as they were first stored.
func (b *Buffer) InOrder(rows func(*keyed.Table) []int32) []int32 {
	type numbered struct {
		serial int64
		id     int32
	}
	ids, serials := rows(b.Table), columnar.NewColumn(op.Int64Type)
	b.Table.GatherKeys([]*columnar.Column{serials}, ids)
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

// Enqueue fills an empty queue with the rows that are due, in order. One that is not empty has them already.
func (b *Buffer) Enqueue(queue []int32, due *timeheap.Heap, upTo int64) []int32 {
	if len(queue) == 0 {
		queue = slices.AppendSeq(queue, due.Due(upTo))
		slices.SortFunc(queue, func(x, y int32) int {
			if order := b.Compare(x, y); order != 0 {
				return order
			}
			// The heap's order among equals depends on what else was waiting.
			b.serials.Truncate(0)
			b.Table.GatherKeys([]*columnar.Column{b.serials}, []int32{x, y})
			return cmp.Compare(b.serials.Ints[0], b.serials.Ints[1])
		})
	}
	return queue
}

// DuesAfter makes each row due once the watermark is more than wait past it.
func (b *Buffer) DuesAfter(wait int64) func(int32) keyed.Dues {
	return func(id int32) keyed.Dues { return op.FiresAt(eventtime.Plus(b.Time.Ints[id], wait+1)) }
}

// Gather appends the named columns of the rows to a batch that it empties first.
func (b *Buffer) Gather(into *op.Batch, ids []int32) *op.Batch {
	into.Truncate(0)
	for i, f := range into.Schema {
		if cells := b.Cells(f.Name); cells != nil {
			cells.Gather(into.Columns[i], ids)
		}
	}
	into.Rows = len(ids)
	return into
}

// GatherPlaced is gather for rows that go on to a node, which may need to say where one came from.
func (b *Buffer) GatherPlaced(into *op.Batch, ids []int32) *op.Batch {
	into.Places = into.Places[:0]
	for _, id := range ids {
		into.Places = append(into.Places, b.PlaceOf(id))
	}
	return b.Gather(into, ids)
}

// PlaceOf returns where a stored row came from.
func (b *Buffer) PlaceOf(id int32) op.Place {
	if b.Order == nil || id == keyed.Missing {
		return op.Place{}
	}
	return b.origins.PlaceInOrder(b.Order.Bytes(id))
}

// Compare orders rows by time, and then by where they came from.
func (b *Buffer) Compare(x, y int32) int {
	if b.Time != nil && b.Time.Ints[x] != b.Time.Ints[y] {
		return cmp.Compare(b.Time.Ints[x], b.Time.Ints[y])
	}
	return bytes.Compare(b.Order.Bytes(x), b.Order.Bytes(y))
}

// Keyed is a buffer that finds each key's rows, in an order.
type Keyed struct {
	*Buffer
	*Index
	Key *op.Batch
}

// NewKeyed is New with an index by key.
func NewKeyed(at *op.Context, name string, input int, key, extra columnar.Schema) *Keyed {
	return &Keyed{New(at, name, input, extra), NewIndex(key), op.NewBatch(key)}
}

// KeyOfRows returns stored rows' key columns, which are valid until the next call.
func (b *Keyed) KeyOfRows(ids []int32) []*columnar.Column { return b.Gather(b.Key, ids).Columns }

// File indexes stored rows by key and then by time. Equal rows keep their order.
func (b *Keyed) File(all []int32) { b.FileEach(all, nil) }

// FileEach also tells ahead, if it is not nil, of each row that goes before others of its key. It may drop those.
func (b *Keyed) FileEach(all []int32, ahead func(id int32, later []int32)) {
	for ids := range slices.Chunk(all, op.BatchRows) {
		for row, key := range b.Intern(b.KeyOfRows(ids), len(ids)) {
			at := b.Place(key, ids[row], b.Compare)
			b.Insert(key, at, ids[row])
			if later := b.RowsOf(key)[at+1:]; ahead != nil && len(later) > 0 {
				ahead(ids[row], later)
			}
		}
	}
}

// Place returns where a row belongs among its key's: after any that equal it.
func (b *Keyed) Place(key, id int32, compare func(x, y int32) int) int {
	list := b.RowsOf(key)
	if len(list) == 0 || compare(list[len(list)-1], id) <= 0 {
		return len(list)
	}
	return sort.Search(len(list), func(i int) bool { return compare(list[i], id) > 0 })
}

// UpTo counts the rows of a list in time order that are at or before a time.
func (b *Keyed) UpTo(list []int32, t int64) int {
	return sort.Search(len(list), func(i int) bool { return b.Time.Ints[list[i]] > t })
}

// Drop deletes a row that is in the index.
func (b *Keyed) Drop(id int32) {
	b.Remove(id)
	b.Table.Delete(id)
}

// FlagSchema marks a row that has matched, or in a table one that is a tombstone. It is null until then.
var FlagSchema = columnar.Schema{{Name: "__flag", Type: columnar.Type{Kind: columnar.Bool}}}

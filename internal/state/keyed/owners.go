package keyed

import (
	"iter"

	"github.com/varve-stream/varve/columnar"
)

// owners chains the stored rows of a table by some of its columns, such as a key's windows.
type owners struct {
	table *Table
	keys  *Table
	// rows is scratch space with the table's columns, of which owner picks some.
	rows  *columnar.Batch
	owner []*columnar.Column
	ids   []int32
	// The links hold ids plus one, so that zero is none. first is by owner, and the rest by row.
	first, next, previous, ownerOf []int32
}

func newOwners(t *Table, names []string) *owners {
	o := &owners{table: t, rows: columnar.NewBatch(t.Schema())}
	var schema columnar.Schema
	for _, name := range names {
		at := o.rows.Schema.Index(name)
		schema, o.owner = append(schema, o.rows.Schema[at]), append(o.owner, o.rows.Columns[at])
	}
	o.keys = New("owners", schema, nil)
	return o
}

func (o *owners) link(ids []int32) {
	o.rows.Truncate(0)
	o.table.Gather(o.rows, ids)
	o.ids = extend(o.ids, len(ids))
	o.keys.Intern(o.owner, o.ids[:len(ids)])
	o.keys.Settle()
	rows := len(o.table.flags)
	o.first, o.next, o.previous, o.ownerOf = extend(o.first, len(o.keys.flags)), extend(o.next, rows), extend(o.previous, rows), extend(o.ownerOf, rows)
	for i, id := range ids {
		owner := o.ids[i]
		o.next[id], o.previous[id], o.ownerOf[id] = o.first[owner], 0, owner+1
		if o.first[owner] != 0 {
			o.previous[o.first[owner]-1] = id + 1
		}
		o.first[owner] = id + 1
	}
}

// unlink does nothing for a row that was never linked.
func (o *owners) unlink(id int32) {
	if int(id) >= len(o.ownerOf) || o.ownerOf[id] == 0 {
		return
	}
	owner, next, previous := o.ownerOf[id]-1, o.next[id], o.previous[id]
	o.ownerOf[id] = 0
	if next != 0 {
		o.previous[next-1] = previous
	}
	if previous != 0 {
		o.next[previous-1] = next
	} else if o.first[owner] = next; next == 0 {
		o.keys.Delete(owner)
	}
}

func (o *owners) rowsOf(owner []byte) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		if id := o.keys.keys.peek(owner); id != Missing {
			for at := o.first[id]; at != 0 && yield(at-1); {
				at = o.next[at-1]
			}
		}
	}
}

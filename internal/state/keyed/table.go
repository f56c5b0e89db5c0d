// Package keyed is the one table engine under every kind of state: it maps
// keys to dense row ids, holds values as pointer-free columns, tracks what
// changed, and turns that into bytes and back.
package keyed

import (
	"iter"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// Flags of a row.
const (
	live     uint8 = 1 << iota // its key resolves to it
	changed                    // it is in Table.changes
	stored                     // a snapshot holds it, so deleting it needs a tombstone
	nullKey                    // it is, or was until deleted, the row of a one-integer null key
	inFlight                   // it is in a commit that is sealed and not confirmed, and the table is shared
)

// Table holds one row per key. It belongs to one goroutine at a time.
//
// Invariant: a deleted row keeps its id and key until Settle, and a key that
// comes back gets a new id, later in changes. Replaying changes in order
// therefore gives the table.
type Table struct {
	name      string
	keySchema columnar.Schema
	keys      keys
	// Values are the value columns, in the order given to New.
	Values []*Cells

	flags   []uint8
	changes []int32
	free    []int32
	rows    int
	addRow  func() int32
	// committed is nil unless the table is shared.
	committed *Committed

	// Scratch space for snapshots.
	unsettled []int32
	staged    *columnar.Batch
}

// New returns an empty table. Its name tells it from the node's other tables.
func New(name string, key, values columnar.Schema) *Table {
	t := &Table{name: name, keySchema: key, keys: newKeys(key)}
	for _, f := range values {
		t.Values = append(t.Values, &Cells{Field: f, layout: layoutOf(f.Type)})
	}
	t.addRow = t.allocate // made once: a method value allocates
	return t
}

// Name returns the name given to New.
func (t *Table) Name() string { return t.name }

// KeyColumns returns the number of key columns.
func (t *Table) KeyColumns() int { return len(t.keySchema) }

// Len returns the number of keys.
func (t *Table) Len() int { return t.rows }

// Bytes returns about how much memory the keys and values take.
func (t *Table) Bytes() int64 {
	size := len(t.flags) + 8*len(t.keys.index.slots) + 8*len(t.keys.ints) + t.keys.encoded.bytes()
	for _, c := range t.Values {
		size += len(c.Valid) + len(c.follows) + 8*len(c.Ints) + 8*len(c.Floats) + 16*len(c.Decimals) + c.blobs.bytes()
	}
	return int64(size)
}

// Schema returns the key columns, then the value columns.
func (t *Table) Schema() columnar.Schema {
	schema := append(columnar.Schema{}, t.keySchema...)
	for _, cells := range t.Values {
		schema = append(schema, cells.Field)
	}
	return schema
}

// Intern sets ids[i] to the row of key i, and adds a row of nulls for each new
// key. A new row counts as changed.
func (t *Table) Intern(key []*columnar.Column, ids []int32) {
	t.keys.hash(key, len(ids))
	for first := 0; first < len(ids); first += step {
		t.internStep(key, first, ids[first:min(first+step, len(ids))])
	}
}

func (t *Table) internStep(key []*columnar.Column, first int, ids []int32) {
	t.growIndex(len(ids))
	missing := t.keys.find(key, first, ids)
	if missing == 0 {
		return
	}
	t.makeRoom(missing)
	t.committed.acquire()
	defer t.committed.release()
	t.keys.addMissing(key, first, ids, t.addRow)
	t.finishNewRows()
}

// finishNewRows gives the rows that were just added their cells, and marks that of the null key.
func (t *Table) finishNewRows() {
	if t.keys.nullID != Missing {
		t.flags[t.keys.nullID] |= nullKey
	}
	for _, cells := range t.Values {
		cells.grow(len(t.flags))
	}
}

// Find sets ids[i] to the row of key i, or to Missing.
func (t *Table) Find(key []*columnar.Column, ids []int32) {
	t.keys.hash(key, len(ids))
	for first := 0; first < len(ids); first += step {
		t.keys.find(key, first, ids[first:min(first+step, len(ids))])
	}
}

func (t *Table) allocate() int32 {
	id := int32(len(t.flags))
	if last := len(t.free) - 1; last >= 0 {
		id, t.free = t.free[last], t.free[:last]
	} else {
		t.flags = append(reserve(t.flags, 1), 0)
	}
	t.flags[id] = live | changed
	t.changes = append(reserve(t.changes, 1), id)
	t.rows++
	return id
}

// Touch records that rows are about to change. It must come before their cells are written.
func (t *Table) Touch(ids ...int32) {
	if len(ids) == 1 && t.IsChanged(ids[0]) {
		return
	}
	for from := 0; from < len(ids); from += step { // slices.Chunk would move a caller's one id to the heap
		some := ids[from:min(from+step, len(ids))]
		t.committed.warm(some)
		t.committed.acquire()
		t.touch(some...)
		t.committed.release()
	}
}

func (t *Table) touch(ids ...int32) {
	flags, next := t.flags, len(t.changes)
	changes := reserve(t.changes, len(ids))[:next+len(ids)]
	for _, id := range ids { // with no branch that depends on a row, so that cache misses overlap
		changes[next] = id
		next += int(^flags[id] & changed / changed)
		flags[id] |= changed
	}
	t.changes = changes[:next]
	t.committed.saveTouched()
}

// Delete removes a row. Deleting it again before Settle does nothing.
func (t *Table) Delete(id int32) {
	t.committed.acquire()
	defer t.committed.release()
	t.delete([]int32{id})
}

// delete goes a column at a time. It overwrites ids.
func (t *Table) delete(ids []int32) {
	ids = slices.DeleteFunc(ids, func(id int32) bool {
		if !t.IsLive(id) {
			return true
		}
		t.keys.unlink(id)
		t.flags[id] &^= live
		return false
	})
	t.touch(ids...)
	if t.committed != nil {
		t.committed.open.deleted = append(t.committed.open.deleted, ids...)
	}
	t.rows -= len(ids)
	for _, cells := range slices.Backward(t.Values) { // followers before their leaders
		for _, id := range ids {
			cells.SetNull(id)
		}
	}
}

// DeleteAll is Delete for many rows, whose cache misses it overlaps.
func (t *Table) DeleteAll(all []int32) {
	var scratch [step]int32
	for ids := range slices.Chunk(all, step) {
		t.keys.warmRows(ids)
		t.committed.acquire()
		t.delete(append(scratch[:0], ids...))
		t.committed.release()
	}
}

// IsLive reports whether a row has not been deleted.
func (t *Table) IsLive(id int32) bool { return t.flags[id]&live != 0 }

// IsChanged reports whether a row is among those that Changed returns.
func (t *Table) IsChanged(id int32) bool { return t.flags[id]&changed != 0 }

// Changed returns the rows added, touched or deleted since Settle.
func (t *Table) Changed() []int32 { return t.changes }

// ChangedBytes is about how much of Bytes those rows take.
func (t *Table) ChangedBytes() int64 { return int64(t.rowBytes()) * int64(len(t.changes)) }

func (t *Table) rowBytes() int { return int(max(1, t.Bytes()/int64(max(1, len(t.flags))))) }

// SortChanges puts a long list of changes in the order in which the rows lie, which is much quicker to go through.
// Deleted rows come first, so that the list still replays to the table.
func (t *Table) SortChanges() {
	const leastRows, sparsest = 1 << 14, 32
	if len(t.changes) < max(leastRows, len(t.flags)/sparsest) || slices.IsSorted(t.changes) {
		return
	}
	next := 0
	for _, id := range t.changes {
		if !t.IsLive(id) {
			t.changes[next] = id
			next++
		}
	}
	for id := 0; next < len(t.changes); id++ { // with no branch that depends on a row
		flags := t.flags[id]
		t.changes[next] = int32(id)
		next += int(flags & live & (flags / changed))
	}
}

// Replaced counts the changed rows that a snapshot already holds.
func (t *Table) Replaced() (count int) {
	for _, id := range t.changes {
		if t.flags[id]&stored != 0 {
			count++
		}
	}
	return count
}

// Settle forgets the changes, and frees the ids of deleted rows. In a shared table Confirm does the latter.
func (t *Table) Settle() {
	if t.committed != nil {
		t.committed.seal()
		return
	}
	for _, id := range t.changes {
		if t.IsLive(id) {
			t.flags[id] = t.flags[id]&^changed | stored
		} else {
			t.flags[id] = 0
			t.free = append(t.free, id)
		}
	}
	// A list that one large load left behind would cost four bytes a key for good.
	t.changes = t.changes[:0]
	if cap(t.changes) > 1<<20 {
		t.changes, t.unsettled = nil, nil
	}
}

// Reset empties a scratch table, keeping its memory. It leaves no tombstones.
func (t *Table) Reset() {
	t.keys.reset()
	for _, cells := range t.Values {
		cells.reset()
	}
	t.flags, t.changes, t.free, t.rows = t.flags[:0], t.changes[:0], t.free[:0], 0
}

// All yields the live rows, at most limit at a time, in a slice that it reuses.
func (t *Table) All(limit int) iter.Seq[[]int32] {
	return func(yield func([]int32) bool) {
		ids := make([]int32, 0, min(limit, t.rows))
		for id := range int32(len(t.flags)) {
			if !t.IsLive(id) {
				continue
			}
			if ids = append(ids, id); len(ids) == limit {
				if !yield(ids) {
					return
				}
				ids = ids[:0]
			}
		}
		if len(ids) > 0 {
			yield(ids)
		}
	}
}

// Live returns every row.
func (t *Table) Live() []int32 {
	for ids := range t.All(max(1, t.rows)) {
		return ids
	}
	return nil
}

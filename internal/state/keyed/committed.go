package keyed

import (
	"slices"
	"sync"

	"github.com/varve-stream/varve/columnar"
)

// Committed is a table as its last confirmed commit left it, for other goroutines
// to read while the table's own goes on changing it. It copies only changed rows.
//
// Invariants:
//
//  1. A row is touched before its cells are written, and touching saves them.
//     Readers take a changed row from there, so its cells need no lock.
//  2. Everything else that a reader looks at changes only under the lock.
//  3. A deleted row keeps its id and key until its commit is confirmed.
type Committed struct {
	table *Table
	lock  *sync.RWMutex
	// open has the rows of table.changes, and sealed those of the commit in flight.
	open, sealed generation
	// owners is nil when the table's key is the owner's.
	owners *owners
	// warmed keeps the compiler from dropping the reads of warm.
	warmed int
}

// generation is what some rows held before one commit changed them.
type generation struct {
	ids, deleted []int32
	// values has those of the rows that existed. Placed counts the rows, and saved those.
	values        []*columnar.Column
	placed, saved int
	// places gives, by id, where a row is in values, or Missing for a new one. It means nothing for a row that did not change.
	places []int32
}

func (g *generation) reset() {
	g.ids, g.deleted, g.placed, g.saved = g.ids[:0], g.deleted[:0], 0, 0
	for _, column := range g.values {
		column.Truncate(0)
	}
}

// Share starts keeping the committed rows, to be found by the named owner columns. Readers hold
// the lock, which several tables may share. Rows that have already changed read as absent until Confirm.
func (t *Table) Share(lock *sync.RWMutex, owner []string) *Committed {
	c := &Committed{table: t, lock: lock}
	for _, cells := range t.Values {
		c.open.values = append(c.open.values, columnar.NewColumn(cells.Field.Type))
		c.sealed.values = append(c.sealed.values, columnar.NewColumn(cells.Field.Type))
		if cells.layout >= asBytes || cells.Field.Type.Kind == columnar.Timestamp {
			cells.blobs.guard = new(sync.Mutex)
		}
		if cells.leader != nil { // a reader holds one guard, and may read either's bytes
			cells.blobs.guard = cells.leader.blobs.guard
		}
	}
	c.saveAdded()
	c.open.deleted = slices.DeleteFunc(slices.Clone(t.changes), t.IsLive)
	if !slices.Equal(owner, t.keySchema.Names()) {
		c.owners = newOwners(t, owner)
		for ids := range t.All(1 << 12) {
			c.owners.link(slices.DeleteFunc(ids, func(id int32) bool { return t.flags[id]&stored == 0 }))
		}
	}
	t.committed = c
	return c
}

// Name returns the table's.
func (c *Committed) Name() string { return c.table.name }

// acquire and release do nothing for a table that is not shared.
func (c *Committed) acquire() {
	if c != nil {
		c.lock.Lock()
	}
}

func (c *Committed) release() {
	if c != nil {
		c.saveAdded()
		c.lock.Unlock()
	}
}

// saveAdded notes that the rows which have joined the changes did not exist.
func (c *Committed) saveAdded() {
	for _, id := range c.unplaced() {
		c.open.places[id] = Missing
	}
}

// unplaced returns the rows that have joined the changes since the last call.
func (c *Committed) unplaced() (ids []int32) {
	rows := len(c.table.flags)
	c.open.places, c.sealed.places = extend(c.open.places, rows), extend(c.sealed.places, rows)
	ids, c.open.placed = c.table.changes[c.open.placed:], len(c.table.changes)
	return ids
}

// saveTouched keeps the cells of the rows that have joined the changes.
func (c *Committed) saveTouched() {
	if c == nil {
		return
	}
	ids := c.unplaced()
	for i, cells := range c.table.Values {
		cells.Gather(c.open.values[i], ids)
	}
	for _, id := range ids {
		c.open.places[id] = int32(c.open.saved)
		c.open.saved++
	}
}

// warm takes the cache misses of touching some rows before the lock is held. In a large
// table they are most of a batch's time, and a holder that loses its core stalls every reader.
func (c *Committed) warm(ids []int32) {
	const fitsCache = 1 << 16
	if c == nil || len(c.table.flags) < fitsCache {
		return
	}
	sum, places := 0, c.open.places
	for _, id := range ids {
		sum += int(c.table.flags[id])
		if int(id) < len(places) {
			sum += int(places[id])
		}
	}
	for _, cells := range c.table.Values {
		for _, id := range ids {
			if cells.layout == asInts {
				sum += int(cells.Ints[id])
			}
			if cells.Valid[id] {
				sum++
			}
		}
	}
	c.warmed = sum
}

// seal is Settle for a shared table. The commit before must have been confirmed.
func (c *Committed) seal() {
	c.lock.Lock()
	defer c.lock.Unlock()
	t := c.table
	var added []int32
	for _, id := range t.changes {
		if c.owners != nil && t.flags[id]&(live|stored) == live {
			added = append(added, id)
		}
		t.flags[id] = t.flags[id]&^changed | inFlight | stored
	}
	for ids := range slices.Chunk(added, 1<<12) {
		c.owners.link(ids)
	}
	c.open.ids, t.changes = t.changes, c.open.ids
	c.open, c.sealed = c.sealed, c.open
}

// Confirm makes the last sealed commit the one that is read. The caller holds the lock, and is the table's own goroutine.
func (c *Committed) Confirm() {
	t := c.table
	for _, id := range c.sealed.ids {
		t.flags[id] &^= inFlight
	}
	for _, id := range c.sealed.deleted {
		t.flags[id], t.free = 0, append(t.free, id)
		if c.owners != nil {
			c.owners.unlink(id)
		}
	}
	c.sealed.reset()
}

// CopyOwned adds the committed rows of some owners to a table with the same columns.
// It gives up once that table has more than most rows. The caller holds the lock.
func (c *Committed) CopyOwned(owners [][]byte, into *Table, most int) {
	r := committedReader{Committed: c, into: into}
	for _, owner := range owners {
		if c.owners == nil {
			r.copyKey(owner)
			continue
		}
		for id := range c.owners.rowsOf(owner) {
			r.copyRow(id)
			if into.Len() > most {
				return
			}
		}
	}
}

// committedReader searches the lists of deleted rows while that is quicker than indexing them.
type committedReader struct {
	*Committed
	into     *Table
	spelt    []byte
	searches int
	deleted  map[string][]int32
}

const searchesBeforeIndexing = 32

func (r *committedReader) copyKey(key []byte) {
	if id := r.table.keys.peek(key); id != Missing && r.copyRow(id) {
		return
	}
	r.searches++
	if r.searches > searchesBeforeIndexing && r.deleted == nil {
		r.deleted = map[string][]int32{}
		for _, id := range slices.Concat(r.sealed.deleted, r.open.deleted) {
			key := string(r.keyOf(id))
			r.deleted[key] = append(r.deleted[key], id)
		}
	}
	lists := [2][]int32{r.sealed.deleted, r.open.deleted}
	if r.deleted != nil {
		lists = [2][]int32{r.deleted[string(key)]}
	}
	for _, ids := range lists {
		for _, id := range ids {
			if string(r.keyOf(id)) == string(key) && r.copyRow(id) {
				return
			}
		}
	}
}

func (r *committedReader) keyOf(id int32) []byte {
	r.spelt = r.table.AppendKeyOf(r.spelt[:0], id)
	return r.spelt
}

// copyRow reports whether the row is part of the commit.
func (r *committedReader) copyRow(id int32) bool {
	t, saved, at := r.table, &r.open, -1
	if t.flags[id]&inFlight != 0 {
		saved = &r.sealed
	}
	if t.flags[id]&(inFlight|changed) != 0 {
		if at = int(saved.places[id]); at == int(Missing) {
			return false
		}
	}
	to, _ := r.into.InternOne(r.keyOf(id))
	for i, cells := range t.Values {
		if at >= 0 {
			r.into.Values[i].Set(to, saved.values[i], at)
			continue
		}
		cells.blobs.acquire()
		r.into.Values[i].Copy(to, cells, id)
		cells.blobs.release()
	}
	return true
}

// SomeOwners calls each with the owners in count places from a given one, and reports whether there are
// more places. Some may have no committed row. The caller holds the lock, and copies what it keeps.
func (c *Committed) SomeOwners(from, count int, each func(owner []byte)) (more bool) {
	t := c.table
	if c.owners != nil {
		t = c.owners.keys
	}
	var spelt []byte
	for id := from; id < min(from+count, len(t.flags)); id++ {
		if t.flags[id] != 0 {
			spelt = t.AppendKeyOf(spelt[:0], int32(id))
			each(spelt)
		}
	}
	return from+count < len(t.flags)
}

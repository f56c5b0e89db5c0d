package keyed

import "github.com/varve-stream/varve/columnar"

// Discard is DeleteAll, of live rows that are each given once, for a caller that keeps no id at all.
// If they are nearly all there are, it empties the table and puts back the rest, which then count as changed.
func (t *Table) Discard(ids []int32) {
	const goneForEachKept = 8
	if t.committed != nil || len(ids) <= goneForEachKept*(t.rows-len(ids)) {
		t.DeleteAll(ids)
		return
	}
	for _, id := range ids {
		t.flags[id] &^= live
	}
	// A row that a snapshot holds comes back to be deleted again, so that it leaves a tombstone before its key can be used.
	kinds := [...]uint8{stored, stored | live, live}
	var chosen [len(kinds)][]int32
	for id, flags := range t.flags {
		for i, kind := range kinds {
			if flags&(stored|live) == kind {
				chosen[i] = append(chosen[i], int32(id))
			}
		}
	}
	var rows [len(kinds)]*columnar.Batch
	for i, ids := range chosen {
		if len(ids) > 0 {
			rows[i] = columnar.NewBatch(t.Schema())
			t.Gather(rows[i], ids)
		}
	}
	t.Reset()
	for i, ids := range chosen {
		if len(ids) > 0 {
			t.putBack(rows[i], ids, kinds[i])
		}
	}
}

// putBack overwrites ids with the rows' new ones.
func (t *Table) putBack(rows *columnar.Batch, ids []int32, flags uint8) {
	t.Intern(rows.Columns[:len(t.keySchema)], ids)
	for i, cells := range t.Values {
		cells.Scatter(ids, rows.Columns[len(t.keySchema)+i])
	}
	for _, id := range ids {
		t.flags[id] |= flags & stored
	}
	if flags&live == 0 {
		t.DeleteAll(ids)
	}
}

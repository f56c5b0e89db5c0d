package keyed

import (
	"fmt"
	"io"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// AppendChanges appends what changed since Settle, as chunks.
func (t *Table) AppendChanges(dst []byte) ([]byte, error) {
	t.SortChanges()
	// A row that came and went between two snapshots leaves no trace.
	t.unsettled = reserve(t.unsettled[:0], len(t.changes))
	for _, id := range t.changes {
		if t.flags[id]&(live|stored) != 0 {
			t.unsettled = append(t.unsettled, id)
		}
	}
	return t.appendRows(dst, t.unsettled, 0)
}

// AppendAll appends the whole table, as chunks.
func (t *Table) AppendAll(dst []byte) (_ []byte, err error) {
	left := t.rows
	for ids := range t.All(chunkRows) {
		left -= len(ids)
		if dst, err = t.appendRows(dst, ids, left); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// WriteAll is AppendAll, a chunk at a time.
func (t *Table) WriteAll(to io.Writer) (err error) {
	var chunks []byte
	for ids := range t.All(chunkRows) {
		if chunks, err = t.appendRows(chunks[:0], ids, 0); err != nil {
			return err
		}
		if _, err := to.Write(chunks); err != nil {
			return err
		}
	}
	return nil
}

// appendRows also makes room for so many later rows.
func (t *Table) appendRows(dst []byte, ids []int32, later int) (_ []byte, err error) {
	for len(ids) > 0 {
		count, before := t.rowsInChunk(ids), len(dst)
		if dst, err = (chunk{t.name, len(t.keySchema), t.stage(ids[:count])}).append(dst); err != nil {
			return nil, fmt.Errorf("table %q: %w", t.name, err)
		}
		// The rest will be much like this chunk, unless it was cut short by huge values. To fall
		// just short of room would copy it all, so there is some to spare.
		ids = ids[count:]
		if rest := (len(dst) - before) * (len(ids) + later) / count; count >= leastChunkRows && rest > cap(dst)-len(dst) {
			dst = reserve(dst, rest+rest/4)
		}
	}
	return dst, nil
}

// stage returns rows as a chunk has them, in memory that it reuses.
func (t *Table) stage(ids []int32) *columnar.Batch {
	if t.staged == nil {
		t.staged = columnar.NewBatch(append(t.Schema(), deletedField))
	}
	t.staged.Truncate(0)
	rows := &columnar.Batch{Schema: t.staged.Schema, Columns: slices.Clone(t.staged.Columns), Rows: len(ids)}
	key, values := rows.Columns[:len(t.keySchema)], rows.Columns[len(t.keySchema):]
	t.GatherKeys(key, ids)
	for i, cells := range t.Values {
		if cells.leader != nil && cells.IsFollowing(ids) {
			values[i] = values[slices.Index(t.Values, cells.leader)]
		} else {
			cells.Gather(values[i], ids)
		}
	}
	deleted := values[len(t.Values)]
	deleted.Ints = slices.Grow(deleted.Ints, len(ids))[:len(ids)]
	for i, id := range ids {
		deleted.Ints[i] = int64(^t.flags[id] & live)
	}
	return rows
}

// rowsInChunk returns how many of the first ids fit one chunk: at least one.
func (t *Table) rowsInChunk(ids []int32) int {
	ids = ids[:min(len(ids), chunkRows, max(leastChunkRows, usualChunkBytes/t.rowBytes()))]
	most := t.keys.encoded.mostIn(len(ids))
	for _, cells := range t.Values {
		most += cells.blobs.mostIn(len(ids)) * (1 + len(cells.followers))
	}
	if most <= chunkBytes {
		return len(ids)
	}
	size := 0
	for i, id := range ids {
		if !t.keys.oneInt {
			size += len(t.keys.encoded.get(id))
		}
		for _, cells := range t.Values {
			if cells.layout >= asBytes {
				size += len(cells.Bytes(id))
			}
		}
		if size >= chunkBytes {
			return i + 1
		}
	}
	return len(ids)
}

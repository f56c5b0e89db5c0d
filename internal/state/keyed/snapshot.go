package keyed

import (
	"fmt"
	"io"
	"slices"

	"github.com/varve-stream/varve/columnar"
)

// AppendChanges appends what changed since Settle, as chunks.
func (t *Table) AppendChanges(dst []byte) ([]byte, error) {
	// A row that came and went between two snapshots leaves no trace.
	t.unsettled = reserve(t.unsettled[:0], len(t.changes))
	for _, id := range t.changes {
		if t.flags[id]&(live|stored) != 0 {
			t.unsettled = append(t.unsettled, id)
		}
	}
	return t.appendRows(dst, t.unsettled)
}

// AppendAll appends the whole table, as chunks.
func (t *Table) AppendAll(dst []byte) (_ []byte, err error) {
	// Growing chunk by chunk would copy the first ones many times.
	dst = slices.Grow(dst, t.rows*8*(len(t.keySchema)+len(t.Values)+1))
	for ids := range t.All(chunkRows) {
		if dst, err = t.appendRows(dst, ids); err != nil {
			return nil, err
		}
	}
	return dst, nil
}

// WriteAll is AppendAll, a chunk at a time.
func (t *Table) WriteAll(to io.Writer) (err error) {
	var chunks []byte
	for ids := range t.All(chunkRows) {
		if chunks, err = t.appendRows(chunks[:0], ids); err != nil {
			return err
		}
		if _, err := to.Write(chunks); err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) appendRows(dst []byte, ids []int32) (_ []byte, err error) {
	if t.staged == nil {
		t.staged = columnar.NewBatch(append(t.Schema(), deletedField))
	}
	deleted := t.staged.Columns[len(t.staged.Columns)-1]
	for len(ids) > 0 {
		count := t.rowsInChunk(ids)
		t.staged.Truncate(0)
		t.Gather(t.staged, ids[:count])
		for _, id := range ids[:count] {
			deleted.Ints = append(deleted.Ints, int64(^t.flags[id]&live))
		}
		before := len(dst)
		if dst, err = (chunk{t.name, len(t.keySchema), t.staged}).append(dst); err != nil {
			return nil, fmt.Errorf("table %q: %w", t.name, err)
		}
		// The rest will be much like this chunk, unless it was cut short by huge values. To fall
		// just short of room would copy it all, so there is some to spare.
		ids = ids[count:]
		if count == chunkRows {
			dst = reserve(dst, ((len(dst)-before)/count+1)*(len(ids)+len(ids)/16))
		}
	}
	return dst, nil
}

// rowsInChunk returns how many of the first ids fit one chunk: at least one.
func (t *Table) rowsInChunk(ids []int32) int {
	ids = ids[:min(len(ids), chunkRows)]
	held := t.keys.encoded.used
	for _, cells := range t.Values {
		held += cells.blobs.used * (1 + len(cells.followers))
	}
	if held <= chunkBytes {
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

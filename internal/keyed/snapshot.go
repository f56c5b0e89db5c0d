package keyed

import (
	"context"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/frame"
)

// AppendChanges appends what changed since Settle, as chunks.
func (t *Table) AppendChanges(dst []byte) ([]byte, error) {
	// A row that came and went between two snapshots leaves no trace.
	t.unsettled = t.unsettled[:0]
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
		if dst, err = (chunk{t.name, len(t.keySchema), t.staged}).append(dst); err != nil {
			return nil, fmt.Errorf("table %q: %w", t.name, err)
		}
		ids = ids[count:]
	}
	return dst, nil
}

// rowsInChunk returns how many of the first ids fit one chunk: at least one.
func (t *Table) rowsInChunk(ids []int32) int {
	ids = ids[:min(len(ids), chunkRows)]
	held := len(t.keys.encoded.arena)
	for _, cells := range t.Values {
		held += len(cells.blobs.arena)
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

// Load replays a node's stored bytes into its tables, matching values by name.
// A value that was not stored is null.
func Load(ctx context.Context, data []byte, tables []*Table) error {
	bodies, err := splitChunks(data)
	if err != nil {
		return err
	}
	var ids []int32
	for _, body := range bodies {
		if err := ctx.Err(); err != nil {
			return err
		}
		c, err := parseChunk(body)
		if err != nil {
			return err
		}
		at := slices.IndexFunc(tables, func(t *Table) bool { return t.name == c.table })
		if at < 0 {
			return fmt.Errorf("%w: the node has no table %q", frame.ErrCorrupt, c.table)
		}
		ids = extend(ids, c.rows.Rows)
		if err := tables[at].replay(c, ids[:c.rows.Rows]); err != nil {
			return err
		}
	}
	return nil
}

// Widens reports whether values that were stored as one type are, as they stand, values of another.
func Widens(was, is columnar.Type) bool {
	return was.Equal(is) || was.Kind == columnar.Int32 && is.Kind == columnar.Int64 ||
		was.Kind == columnar.Decimal && is.Kind == columnar.Decimal && was.Scale == is.Scale && was.Precision < is.Precision
}

func (t *Table) replay(c chunk, ids []int32) error {
	values := &columnar.Batch{Schema: c.rows.Schema[c.keyColumns:], Columns: c.rows.Columns[c.keyColumns:]}
	fits := slices.EqualFunc(c.rows.Schema[:c.keyColumns], t.keySchema, func(was, is columnar.Field) bool {
		return was.Name == is.Name && Widens(was.Type, is.Type)
	})
	for _, cells := range t.Values {
		column := values.Column(cells.Field.Name)
		fits = fits && (column == nil || Widens(column.Type, cells.Field.Type))
	}
	if !fits {
		return fmt.Errorf("%w: table %q holds (%s) and not (%s)", frame.ErrCorrupt, t.name, c.rows.Schema, t.Schema())
	}
	t.Intern(c.key(), ids)
	for _, cells := range t.Values {
		if column := values.Column(cells.Field.Name); column != nil {
			cells.Scatter(ids, column)
			continue
		}
		for _, id := range ids { // an older chunk may have had the value
			cells.SetNull(id)
		}
	}
	if deleted := c.deleted(); slices.Contains(deleted, 1) {
		// A key may be deleted and come back within a chunk: its last row decides.
		gone := map[int32]bool{}
		for row, id := range ids {
			if deleted[row] == 1 || gone[id] {
				gone[id] = deleted[row] == 1
			}
		}
		for _, id := range ids {
			if gone[id] {
				t.Delete(id)
			}
		}
	}
	t.Settle()
	return nil
}

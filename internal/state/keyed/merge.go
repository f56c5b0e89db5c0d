package keyed

import (
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/packed"
)

// Merge rewrites a node's stored bytes with only the last row of each key.
// Tombstones go too when the bytes start at a base, since nothing lies under them.
func Merge(data []byte, fromBase bool) ([]byte, error) {
	bodies, err := splitChunks(data)
	if err != nil {
		return nil, err
	}
	var (
		merged    = make([]byte, 0, len(data)) // growing would copy it many times, and spare room is never touched
		ids, kept []int32
		tables    []*merging
		reader    packed.Reader
	)
	// Going from newest to oldest needs only the keys in memory, not the values.
	for _, body := range slices.Backward(bodies) {
		c, err := parseChunk(body, &reader)
		if err != nil {
			return nil, err
		}
		at := slices.IndexFunc(tables, func(m *merging) bool { return m.out.table == c.table })
		if at < 0 {
			at, tables = len(tables), append(tables, newMerging(c))
		}
		m := tables[at]
		ids = extend(ids, c.rows.Rows)
		kept = m.unseenRows(c, ids[:c.rows.Rows], kept[:0], fromBase)
		if !m.out.rows.Schema.Equal(c.rows.Schema) || m.out.rows.Rows+len(kept) > chunkRows || m.bytes+plainBytes(body) > chunkBytes {
			if merged, err = m.flush(merged); err != nil {
				return nil, err
			}
			m.out.rows.Truncate(0)
			if !m.out.rows.Schema.Equal(c.rows.Schema) {
				m.out.rows = columnar.NewBatch(c.rows.Schema)
			}
		}
		m.out.rows.AppendRows(c.rows, kept)
		m.bytes += plainBytes(body)
	}
	for _, m := range tables {
		if merged, err = m.flush(merged); err != nil {
			return nil, err
		}
	}
	return merged, nil
}

// merging is one table partway through a merge.
type merging struct {
	keys  *Table
	seen  []bool
	out   chunk
	bytes int64 // an upper bound on the size of out
}

func newMerging(c chunk) *merging {
	return &merging{
		keys: New(c.table, c.rows.Schema[:c.keyColumns], nil),
		out:  chunk{c.table, c.keyColumns, columnar.NewBatch(c.rows.Schema)},
	}
}

func (m *merging) unseenRows(c chunk, ids, kept []int32, dropTombstones bool) []int32 {
	m.keys.Intern(c.key(), ids)
	m.keys.Settle()
	m.seen = extend(m.seen, m.keys.Len())
	deleted := c.deleted()
	for row, id := range slices.Backward(ids) {
		if !m.seen[id] && (deleted[row] == 0 || !dropTombstones) {
			kept = append(kept, int32(row))
		}
		m.seen[id] = true
	}
	return kept
}

func (m *merging) flush(dst []byte) ([]byte, error) {
	m.bytes = 0
	if m.out.rows.Rows == 0 {
		return dst, nil
	}
	return m.out.append(dst)
}

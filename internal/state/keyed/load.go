package keyed

import (
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/frame"
)

// Load replays a node's stored bytes into its tables, matching values by name.
// A value that was not stored is null.
func Load(ctx context.Context, data []byte, tables []*Table) error {
	l := Loader{Tables: tables}
	if err := l.Feed(ctx, data); err != nil {
		return err
	}
	return l.End()
}

// Loader is Load for bytes that come in pieces, and for part of the state.
type Loader struct {
	Tables []*Table
	// Owner and Keep, if set, choose the rows: those whose owner columns, as AppendKey spells
	// them, Keep accepts.
	Owner func(table string) []string
	Keep  func(owner []byte) bool

	chunks chunkStream
	ids    []int32
}

// Feed takes the next bytes, and keeps none of them.
func (l *Loader) Feed(ctx context.Context, data []byte) error {
	return l.chunks.feed(ctx, data, l.replay)
}

// End checks that the bytes ended with a chunk.
func (l *Loader) End() error { return l.chunks.end() }

// Unload empties the tables, and writes bytes that stand for all that was fed.
func (l *Loader) Unload(to io.Writer) error {
	for _, table := range l.Tables {
		if err := table.WriteAll(to); err != nil {
			return err
		}
		table.Clear()
	}
	_, err := to.Write(l.chunks.pending)
	l.chunks.pending = nil
	return err
}

func (l *Loader) replay(c chunk) (err error) {
	at := slices.IndexFunc(l.Tables, func(t *Table) bool { return t.name == c.table })
	if at < 0 {
		return fmt.Errorf("%w: the node has no table %q", frame.ErrCorrupt, c.table)
	}
	if l.Keep != nil {
		if c.rows, err = l.choose(c, l.Owner(c.table)); err != nil {
			return err
		}
	}
	l.ids = extend(l.ids, c.rows.Rows)
	return l.Tables[at].replay(c, l.ids[:c.rows.Rows])
}

func (l *Loader) choose(c chunk, owner []string) (*columnar.Batch, error) {
	columns, err := ownerColumns(c.table, c.rows, owner)
	if err != nil {
		return nil, err
	}
	inKey := !slices.ContainsFunc(owner, func(name string) bool { return c.rows.Schema.Index(name) >= c.keyColumns })
	var spelt []byte
	chosen, deleted := l.ids[:0], c.deleted()
	for row := range c.rows.Rows {
		spelt = AppendKey(spelt[:0], columns, row)
		if (inKey || deleted[row] == 0) && l.Keep(spelt) {
			chosen = append(chosen, int32(row))
		} else {
			deleted[row] = 1
		}
	}
	// Where the owner is among the values, a row that is not wanted may replace one that was.
	l.ids = chosen
	if !inKey {
		return c.rows, nil
	}
	kept := columnar.NewBatch(c.rows.Schema)
	kept.AppendRows(c.rows, chosen)
	return kept, nil
}

// Expect makes room for so many rows, which spares a load from growing the table step by step.
func (t *Table) Expect(rows int) {
	t.keys.index.reserve(rows)
	t.flags = slices.Grow(t.flags, rows)
	if t.keys.oneInt {
		t.keys.ints = slices.Grow(t.keys.ints, rows)
	}
	for _, cells := range t.Values {
		cells.grow(rows)
		cells.reset()
	}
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
		for i := 0; cells.leader != nil && i < len(ids); i++ {
			cells.SetNull(ids[i]) // or it would get a copy of what its leader is about to lose
		}
	}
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

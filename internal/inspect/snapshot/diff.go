package snapshot

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Change takes one row as it was and as it is. Either is nil where there is none.
type Change func(before, after *columnar.Batch) error

// Diff calls each for every row of a node that was added, changed or removed between two snapshots.
func Diff(ctx context.Context, c *catalog.Catalog, from, to *Snapshot, each Change) error {
	for name, was := range from.Topics {
		if now, isRead := to.Topics[name]; isRead && was.Partitions != now.Partitions && (name == c.Topic || c.Hashed && slices.Contains(from.Plan.Repartitions, name)) {
			return fmt.Errorf("topic %q went from %d partitions to %d in between, so keys have moved, and a diff goes by partition: compare the two epochs with `runner sql`", name, was.Partitions, now.Partitions)
		}
	}
	for partition := range max(from.Partitions(), to.Partitions()) {
		var sources [2]*backend.Stored
		for i, s := range []*Snapshot{from, to} {
			var err error
			sources[i] = &backend.Stored{}
			if partition < s.Partitions() {
				sources[i], err = s.Source(ctx, partition)
			}
			if err != nil {
				return err
			}
		}
		count := slicesOf(sources[:]...)
		for slice := range count {
			before, err := from.slice(ctx, c, sources[0], slice, count)
			if err != nil {
				return fmt.Errorf("the earlier state: %w", err)
			}
			after, err := to.slice(ctx, c, sources[1], slice, count)
			if err == nil {
				err = compare(c, before, after, each)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// earlier is one table's rows in the earlier state. Those that the later has too are struck from places.
type earlier struct {
	rows   *columnar.Batch
	places map[string]int32
}

func compare(c *catalog.Catalog, before, after *catalog.Excerpt, each Change) error {
	tables := map[string]*earlier{}
	for _, info := range c.Shown {
		tables[info.Name] = &earlier{columnar.NewBatch(info.Columns), map[string]int32{}}
	}
	err := before.ShowWithKeys(identified(c, func(table string, rows *columnar.Batch, row int32, identity []byte) error {
		old := tables[table]
		old.places[string(identity)] = int32(old.rows.Rows)
		old.rows.AppendRows(rows, []int32{row})
		return nil
	}))
	if err != nil {
		return err
	}
	err = after.ShowWithKeys(identified(c, func(table string, rows *columnar.Batch, row int32, identity []byte) error {
		old := tables[table]
		place, existed := old.places[string(identity)]
		switch delete(old.places, string(identity)); {
		case !existed:
			return each(nil, oneRow(c, table, rows, row))
		case keyed.SameRow(old.rows.Columns, int(place), rows.Columns, int(row)):
			return nil
		}
		return each(oneRow(c, table, old.rows, place), oneRow(c, table, rows, row))
	}))
	for _, info := range c.Shown {
		old := tables[info.Name]
		for _, place := range slices.Sorted(maps.Values(old.places)) {
			if err == nil {
				err = each(oneRow(c, info.Name, old.rows, place), nil)
			}
		}
	}
	return err
}

func identified(c *catalog.Catalog, each func(table string, rows *columnar.Batch, row int32, identity []byte) error) catalog.Visit {
	return func(table string, rows *columnar.Batch) error {
		info, err := c.Table(table)
		columns, visible := op.Pick(rows, info.Identity), c.Visible(rows)
		var identity []byte
		for row := 0; row < rows.Rows && err == nil; row++ {
			identity = keyed.AppendKey(identity[:0], columns, row)
			err = each(table, visible, int32(row), identity)
		}
		return err
	}
}

func oneRow(c *catalog.Catalog, table string, from *columnar.Batch, row int32) *columnar.Batch {
	one := columnar.NewBatch(from.Schema)
	one.AppendRows(from, []int32{row})
	return c.Label(table, one)
}

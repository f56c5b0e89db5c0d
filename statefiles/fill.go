package statefiles

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/encoding/jsoncodec"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/internal/protocol/backend"
	"github.com/varve-stream/varve/internal/protocol/commit"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// fill turns the files into stored bytes. They keep the exported layout, so
// that a job whose topology has changed takes them over as it does at a deploy.
func (in *importer) fill(ctx context.Context, job *commit.Job, state []backend.Stored) (read []Table, err error) {
	byNode := map[string]*homes{}
	for _, listed := range in.manifest.Tables {
		owner := in.claims[listed.Node]
		if listed.Holds == "" || owner == "" {
			continue
		}
		if byNode[owner] == nil {
			byNode[owner] = in.newHomes()
		}
		f := filling{listedTable: listed, homes: byNode[owner]}
		if f.catalog, err = in.plan.Catalog(owner); err != nil {
			return nil, err
		}
		if err := f.read(ctx, filepath.Join(in.dir, listed.File), job.Topics[f.catalog.Topic].Partitions, len(state)); err != nil {
			return nil, err
		}
		for partition, table := range f.tables {
			if state[partition].State[listed.Node], err = table.AppendAll(state[partition].State[listed.Node]); err != nil {
				return nil, err
			}
		}
		read = append(read, f.described())
	}
	return read, nil
}

// filling is one file on its way into a table for each partition.
type filling struct {
	listedTable
	catalog *catalog.Catalog
	tables  []*keyed.Table
	// keyed says that its rows have the node's key, which has one home among count partitions.
	keyed bool
	count int32
	*homes
}

func (f *filling) read(ctx context.Context, path string, count int32, partitions int) error {
	schema, err := f.schema()
	if err != nil {
		return err
	}
	for range partitions {
		f.tables = append(f.tables, keyed.New(f.Holds, schema[:f.KeyColumns:f.KeyColumns], schema[f.KeyColumns:]))
	}
	f.Rows, f.count = 0, count
	f.keyed = (len(f.catalog.By) > 0 || f.catalog.Hashed) && !slices.ContainsFunc(f.catalog.Key, func(key columnar.Field) bool { return schema.Index(key.Name) < 0 }) &&
		!slices.ContainsFunc(f.catalog.Stored, func(t catalog.TableInfo) bool { return t.Name == f.Holds && t.Unkeyed })
	if !f.keyed {
		f.count = int32(partitions)
	}
	return tablefile.Read(ctx, path, append(slices.Clip(schema), partitionField), []string{partitionField.Name}, f.add)
}

func (f *filling) add(rows *columnar.Batch) error {
	chosen, key := make([][]int32, len(f.tables)), op.Pick(rows, f.catalog.Key.Names())
	for row := range rows.Rows {
		// Spreadsheets leave rows of empty cells.
		if !slices.ContainsFunc(rows.Columns, func(c *columnar.Column) bool { return !c.IsNull(row) }) {
			continue
		}
		partition, err := f.place(rows, key, row)
		if err != nil {
			return f.refuse(rows, row, err)
		}
		chosen[partition] = append(chosen[partition], int32(row))
		f.Rows++
	}
	part := columnar.NewBatch(rows.Schema)
	for partition, table := range f.tables {
		part.Truncate(0)
		part.AppendRows(rows, chosen[partition])
		ids, next := make([]int32, part.Rows), int32(table.Len())
		table.Intern(part.Columns[:f.KeyColumns], ids)
		for row, id := range ids { // nothing is deleted here, so new keys are numbered in order
			if id != next+int32(row) {
				return f.refuse(part, row, fmt.Errorf("an earlier row has the same %q: keep one", rows.Schema[:f.KeyColumns].Names()))
			}
		}
		for i, cells := range table.Values {
			cells.Scatter(ids, part.Columns[f.KeyColumns+i])
		}
		table.Settle()
	}
	return nil
}

func (f *filling) refuse(rows *columnar.Batch, row int, cause error) error {
	return fmt.Errorf("%s has the row %.300s: %w", f.File, jsoncodec.NewEncoder(rows.Schema).AppendRow(nil, rows.Columns, row), cause)
}

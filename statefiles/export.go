package statefiles

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/files/tablefile"
	"github.com/varve-stream/varve/internal/inspect/snapshot"
	"github.com/varve-stream/varve/internal/protocol"
	"github.com/varve-stream/varve/runner"
)

// Export writes all of a snapshot into a folder that is new or empty. The format is parquet,
// arrow, csv or jsonl. Every table ends with the column __partition. An epoch is streamed, in bounded memory.
func Export(ctx context.Context, from *runner.Snapshot, dir, format string) (tables []Table, err error) {
	if from == nil {
		return nil, errors.New("an export needs a snapshot: open one with GroupRunner.Snapshot")
	}
	if !slices.Contains(tablefile.Formats, format) {
		return nil, fmt.Errorf("the format is one of %s, not %q", strings.Join(tablefile.Formats, ", "), format)
	}
	e := export{Snapshot: snapshot.Of(from), dir: dir}
	if err := e.claimFolder(); err != nil {
		return nil, err
	}
	err = e.write(ctx, format)
	for _, writer := range e.writers {
		err = errors.Join(err, writer.Close())
	}
	if err == nil {
		err = e.finish()
	}
	if err != nil {
		e.undo()
		return nil, fmt.Errorf("exporting to %s: %w", dir, err)
	}
	for _, table := range e.manifest.Tables {
		tables = append(tables, table.described())
	}
	return tables, nil
}

type export struct {
	*snapshot.Snapshot
	dir      string
	manifest manifest
	// writers are in the order of the manifest's tables.
	writers []*tablefile.Writer
}

func (e *export) path(file string) string { return filepath.Join(e.dir, file) }

func (e *export) claimFolder() error {
	if entries, _ := os.ReadDir(e.dir); len(entries) > 0 { // any other fault comes again below
		return fmt.Errorf("%s is not empty: export to a new folder", e.dir)
	}
	if err := os.MkdirAll(e.dir, 0o750); err != nil {
		return err
	}
	marker, err := os.OpenFile(e.path(unfinishedName), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err != nil {
		return err
	}
	return marker.Close()
}

func (e *export) undo() {
	for _, table := range e.manifest.Tables {
		_ = os.Remove(e.path(table.File))
	}
	for _, name := range []string{"stored", manifestName, unfinishedName} {
		_ = os.Remove(e.path(name))
	}
}

func (e *export) write(ctx context.Context, format string) error {
	catalogs, err := e.Plan.Catalogs()
	if err != nil {
		return err
	}
	e.manifest = manifest{
		Version: manifestVersion, Job: e.Plan.Name, Epoch: e.Epoch, InFlight: e.Epoch < 0 && len(e.Plan.Repartitions) > 0,
		Topics: e.Topics, Nodes: map[string]exportedNode{},
	}
	for _, c := range catalogs {
		e.manifest.Nodes[c.Node] = exportedNode{e.Plan.Shapes()[c.Node], e.Topics[c.Topic].Partitions}
		if err := e.create(tablesOf(c, format)); err != nil {
			return err
		}
	}
	for partition := range e.Partitions() {
		if err := e.writePartition(ctx, catalogs, partition); err != nil {
			return fmt.Errorf("partition %d: %w", partition, err)
		}
	}
	return nil
}

func (e *export) create(tables []listedTable) error {
	for _, table := range tables {
		schema, err := table.schema()
		if err == nil {
			err = os.MkdirAll(filepath.Dir(e.path(table.File)), 0o750)
		}
		if err != nil {
			return err
		}
		writer, err := tablefile.Create(e.path(table.File), append(schema, partitionField))
		if err != nil {
			return err
		}
		e.manifest.Tables, e.writers = append(e.manifest.Tables, table), append(e.writers, writer)
	}
	return nil
}

func (e *export) writePartition(ctx context.Context, catalogs []*catalog.Catalog, partition int32) error {
	source, err := e.Source(ctx, partition)
	if err != nil {
		return err
	}
	claims, err := e.Plan.Claims(source.Header.Nodes) // state that this topology cannot read must not go missing unseen
	if err != nil {
		return err
	}
	if err := e.Plan.CheckLineage(source.Header.Lineage, source.Header.Nodes); err != nil {
		return err
	}
	if err := e.checkEarlierInput(source.Header); err != nil {
		return err
	}
	clock := source.Header.Clock
	// The manifest has this version's shapes, which would hide that a refill is due.
	refill := e.Plan.RefillAfter(source.Header.Nodes, clock)
	clock.Refills, clock.Takeovers = refill.Mirrors, refill.Takeovers
	clock.Fired = map[string]int64{}
	for stored, owner := range claims {
		if fired, ok := source.Header.Clock.Fired[stored]; ok {
			clock.Fired[owner] = fired
		}
	}
	e.manifest.Partitions = append(e.manifest.Partitions, exportedPartition{source.Header.Position().Offsets, source.Header.Dormant, clock})
	for _, c := range catalogs {
		err := e.Each(ctx, cmp.Or(c.Result, c), source, func(excerpt *catalog.Excerpt) error {
			if err := excerpt.Show(e.visitor(c.Node, true, partition)); err != nil {
				return err
			}
			if !slices.ContainsFunc(e.manifest.Tables, func(t listedTable) bool { return t.Node == c.Node && !t.shows }) {
				return nil
			}
			return excerpt.ShowStored(e.visitor(c.Node, false, partition))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// checkEarlierInput also refuses a node that has yet to read a topic again, since the manifest would hide that it is new.
func (e *export) checkEarlierInput(h protocol.Header) error {
	read := h.EverRead()
	for _, n := range e.Plan.Graph {
		if err := h.CheckEarlierInput(e.Plan, n, read); err != nil {
			return err
		}
	}
	for _, topic := range e.Plan.Rereads(h.Nodes, h.Clock) {
		if read[topic] > 0 {
			return fmt.Errorf("this version has a new node that has yet to read topic %q: export with the version that wrote the state", topic)
		}
	}
	return nil
}

func (e *export) visitor(node string, shows bool, partition int32) catalog.Visit {
	column := columnar.NewColumn(partitionField.Type)
	return func(name string, rows *columnar.Batch) error {
		at := slices.IndexFunc(e.manifest.Tables, func(t listedTable) bool { return t.Node == node && t.shows == shows && t.name == name })
		if at < 0 {
			return nil
		}
		column.Ints = slices.Repeat([]int64{int64(partition)}, rows.Rows)
		e.manifest.Tables[at].Rows += int64(rows.Rows)
		return e.writers[at].Write(&columnar.Batch{
			Schema: append(slices.Clip(rows.Schema), partitionField), Columns: append(slices.Clip(rows.Columns), column), Rows: rows.Rows,
		})
	}
}

func (e *export) finish() (err error) {
	for i, table := range e.manifest.Tables {
		isTied := e.Plan.FollowsTable(table.Node) || e.Plan.FeedsMirror(table.Node)
		if (table.Holds == "" || isTied) && err == nil {
			e.manifest.Tables[i].SHA256, err = digestOf(e.path(table.File))
		}
	}
	if err != nil {
		return err
	}
	data, err := json.MarshalIndent(e.manifest, "", "  ")
	if err == nil {
		err = os.WriteFile(e.path(manifestName), append(data, '\n'), 0o666)
	}
	if err != nil {
		return err
	}
	return os.Remove(e.path(unfinishedName))
}

package catalog

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Excerpt is all the state of some of a node's keys, apart from any running partition.
type Excerpt struct {
	op.Held
	catalog *Catalog
	// fired is the time that the node had reached.
	fired int64
	// passage is nil but for a Result.
	passage *passage
}

// detached is the context of an excerpt's operator, which calls no other methods.
type detached struct {
	op.Host
	op.Time
	of *Excerpt
}

func (d detached) NewTable(name string, key, values columnar.Schema) *keyed.Table {
	return d.of.NewTable(name, key, values)
}
func (detached) Now() int64           { return time.Now().UnixNano() }
func (detached) Ctx() context.Context { return context.Background() }
func (d detached) Fired() int64       { return d.of.fired }

// NewExcerpt returns one with no rows.
func (c *Catalog) NewExcerpt() (_ *Excerpt, err error) {
	defer fatal.Recover(&err)
	e := &Excerpt{catalog: c, fired: eventtime.Never}
	host := detached{of: e}
	e.Operator, err = c.of.Step.Open(&op.Context{Layout: c.of.Layout, Origins: c.of.Origins, Host: host, Time: host, Detached: true})
	if err == nil && c.stages != nil {
		e.passage, err = openPassage(c.stages)
	}
	return e, err
}

// Load reads the keys that keep accepts, or all if it is nil, from the bytes of a node that had reached a time.
func (c *Catalog) Load(ctx context.Context, fired int64, stream func(each func([]byte) error) error, keep func(spelt []byte) bool) (_ *Excerpt, err error) {
	defer fatal.Recover(&err)
	e, err := c.NewExcerpt()
	if err != nil {
		return nil, err
	}
	e.fired = fired
	loader := keyed.Loader{Tables: e.StoredTables(), Keep: keep, Owner: c.of.State.OwnerIn}
	if err := stream(func(data []byte) error { return loader.Feed(ctx, data) }); err != nil {
		return nil, err
	}
	if err = loader.End(); err == nil {
		err = e.FinishLoad()
	}
	if err != nil {
		return nil, fmt.Errorf("loading node %q: %w", c.Node, err)
	}
	return e, nil
}

// Dump shows a node's rows in one stream.
func (c *Catalog) Dump(node op.Held, each func(*columnar.Batch) error) error {
	e, err := c.NewExcerpt()
	if err != nil {
		return err
	}
	e.Held = node
	return e.Show(func(table string, rows *columnar.Batch) error { return each(c.Label(table, rows)) })
}

// Visit takes rows of the named table, which are valid during the call.
type Visit func(table string, rows *columnar.Batch) error

// Show visits the rows as people see them.
func (e *Excerpt) Show(visit Visit) error {
	return e.ShowWithKeys(func(table string, rows *columnar.Batch) error { return visit(table, e.catalog.Visible(rows)) })
}

// Visible leaves out the hidden key columns that ShowWithKeys adds.
func (c *Catalog) Visible(rows *columnar.Batch) *columnar.Batch {
	if c.Labelled || len(rows.Schema) <= len(c.Shown[0].Columns) {
		return rows
	}
	count := len(c.Shown[0].Columns)
	return &columnar.Batch{Schema: rows.Schema[:count:count], Columns: rows.Columns[:count:count], Rows: rows.Rows}
}

// ShowWithKeys is Show with any hidden columns that tell a table's rows apart, after the others.
func (e *Excerpt) ShowWithKeys(visit Visit) (err error) {
	defer fatal.Recover(&err)
	if e.passage != nil {
		visit = e.passage.to(visit)
	}
	if e.catalog.of.State.Identity != nil {
		return e.Operator.(op.Shower).Show(func(rows *columnar.Batch) error { return visit("", rows) })
	}
	return e.ShowStored(visit)
}

// ShowStored visits the rows as the store holds them.
func (e *Excerpt) ShowStored(visit Visit) error {
	for _, table := range e.Tables {
		if !slices.ContainsFunc(e.catalog.Stored, func(info TableInfo) bool { return info.Name == table.Name() }) || table.Len() == 0 {
			continue
		}
		rows := columnar.NewBatch(table.Schema())
		for ids := range table.All(op.BatchRows) {
			rows.Truncate(0)
			table.Gather(rows, ids)
			if err := visit(table.Name(), rows); err != nil {
				return err
			}
		}
	}
	return nil
}

// Label puts StateColumn before some rows, if the node needs it.
func (c *Catalog) Label(table string, rows *columnar.Batch) *columnar.Batch {
	if !c.Labelled {
		return rows
	}
	label := columnar.NewColumn(op.StringType)
	for range rows.Rows {
		label.AppendBytes([]byte(table))
	}
	return &columnar.Batch{
		Schema: append(columnar.Schema{{Name: StateColumn, Type: op.StringType}}, rows.Schema...), Columns: append([]*columnar.Column{label}, rows.Columns...), Rows: rows.Rows,
	}
}

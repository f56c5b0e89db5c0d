package dataflow

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/scope"
	"github.com/varve-stream/varve/internal/state/keyed"
)

// Excerpt is all the state of some of a node's keys, apart from any running partition.
type Excerpt struct {
	catalog *Catalog
	site    *site
}

// Visit takes rows of the named table, which are valid during the call.
type Visit func(table string, rows *columnar.Batch) error

// Stored is one partition's state as a commit or an epoch holds it.
type Stored struct {
	Shapes map[string]Shape
	Clock  Clock
	// Stream gives a node's bytes in pieces, as often as it is called.
	Stream func(ctx context.Context, node string, each func([]byte) error) error
}

// ReadStored loads the state of the keys that keep accepts. Unkeyed rows have the empty key.
func (p *Plan) ReadStored(ctx context.Context, c *Catalog, from Stored, keep func(spelt []byte) bool) (_ *Excerpt, err error) {
	defer recoverInto(&err)
	s, err := p.scratchSite(c.node)
	if err != nil {
		return nil, err
	}
	// Other nodes may have changed in any way since the epoch.
	shapes := map[string]Shape{}
	for name, shape := range from.Shapes {
		if name == c.Node || name == c.node.RenamedFrom {
			shapes[name] = shape
		}
	}
	claims, err := p.Claims(shapes)
	if err != nil {
		return nil, err
	}
	loader := keyed.Loader{Tables: s.storedTables(), Keep: keep, Owner: c.ownerIn}
	for name := range claims {
		if fired, ok := from.Clock.Fired[name]; ok {
			s.fired = fired
		}
		if err := from.Stream(ctx, name, func(data []byte) error { return loader.Feed(ctx, data) }); err != nil {
			return nil, err
		}
	}
	if err = loader.End(); err == nil {
		err = s.finishLoad()
	}
	if err != nil {
		return nil, fmt.Errorf("loading node %q: %w", c.Node, err)
	}
	return &Excerpt{c, s}, nil
}

// Show visits the rows as people see them.
func (e *Excerpt) Show(visit Visit) (err error) {
	defer recoverInto(&err)
	if d, ok := e.site.operator.(dumper); ok {
		return d.dump(func(rows *columnar.Batch) error { return visit("", rows) })
	}
	return e.ShowStored(visit)
}

// ShowStored visits the rows as the store holds them.
func (e *Excerpt) ShowStored(visit Visit) error {
	for _, table := range e.site.tables {
		if !slices.ContainsFunc(e.catalog.Stored, func(info TableInfo) bool { return info.Name == table.Name() }) || table.Len() == 0 {
			continue
		}
		rows := columnar.NewBatch(table.Schema())
		for ids := range table.All(batchRows) {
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
	label := columnar.NewColumn(stringType)
	for range rows.Rows {
		label.AppendBytes([]byte(table))
	}
	return &columnar.Batch{
		Schema: append(columnar.Schema{{Name: StateColumn, Type: stringType}}, rows.Schema...), Columns: append([]*columnar.Column{label}, rows.Columns...), Rows: rows.Rows,
	}
}

// Pick returns the named columns.
func Pick(rows *columnar.Batch, names []string) []*columnar.Column {
	columns := make([]*columnar.Column, len(names))
	for i, name := range names {
		columns[i] = rows.Column(name)
	}
	return columns
}

// Dump shows all of a node's state in a partition that nothing is feeding.
func (p *Partition) Dump(node string, each func(*columnar.Batch) error) error {
	c, err := p.plan.Catalog(node)
	if err != nil {
		return err
	}
	if err := p.site(node).pager.FetchAll(); err != nil {
		return err
	}
	return (&Excerpt{c, p.site(node)}).Show(func(table string, rows *columnar.Batch) error { return each(c.Label(table, rows)) })
}

// WallClockReason says why the same input may not give the same state again, or returns nil.
func (p *Plan) WallClockReason() error {
	for _, n := range p.nodes {
		var why string
		switch step := n.Step.(type) {
		case *Source:
			if step.EventTime.runsOn() && n.feedsTime {
				why = "has idle_after"
			}
		case *Aggregate:
			if step.TTL > 0 {
				why = "has a ttl"
			}
		case *Function:
			if step.usesWallClock() {
				why = "has a wall-clock timer or TTL"
			}
		}
		if n.byWallClock {
			why = "has windows in processing time"
		}
		if why != "" {
			return fmt.Errorf("node %q %s, so its state depends on the wall clock", n.Name, why)
		}
	}
	var reasons []error
	p.eachExternal(func(n *node, _ *Function, d *scope.Declaration) {
		reasons = append(reasons, fmt.Errorf("node %q reads table %q, which has changed since", n.Name, d.Name))
	})
	return errors.Join(reasons...)
}

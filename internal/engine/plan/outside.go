package plan

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/fatal"
	"github.com/varve-stream/varve/internal/encoding/codec"
	"github.com/varve-stream/varve/internal/engine/op"
)

// FormatsOf returns the formats of the first source or sink that has a topic.
func (p *Plan) FormatsOf(topic string) op.Formats {
	for _, n := range p.Nodes() {
		if slices.Contains(n.Topics, topic) {
			return n.Formats
		}
	}
	return op.Formats{}
}

// CheckFormats finds out at the start what the first record would: that a registry
// is missing, or refuses a sink's schema. An outage is left for that record to wait out.
func (p *Plan) CheckFormats(ctx context.Context) error {
	for _, n := range p.Nodes() {
		for _, format := range []*codec.Format{n.Formats.Value, n.Formats.Key} {
			if err := checkFormat(ctx, format); err != nil && !codec.IsUnavailable(err) {
				return fmt.Errorf("node %q: %w", n.Name, err)
			}
		}
	}
	return nil
}

func checkFormat(ctx context.Context, format *codec.Format) error {
	if format == nil {
		return nil
	}
	if !format.Written {
		return format.Check()
	}
	writer, err := format.NewWriter()
	if err != nil {
		return err
	}
	return writer.Prepare(ctx)
}

// WrittenTables names the external tables that the job writes.
func (p *Plan) WrittenTables() []string { return slices.Sorted(maps.Keys(p.TableWriters())) }

// TableWriter is the node that writes an external table, and the columns that it writes.
type TableWriter struct {
	Node    string `json:"node"`
	Columns string `json:"columns"`
}

// TableWriters returns the writer of each table.
func (p *Plan) TableWriters() map[string]TableWriter {
	writers := map[string]TableWriter{}
	for _, n := range p.Graph {
		for _, table := range n.External {
			if _, taken := writers[table.Name]; !taken && !table.ReadOnly {
				writers[table.Name] = TableWriter{n.Name, op.HeldSchema(table.Columns).String()}
			}
		}
	}
	return writers
}

// CheckTables makes sure that the job's external tables can be used.
func (p *Plan) CheckTables(ctx context.Context) (err error) {
	defer fatal.Recover(&err)
	for _, n := range p.Graph {
		for _, table := range n.External {
			if err := table.Check(ctx); err != nil {
				return fmt.Errorf("node %q cannot use table %q: %w", n.Name, table.Name, err)
			}
		}
	}
	return nil
}

// checkTableWriters refuses a table with two writers, since each would miss the other's rows in flight.
func (c *compiler) checkTableWriters(plan *Plan) {
	writers := plan.TableWriters()
	for _, n := range plan.Graph {
		for _, table := range n.External {
			if first := writers[table.Name].Node; !table.ReadOnly && first != n.Name {
				c.report(n.Name).Errorf("node %q writes table %q too: let one write it, and give the other a view", first, table.Name)
			}
		}
	}
}

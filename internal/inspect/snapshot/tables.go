package snapshot

import (
	"context"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/plan"
)

// Table is one that a node shows.
type Table struct {
	catalog *catalog.Catalog
	catalog.TableInfo
}

// Tables returns those of a job that are not private. One has its node's name, or NODE.STATE if it is a named state, or both if that is the only one.
func Tables(p *plan.Plan) (map[string]Table, error) {
	if _, err := p.Catalogs(); err != nil {
		return nil, err
	}
	tables := map[string]Table{}
	for _, node := range p.Nodes() {
		c, err := p.Catalog(node.Name)
		if err != nil {
			continue // it has nothing to show
		}
		var own []Table
		for _, info := range c.Shown {
			if _, isTaken := tables[node.Name+"."+info.Name]; info.Queryable && c.Labelled && !isTaken {
				tables[node.Name+"."+info.Name] = Table{c, info}
			}
			if info.Queryable && !info.Internal {
				own = append(own, Table{c, info})
			}
		}
		if len(own) == 1 {
			tables[node.Name] = own[0]
		}
	}
	return tables, nil
}

// Scan calls each with all the rows of some tables. Those in one partition are all from the same commit.
func (s *Snapshot) Scan(ctx context.Context, tables map[string]Table, each func(name string, rows *columnar.Batch) error) error {
	for partition := range s.Partitions() {
		source, err := s.Source(ctx, partition)
		if err != nil {
			return err
		}
		for name, table := range tables {
			if table.Broadcast && partition > 0 {
				continue
			}
			visit := func(shown string, rows *columnar.Batch) error {
				if shown != table.Name {
					return nil
				}
				return each(name, rows)
			}
			if err := s.Each(ctx, table.catalog, source, func(e *catalog.Excerpt) error { return e.Show(visit) }); err != nil {
				return err
			}
		}
	}
	return nil
}

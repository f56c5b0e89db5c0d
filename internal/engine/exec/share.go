package exec

import (
	"cmp"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/engine/catalog"
)

// Share returns the view of a partition that has just been opened or loaded. From then on, Confirm must follow each Seal.
func (p *Partition) Share(at catalog.Position) (*catalog.View, error) {
	catalogs, err := p.plan.Catalogs()
	v := catalog.NewView(at, p.Clock().Fired, !p.changedByLoad)
	for _, c := range catalogs {
		v.Add(cmp.Or(c.Result, c), p.named(c.Node).Tables, p.named(c.Node).pager)
	}
	return v, err
}

// Dump shows all of a node's state in a partition that nothing is feeding.
func (p *Partition) Dump(node string, each func(*columnar.Batch) error) error {
	c, err := p.plan.Catalog(node)
	if err != nil {
		return err
	}
	if err := p.named(c.Node).FetchAll(); err != nil {
		return err
	}
	return c.Dump(p.named(c.Node).Held, each)
}

package plan

import (
	"context"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// Stored is one partition's state as a commit or an epoch holds it.
type Stored struct {
	Shapes map[string]Shape
	Clock  progress.Clock
	// Stream gives a node's bytes in pieces, as often as it is called.
	Stream func(ctx context.Context, node string, each func([]byte) error) error
}

// Catalog describes the state of a node or, if it has none of its own, of its last inner node. The caller must not change it.
func (p *Plan) Catalog(name string) (*catalog.Catalog, error) {
	catalogs, err := p.Catalogs()
	if at := slices.IndexFunc(catalogs, func(c *catalog.Catalog) bool { return c.Node == name }); at >= 0 {
		return catalogs[at], nil
	}
	for _, c := range slices.Backward(catalogs) {
		if OwnerOf(c.Node) == name {
			return c, nil
		}
	}
	if err == nil {
		_, err = p.StatefulNode(name)
	}
	return nil, err
}

// Catalogs describes every node that has state.
func (p *Plan) Catalogs() ([]*catalog.Catalog, error) {
	p.describing.Do(func() { p.catalogs, p.catalogErr = p.describeState() })
	return p.catalogs, p.catalogErr
}

func (p *Plan) describeState() (all []*catalog.Catalog, err error) {
	origins := op.NewOrigins(p.Inputs, 0)
	for _, n := range p.Graph {
		if n.State == nil {
			continue
		}
		// An inner node may have copies of a private one's rows.
		isPrivate := n.Private || n.IsInner()
		c, err := catalog.Describe(catalog.Subject{Step: n.Step, Layout: n.Layout, State: n.State, Origins: origins, Private: isPrivate}, p.placementOf(n))
		if err != nil {
			return nil, err
		}
		all = append(all, c)
	}
	return all, nil
}

func (p *Plan) placementOf(n *Node) (placement catalog.Placement) {
	in, key := n.Inputs[0], n.State.Key
	if len(n.Out.Topics) > 0 {
		placement.Topic = n.Out.Topics[0]
	}
	if !in.Out.Keeps(key.Names()) {
		return placement
	}
	// An operator's promise says that keys have a home, and not which.
	by, hashed := in.HashedBy()
	if !hashed {
		by = in.Out.PlacedBy
	}
	placement.Hashed = hashed
	for _, name := range by {
		placement.By = append(placement.By, key.Index(name))
	}
	if placement.Topic == op.Repartitioned {
		placement.Topic = p.Repartitions[0]
	}
	return placement
}

// ReadStored loads the state of the keys that keep accepts. Unkeyed rows have the empty key.
func (p *Plan) ReadStored(ctx context.Context, c *catalog.Catalog, from Stored, keep func(spelt []byte) bool) (*catalog.Excerpt, error) {
	// Other nodes may have changed in any way since the epoch.
	shapes := maps.Clone(from.Shapes)
	maps.DeleteFunc(shapes, func(name string, _ Shape) bool { return name != c.Node && name != p.Named(c.Node).RenamedFrom })
	for name, shape := range shapes {
		shape.Definition = ""
		shapes[name] = shape
	}
	claims, err := p.Claims(shapes)
	if err != nil {
		return nil, err
	}
	for name := range claims { // one at most
		return c.Load(ctx, from.Clock.TimeOf(name), func(each func([]byte) error) error { return from.Stream(ctx, name, each) }, keep)
	}
	return c.NewExcerpt()
}

package plan

import (
	"context"
	"fmt"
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

// Catalog describes the state of a node or, if it has none of its own, a Composer's result or any other's last inner node. The caller must not change it.
func (p *Plan) Catalog(name string) (*catalog.Catalog, error) {
	catalogs, err := p.Catalogs()
	if err != nil {
		return nil, err
	}
	for _, c := range slices.Backward(catalogs) {
		if c.Result != nil && c.Result.Name == name {
			return c.Result, nil
		} else if c.Node == name || OwnerOf(c.Node) == name && !p.Named(name).IsComposer() {
			return c, nil
		}
	}
	if _, err = p.StatefulNode(name); err != nil {
		return nil, err
	}
	return nil, fmt.Errorf("node %q keeps only what it needs to go on, and no copy of its result: read that from its sink's topic", name)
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
		subject := catalog.Subject{Step: n.Step, Layout: n.Layout, State: n.State, Origins: origins, Private: n.Private || n.IsInner()}
		c, err := catalog.Describe(subject, p.placementOf(n))
		if err == nil {
			c.Result, err = p.resultOf(n, subject)
		}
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
	by, hashed := in.HashedBy()
	// What is hashed by no column is all in one partition.
	if isTogether := hashed && len(by) == 0 && !n.Places; !isTogether && !in.Out.Keeps(key.Names()) {
		return placement
	}
	// An operator's promise says that keys have a home, and not which.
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
	// Other nodes may have changed in any way since the epoch. A Composer's only fit together.
	n, shapes := p.Named(c.Node), maps.Clone(from.Shapes)
	maps.DeleteFunc(shapes, func(name string, _ Shape) bool {
		if p.Named(OwnerOf(n.Name)).IsComposer() {
			return OwnerOf(name) != OwnerOf(n.Name) && OwnerOf(name) != OwnerOf(n.RenamedFrom)
		}
		return name != n.Name && name != n.RenamedFrom
	})
	claims, err := p.Claims(shapes)
	if err != nil {
		return nil, err
	}
	for name, owner := range claims {
		if owner == n.Name {
			return c.Load(ctx, from.Clock.TimeOf(name), func(each func([]byte) error) error { return from.Stream(ctx, name, each) }, keep)
		}
	}
	return c.NewExcerpt()
}

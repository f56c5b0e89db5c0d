package plan

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
)

// IsComposer reports that it is made of inner nodes, and finds its own inputs.
func (d NodeDef) IsComposer() bool {
	_, ok := d.Step.(op.Composer)
	return ok
}

// resultOf describes the rows that a node's owner gives, if that is a Composer and only takes the node's one by one. Otherwise it is nil.
func (p *Plan) resultOf(n *Node, subject catalog.Subject) (*catalog.Catalog, error) {
	owner := p.Named(OwnerOf(n.Name))
	var steps []op.Step
	from := owner
	for ; owner.IsComposer() && (from == owner || from.takesRowsSingly()); from = from.Inputs[0] {
		steps = slices.Insert(steps, 0, copyOf(from.Step))
	}
	if from != n || !n.Composed {
		return nil, nil
	}
	subject.Private = owner.Private
	c, err := catalog.Describe(subject, p.placementOf(n))
	if err != nil {
		return nil, err
	}
	return c.Through(owner.Name, steps), nil
}

// takesRowsSingly reports that it gives at most one row for each, made of that alone and in the same partition.
func (n *Node) takesRowsSingly() bool {
	return n.Composed && n.Step.Kind().Pure && len(n.Inputs) == 1 && n.Repartition == nil && n.Expands == ""
}

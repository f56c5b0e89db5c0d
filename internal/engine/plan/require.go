package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/latefilter"
	"github.com/varve-stream/varve/internal/engine/op"
)

// meetRequirements puts the hidden nodes that a keyed node needs between it and its inputs.
func (c *compiler) meetRequirements(n *Node, report op.Reporter) {
	if n.Keyed == nil {
		return
	}
	n.Out.Topics = nil
	for i := range n.Inputs {
		n.Out.MayBeLate = n.Out.MayBeLate || n.Inputs[i].Out.MayBeLate
		c.approach(n, i, report)
		// A broadcast has no say in where keys live.
		if !n.Requires(i).Broadcast {
			n.Out.Topics = op.SortedUnion(n.Out.Topics, n.Inputs[i].Out.Topics)
		}
		if need := n.Requires(i); need.Tombstones && need.Broadcast {
			routeTombstones(n.Inputs[i], nil, report)
		} else if need.Tombstones {
			routeTombstones(n.Inputs[i], n.Keyed.By, report)
		}
	}
	if _, hashed := n.Inputs[0].HashedBy(); n.Keyed.Local && n.State != nil && !n.State.Unkeyed && !hashed {
		n.PromisedKey = n.Keyed.By
	}
	if n.Matches() && n.Keyed.Local {
		checkHashedAlike(n, report)
	}
	if !n.Places && !n.Keyed.Local {
		n.Out.PlacedBy = op.SortedUnion(n.Keyed.By)
	}
}

// checkHashedAlike is for a node whose two inputs are promised to place keys alike.
func checkHashedAlike(n *Node, report op.Reporter) {
	left, isLeftHashed := n.Inputs[0].HashedBy()
	right, isRightHashed := n.Inputs[1].HashedBy()
	if isLeftHashed && isRightHashed && !slices.Equal(left, right) {
		report.At("copartitioned").Errorf("repartitions have placed its left input by (%s) and its right by (%s), so matches would be missed: "+
			"remove copartitioned, or repartition both by the join's key", strings.Join(left, ", "), strings.Join(right, ", "))
	}
}

func (c *compiler) approach(n *Node, input int, report op.Reporter) {
	insert := func(step op.Step) *Node {
		hidden := &Node{NodeDef: NodeDef{Name: n.Name, Private: n.Private, Step: step}, Inputs: []*Node{n.Inputs[input]}, Hidden: true, scope: n.scope}
		c.plan(hidden, []op.Edge{n.Inputs[input].Out}, report)
		n.Inputs[input], c.ordered = hidden, append(c.ordered, hidden)
		return hidden
	}
	need := n.Requires(input)
	if need.Broadcast {
		insert(&exchange.Repartition{Side: need.Side, ToAll: true})
		return
	}
	if rule := n.Clocks.Event; rule != nil {
		filter := insert(&latefilter.Filter{LateRule: *rule, Table: need.Table, LateTopic: lateTopic(c.job.Name)})
		if n.Keyed.Combiner != nil {
			filter.Guards = n
		}
	}
	if n.Keyed.Combiner != nil {
		insert(n.Keyed.Combiner).Combines = true
		n.Combined = true
	}
	by, _ := n.Inputs[input].HashedBy()
	if isPlaced := n.Keyed.Reuses && slices.Equal(by, op.SortedUnion(n.Keyed.By)); !n.Keyed.Local && !isPlaced {
		insert(&exchange.Repartition{By: n.Keyed.By, Side: need.Side})
	}
}

// routeTombstones marks the way from sources to a table whose key is given, so
// that their tombstones take it. It ends at a node that makes rows of its own, which no tombstone can then remove.
func routeTombstones(n *Node, key []string, report op.Reporter) {
	switch {
	case n.PassesTombstones:
		key = slices.Clone(key)
		for i, name := range key {
			key[i] = cmp.Or(n.MadeFrom[name], name)
		}
		for _, input := range n.Inputs {
			routeTombstones(input, key, report)
		}
	case n.Reads == nil:
		n.Layout.FeedsState = true
		return
	case n.Reads.Formats.Key == nil:
		if len(n.Reads.PartitionedBy) > 0 {
			key = n.Reads.PartitionedBy
		}
		if !op.ContainsAll(n.Out.Columns.Names(), key) {
			key = nil
		}
		if n.Layout.FeedsTable && !slices.Equal(key, n.Layout.TableKey) {
			report.Errorf("source %q feeds tables with different keys, so its tombstones are ambiguous: declare its Kafka key as partitioned_by", n.Name)
		}
		n.Layout.TableKey = key
	}
	n.Layout.FeedsTable = true
}

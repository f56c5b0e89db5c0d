package dataflow

import (
	"fmt"
	"slices"
	"sync"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
)

// Plan is a checked job. It never changes, so partitions share it.
type Plan struct {
	Name string
	// Inputs and Outputs are the topics read and written, sorted.
	Inputs, Outputs []string
	// Repartitions are the job's own topics, which it both writes and reads.
	Repartitions []string
	// CutsOver lets a fork write to its source's outputs.
	CutsOver bool

	onError   Policy
	dropState []string
	nodes     []*node
	usesTime  bool
	// inputIDs stand for Inputs in a place.
	inputIDs []uint32

	// The catalogs are made when first asked for, since that opens every node.
	describing sync.Once
	catalogs   []*Catalog
	catalogErr error
}

// Handle lets a public type carry a plan without showing it.
type Handle struct{ compiled *Plan }

// NewHandle wraps a plan.
func NewHandle(plan *Plan) Handle { return Handle{plan} }

func (h Handle) plan() *Plan { return h.compiled }

// PlanOf returns the plan in a value that embeds a Handle.
func PlanOf(carrier interface{ plan() *Plan }) *Plan { return carrier.plan() }

// Reads returns every topic that the job reads: its inputs, then its repartitions.
func (p *Plan) Reads() []string { return slices.Concat(p.Inputs, p.Repartitions) }

// UsesTime reports whether partitions need to be told the time, with Observe.
func (p *Plan) UsesTime() bool { return p.usesTime }

// NodeInfo describes a node to a person.
type NodeInfo struct {
	Name, Kind string
	From       []string
	// Topics are what a source reads or a sink writes.
	Topics []string
	// Through are the repartition topics that its rows cross to reach it.
	Through []string
	Columns columnar.Schema
	// Formats are those of a source or a sink.
	Formats Formats
	// PartitionedBy are columns whose equal values share a partition.
	PartitionedBy []string
	// UpdateKey is not nil when each row replaces the last with the same key.
	UpdateKey []string
	Stateful  bool
}

// Nodes describes the nodes, each after those that feed it.
func (p *Plan) Nodes() []NodeInfo {
	var infos []NodeInfo
	var through []string
	for _, n := range p.nodes {
		if r, ok := n.Step.(*Repartition); ok {
			through = append(through, r.topic)
		}
		if n.hidden {
			continue
		}
		_, stateful := n.shape()
		info := NodeInfo{
			Name: n.Name, Kind: n.Step.kind(), From: n.From, Through: through, Columns: n.out.columns,
			PartitionedBy: n.out.placedBy, UpdateKey: n.out.updateKey, Stateful: stateful,
		}
		switch step := n.Step.(type) {
		case *Source:
			info.Topics, info.Formats = step.Topics, step.resolved
		case *Sink:
			info.Topics, info.Formats = []string{step.Topic}, step.resolved
		}
		infos, through = append(infos, info), nil
	}
	return infos
}

// Source describes the named source.
func (p *Plan) Source(name string) (NodeInfo, error) {
	return p.find(name, "source", func(n NodeInfo) bool { return n.Kind == "source" })
}

// StatefulNode describes the named node, which must hold state.
func (p *Plan) StatefulNode(name string) (NodeInfo, error) {
	return p.find(name, "node with state", func(n NodeInfo) bool { return n.Stateful })
}

func (p *Plan) find(name, what string, eligible func(NodeInfo) bool) (NodeInfo, error) {
	var choices []string
	for _, n := range slices.DeleteFunc(p.Nodes(), func(n NodeInfo) bool { return !eligible(n) }) {
		if n.Name == name {
			return n, nil
		}
		choices = append(choices, n.Name)
	}
	return NodeInfo{}, fmt.Errorf("job %q has no %s named %q: %s", p.Name, what, name, suggest.Among(name, choices))
}

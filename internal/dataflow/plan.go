package dataflow

import (
	"fmt"
	"slices"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/suggest"
)

// Plan is a checked job. It never changes, so partitions share it.
type Plan struct {
	Name string
	// Inputs and Outputs are the topics read and written, sorted.
	Inputs, Outputs []string

	onError   Policy
	dropState []string
	nodes     []*node
}

// Handle lets a public type carry a plan without showing it.
type Handle struct{ compiled *Plan }

// NewHandle wraps a plan.
func NewHandle(plan *Plan) Handle { return Handle{plan} }

func (h Handle) plan() *Plan { return h.compiled }

// PlanOf returns the plan in a value that embeds a Handle.
func PlanOf(carrier interface{ plan() *Plan }) *Plan { return carrier.plan() }

// ControlTopic carries the job's cuts and restores.
func (p *Plan) ControlTopic() string { return p.Name + "-barriers" }

func (p *Plan) deadLetterTopic() string { return p.Name + "-dead-letters" }

// NodeInfo describes a node to a person.
type NodeInfo struct {
	Name, Kind string
	From       []string
	// Topics are what a source reads or a sink writes.
	Topics  []string
	Columns columnar.Schema
	// PartitionedBy are columns whose equal values share a partition.
	PartitionedBy []string
	// UpdateKey is not nil when each row replaces the last with the same key.
	UpdateKey []string
	Stateful  bool
}

// Nodes describes the nodes, each after those that feed it.
func (p *Plan) Nodes() []NodeInfo {
	infos := make([]NodeInfo, len(p.nodes))
	for i, n := range p.nodes {
		_, stateful := n.shape()
		infos[i] = NodeInfo{
			Name: n.Name, Kind: n.Step.kind(), From: n.From, Columns: n.out.columns,
			PartitionedBy: n.out.placedBy, UpdateKey: n.out.updateKey, Stateful: stateful,
		}
		switch step := n.Step.(type) {
		case *Source:
			infos[i].Topics = step.Topics
		case *Sink:
			infos[i].Topics = []string{step.Topic}
		}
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

// CheckPartitionCounts refuses topics that cannot keep a source's promise.
func (p *Plan) CheckPartitionCounts(counts map[string]int32) error {
	for _, n := range p.nodes {
		source, ok := n.Step.(*Source)
		if !ok || len(source.PartitionedBy) == 0 {
			continue
		}
		first := source.Topics[0]
		for _, topic := range source.Topics[1:] {
			if counts[topic] != counts[first] {
				return fmt.Errorf("source %q promises that equal keys share a partition, but topic %q has %d partitions and %q has %d: give them the same count",
					n.Name, first, counts[first], topic, counts[topic])
			}
		}
	}
	return nil
}

package plan

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/varve-stream/varve/columnar"
	"github.com/varve-stream/varve/internal/base/suggest"
	"github.com/varve-stream/varve/internal/engine/catalog"
	"github.com/varve-stream/varve/internal/engine/op"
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
	trial    bool

	OnError Policy
	// Graph has every node, hidden ones too, each after those that feed it.
	Graph []*Node

	dropState  []string
	usesTime   bool
	fileDigest string

	// The version is made when first asked for, since that may read the whole program.
	versioning sync.Once
	version    string

	// The catalogs are made when first asked for, since that opens every node.
	describing sync.Once
	catalogs   []*catalog.Catalog
	catalogErr error
}

// Reads returns every topic that the job reads: its inputs, then its repartitions.
func (p *Plan) Reads() []string { return slices.Concat(p.Inputs, p.Repartitions) }

// UsesTime reports whether partitions need to be told the time, with Observe.
func (p *Plan) UsesTime() bool { return p.usesTime }

// UsesTimeOf reports whether some node waits for the event time of an input.
func (p *Plan) UsesTimeOf(topic string) bool {
	return slices.ContainsFunc(p.Graph, func(n *Node) bool { return n.Reads != nil && n.FeedsTime && slices.Contains(n.Reads.Topics, topic) })
}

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
	Formats op.Formats
	// PartitionedBy are columns whose equal values share a partition.
	PartitionedBy []string
	// UpdateKey is not nil when each row replaces the last with the same key.
	UpdateKey []string
	// Table says that it is a table, and TableKey has the columns that tell its rows apart, if any are known to.
	Table    bool
	TableKey []string
	// Stateful says that it or one of its inner nodes has state, and KeepsInput that this holds rows of input for ever.
	Stateful, KeepsInput bool
	// Steps are the names of a query's inner nodes, each after those that feed it.
	Steps []string
}

// Nodes describes the nodes, each after those that feed it.
func (p *Plan) Nodes() []NodeInfo {
	var infos []NodeInfo
	through, reads, stateful, keepsInput := map[string][]string{}, map[string]*op.Reads{}, map[string]bool{}, map[string]bool{}
	steps := map[string][]string{}
	for _, n := range p.Graph {
		if n.Composed {
			steps[OwnerOf(n.Name)] = append(steps[OwnerOf(n.Name)], n.Name)
		}
		if n.Repartition != nil {
			through[OwnerOf(n.Name)] = append(through[OwnerOf(n.Name)], n.Topic)
		}
		if n.Reads != nil {
			reads[OwnerOf(n.Name)] = n.Reads
		}
		if n.State != nil {
			stateful[OwnerOf(n.Name)] = true
			keepsInput[OwnerOf(n.Name)] = keepsInput[OwnerOf(n.Name)] || n.keepsInput()
		}
		if n.Hidden || n.IsInner() {
			continue
		}
		info := NodeInfo{
			Name: n.Name, Kind: n.Step.Kind().Name, From: n.From, Through: through[n.Name], Columns: n.Out.Columns,
			PartitionedBy: n.Out.PlacedBy, UpdateKey: n.Out.UpdateKey, Stateful: stateful[n.Name], KeepsInput: keepsInput[n.Name], Steps: steps[n.Name],
		}
		if n.Out.IsTable() {
			info.Table, info.TableKey = true, n.Out.TableKey()
		}
		if !op.ContainsAll(n.Out.Columns.Names(), info.PartitionedBy) && n.Out.Changes {
			info.PartitionedBy = nil
		}
		if source := reads[n.Name]; source != nil {
			info.Topics, info.Formats = source.Topics, source.Formats
		} else if n.Writes != nil {
			info.Topics, info.Formats = []string{n.Writes.Topic}, n.Writes.Formats
		}
		infos = append(infos, info)
	}
	return infos
}

// keepsInput reports that its state has something of each row that has not been removed.
func (n *Node) keepsInput() bool {
	if n.Fires() || n.Clocks.Expires || n.callsUser || n.PassesTombstones || n.State.Sweeps {
		return false
	}
	// One that shows results, and takes a stream as it comes, keeps only those, unless it pairs two streams.
	pairs := len(n.Inputs) > 1 && !n.Requires(1).Table
	return pairs || n.isMirror() || n.State.Identity == nil || slices.ContainsFunc(edgesOf(n.Inputs), op.Edge.IsTable)
}

// HoldsForEpochs names a sink that sends only at epochs, if there is one.
func (p *Plan) HoldsForEpochs() string {
	for _, n := range p.Graph {
		if n.Writes != nil && n.Writes.AtEpochs && n.Inputs[0].Clocks.AtEpochs {
			return n.Name
		}
	}
	return ""
}

// Named returns the node that a definition has under a name, which must be one.
func (p *Plan) Named(name string) *Node {
	return p.Graph[slices.IndexFunc(p.Graph, func(n *Node) bool { return n.Name == name && !n.Hidden })]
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

// Disorder returns, after a trial, the lateness that would have held every row of each source that states none.
func (p *Plan) Disorder() map[string]time.Duration {
	found := map[string]time.Duration{}
	for _, n := range p.Graph {
		if n.Clocks.Event == nil {
			continue
		}
		n.eachBefore(func(from *Node) {
			if from.Disorder != nil {
				found[from.Name] = from.Disorder.Most()
			}
		})
	}
	return found
}

// WallClockReason says why the same input may not give the same state again, or returns nil.
func (p *Plan) WallClockReason() error {
	var reasons []error
	for _, n := range p.Graph {
		var why string
		switch {
		case n.Clocks.Processing:
			why = "has windows in processing time"
		case n.Clocks.Ticks:
			why = "has a wall-clock timer or TTL"
		case n.Clocks.Expires:
			why = "has a ttl"
		case n.RunsOn():
			why = "has idle_after"
		}
		if why != "" {
			return fmt.Errorf("node %q %s, so its state depends on the wall clock", n.Name, why)
		}
		if len(n.Inputs) == 2 && n.Requires(1).Table && n.Requires(1).Untimed && (n.Layout.FeedsState || !n.looksUp()) {
			return fmt.Errorf("node %q has a lookup, or a broadcast that is not in time order, so state depends on the order in which its two inputs arrived", OwnerOf(n.Name))
		}
		for _, table := range n.External {
			reasons = append(reasons, fmt.Errorf("node %q reads table %q, which has changed since", n.Name, table.Name))
		}
	}
	return errors.Join(reasons...)
}

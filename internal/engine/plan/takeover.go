package plan

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// A sink that comes to keep what it sends takes over a topic with keys that it has no record of. Its refill gives a removal for
// each row that is left out, and the mirrors on the way must pass those on. They do until an epoch, since other partitions send them too.

// takeoversAfter names those mirrors, and the filters on the way that know which keys the topic has had.
func (p *Plan) takeoversAfter(stored map[string]Shape, clock progress.Clock) (names []string) {
	takesOver := map[*Node]bool{}
	for _, sink := range p.Graph {
		for _, w := range sink.waysTakenOver(stored, clock) {
			for _, step := range w[1:] {
				soFar, known := takesOver[step]
				takesOver[step] = (soFar || !known) && (step.isMirror() || step.knowsKeysOf(sink, stored, clock))
			}
		}
	}
	// Another mirror may have had a row before there was a filter, which must then give every removal.
	for _, n := range p.Graph {
		if _, isStored := n.storedName(stored); isStored && !takesOver[n] {
			for _, step := range slices.Concat(n.waysToRefill(stored, clock)...) {
				takesOver[step] = takesOver[step] && step.isMirror()
			}
		}
	}
	for _, n := range p.Graph {
		if takesOver[n] {
			names = op.SortedUnion(names, []string{n.Name})
		}
	}
	return names
}

// sentRows returns the inner node that keeps the rows which a sink has sent, or nil.
func (n *Node) sentRows() *Node {
	if n.Writes == nil || !n.Inputs[0].isPrepared() || !n.Inputs[0].isHolder() {
		return nil
	}
	return n.Inputs[0]
}

// waysTakenOver lead to a sink from the holders that have written its topic with no mirror between.
func (n *Node) waysTakenOver(stored map[string]Shape, clock progress.Clock) []way {
	sent := n.sentRows()
	if sent == nil {
		return nil
	}
	name, isStored := sent.storedName(stored)
	return slices.DeleteFunc(slices.Clone(sent.ways), func(w way) bool {
		if isStored {
			return !slices.Contains(clock.Takeovers, name)
		}
		holder, _ := w[0].storedName(stored)
		return !slices.Contains(stored[holder].SinkTopics, n.Writes.Topic)
	})
}

// knowsKeysOf reports that the node is a filter through which every key of a sink's topic has come.
func (n *Node) knowsKeysOf(sink *Node, stored map[string]Shape, clock progress.Clock) bool {
	own, _ := n.storedName(stored)
	sent := sink.sentRows()
	if name, hasBegun := sent.storedName(stored); hasBegun {
		return slices.Contains(clock.Takeovers, own) && stored[name].Formulas == sent.feed.Formulas
	}
	// One that has yet to learn the keys from a refill does not know them.
	return slices.Contains(stored[own].SinkTopics, sink.Writes.Topic) && !slices.Contains(clock.Refills, own)
}

// MayTakeOverRemotely reports that a sink which keeps what it sends gets rows from other partitions.
func (p *Plan) MayTakeOverRemotely() bool {
	return slices.ContainsFunc(p.Graph, func(n *Node) bool {
		return n.sentRows() != nil && slices.ContainsFunc(slices.Concat(n.sentRows().ways...), func(step *Node) bool { return step.Repartition != nil })
	})
}

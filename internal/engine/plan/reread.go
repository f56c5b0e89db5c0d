package plan

import (
	"fmt"
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/engine/op"
	"github.com/varve-stream/varve/internal/engine/progress"
)

// A broadcast, or a stream on the right of a lookup or an as-of join, is a kept stream: later rows are judged by all that it has
// given, and no holder can send that again. A partition has one offset in a topic, so a new node gets the earlier rows only if
// nothing else takes that topic. Any other deploy that would leave a node without them is refused.

// takesStreamAsTable reports that the node's second input is a stream in which the first's rows look things up.
func (n *Node) takesStreamAsTable() bool { return n.State != nil && n.State.TakesStream }

func (n *Node) keepsStream() bool {
	return n.takesStreamAsTable() && n.keepsStreamIn(n.State.Parts)
}

func (n *Node) keepsStreamIn(parts map[string]string) bool {
	return n.State.KeepsStream == nil || n.State.KeepsStream(parts)
}

// topicsBehind returns those whose earlier rows the node would have given by now, less those that a refill makes up for.
func (n *Node) topicsBehind(stored map[string]Shape) (topics []string) {
	type visit struct {
		*Node
		// isRefilled says that a new mirror takes its rows.
		isRefilled bool
	}
	for queue, at := []visit{{Node: n}}, 0; at < len(queue); at++ {
		v := queue[at]
		switch _, isStored := v.storedName(stored); {
		case v.Reads != nil:
			topics = op.SortedUnion(topics, v.Reads.Topics)
		case v.isRefilled && isStored && v.isHolder():
			continue
		case v.isMirror() && !isStored:
			v.isRefilled = true
		case !v.Out.IsTable():
			v.isRefilled = false
		}
		for _, input := range v.Inputs {
			if next := (visit{input, v.isRefilled}); !slices.Contains(queue, next) {
				queue = append(queue, next)
			}
		}
	}
	return topics
}

// Rereads returns the topics that a partition with this state reads from their starts, since they feed only the kept streams of new nodes.
func (p *Plan) Rereads(stored map[string]Shape, clock progress.Clock) (topics []string) {
	// isBound is true of the nodes whose rows something else takes.
	isBound, feedsNew := map[*Node]bool{}, map[*Node]bool{}
	var bound []string
	for _, n := range slices.Backward(p.Graph) {
		// A repartition that has had rows may still hold some.
		isInUse := n.Repartition != nil && (!n.Hidden || clock.Stages[n.Topic].Unsettled != 0)
		isBound[n] = isBound[n] || !feedsNew[n] || n.State != nil || isInUse
		_, isStored := n.storedName(stored)
		for i, input := range n.Inputs {
			if i == 1 && n.keepsStream() && !isStored || !isBound[n] {
				feedsNew[input] = true
			} else {
				isBound[input] = true
			}
		}
		if n.Reads != nil && isBound[n] {
			bound = append(bound, n.Reads.Topics...)
		} else if n.Reads != nil {
			topics = op.SortedUnion(topics, n.Reads.Topics)
		}
	}
	return slices.DeleteFunc(topics, func(topic string) bool { return slices.Contains(bound, topic) })
}

// CheckKeptStream refuses a node whose kept stream would lack the rows that a partition has read, up to some offsets.
// KeptBy names the nodes that had all of a dormant topic when the job stopped reading it.
func (p *Plan) CheckKeptStream(n *Node, stored map[string]Shape, clock progress.Clock, offsets map[string]int64, keptBy func(topic string) []string) error {
	if !n.keepsStream() {
		return nil
	}
	name, isStored := n.storedName(stored)
	was := stored[name]
	if isStored && was.KeptTopics == nil && n.keepsStreamIn(was.Parts) {
		return nil // the first release did not say which topics it had
	}
	given := slices.Concat(was.KeptTopics, p.Rereads(stored, clock))
	for _, topic := range n.Inputs[1].topicsBehind(stored) {
		if offsets[topic] > 0 && !slices.Contains(given, topic) && !slices.Contains(keptBy(topic), name) {
			return fmt.Errorf("node %q would lack the rows that the job has already read of topic %q, which cannot be read again for it alone: "+
				"give it a source on a copy of that topic, run this version as a backfill and `cut-over`, or undo the change", OwnerOf(n.Name), topic)
		}
	}
	return nil
}

// KeptBy names the stored nodes whose kept streams have all that was read of a topic.
func KeptBy(stored map[string]Shape, topic string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(stored)), func(name string) bool { return !slices.Contains(stored[name].KeptTopics, topic) })
}

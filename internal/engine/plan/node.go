package plan

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/eventtime"
	"github.com/varve-stream/varve/internal/engine/exchange"
	"github.com/varve-stream/varve/internal/engine/op"
)

// Node is a NodeDef in its place in the graph.
type Node struct {
	NodeDef
	op.Props
	Inputs []*Node
	// Layout is what its operator is told.
	Layout *op.Layout
	status status
	// callsUser says that the node itself calls a user's code.
	callsUser bool
	// ways and feed are zero but for a mirror.
	ways []way
	feed Feed
	// sinkTopics are those that an aggregate or top of a stream, or a filter behind it, gives updates with no mirror between.
	sinkTopics []string
	// keptTopics feed its broadcast, or the stream on the right of its lookup or as-of join.
	keptTopics []string
	// definition is that of a Composer, whose first stateful inner node has it too.
	definition string
	// scope, unless empty, starts the names of its inner nodes in place of its owner's.
	scope string

	// Composed is set for a node that a Composer added.
	Composed bool
	// Hidden is set for a node that the compiler put before another, whose name it shares.
	Hidden bool
	// Repartition is not nil if its rows cross a topic of the job's own, which is Topic.
	Repartition *exchange.Repartition
	Topic       string
	// Combines is set for a Combiner, and Combined for the node that it serves.
	Combines, Combined bool
	// Guards, for a late filter before a Combiner, is the node that it serves.
	Guards *Node
	// FeedsTime says that a later node waits for its watermark, and FeedsStream that its rows can be late there, as a table's cannot.
	FeedsTime, FeedsStream bool
	// LoadsFirst says that it feeds a table which is read to its end first, and AwaitsTables are those that its rows must wait for.
	LoadsFirst   bool
	AwaitsTables []*Node
	// PromisedKey is its key, if only a promise says that each value of that is in one partition.
	PromisedKey []string
	// Disorder is nil but for a source in a trial that states no lateness.
	Disorder *eventtime.Disorder
}

// Fires reports whether the node waits for event time or processing time.
func (n *Node) Fires() bool { return n.Clocks.Event != nil || n.Clocks.Processing }

// RunsOn reports that it is a source whose time, which some node waits for, runs on with the wall clock.
func (n *Node) RunsOn() bool { return n.Reads != nil && n.FeedsTime && n.Reads.EventTime.RunsOn() }

// Matches reports that it pairs its inputs' rows.
func (n *Node) Matches() bool { return n.Keyed != nil && n.Keyed.Matches }

// Placer returns the node that put this one's rows where they are. Queries, imports and rescales all go by it.
func (n *Node) Placer() *Node {
	for !n.Places {
		n = n.Inputs[0]
	}
	return n
}

// HashedBy returns the columns, in the order in which they are hashed, by which the job itself placed the node's rows.
func (n *Node) HashedBy() (columns []string, ok bool) {
	if n.Places && n.Repartition == nil {
		return nil, false
	} else if n.Places {
		return n.Out.PlacedBy, true
	}
	// A join may add to PlacedBy and sort it, so that only the way from the repartition tells.
	by, ok := n.Inputs[0].HashedBy()
	was := n.Inputs[0].Out.PlacedBy
	for _, name := range by {
		if n.Keyed == nil && len(n.Out.PlacedBy) == len(was) { // it may rename them
			name = n.Out.PlacedBy[slices.Index(was, name)]
		}
		columns = append(columns, name)
	}
	if !ok || !op.ContainsAll(n.Out.PlacedBy, columns) {
		return nil, false
	}
	return columns, true
}

// eachBefore visits, once each, the node and all that its rows come from, other than through a table.
func (n *Node) eachBefore(visit func(*Node)) {
	for queue, at := []*Node{n}, 0; at < len(queue); at++ {
		visit(queue[at])
		for i, input := range queue[at].Inputs {
			if !queue[at].Requires(i).Table && !slices.Contains(queue, input) {
				queue = append(queue, input)
			}
		}
	}
}

// timeSources returns the sources that give the node's rows their times.
func (n *Node) timeSources() (sources []op.TimeSource) {
	n.eachBefore(func(from *Node) {
		if from.Reads != nil {
			sources = append(sources, op.TimeSource{Name: from.Name, Reads: from.Reads})
		}
	})
	return sources
}

// backdater names a node before it that gives rows their times, unless the job allows late rows.
func (n *Node) backdater() (name string) {
	if slices.ContainsFunc(n.timeSources(), func(s op.TimeSource) bool { return s.EventTime.AllowsLate() || s.EventTime.RunsOn() }) {
		return ""
	}
	n.eachBefore(func(from *Node) {
		if from.Clocks.OwnTimes {
			name = from.Name
		}
	})
	return name
}

package dataflow

import (
	"maps"
	"slices"

	"github.com/varve-stream/varve/internal/base/record"
)

// A table whose times do not say when it is complete is read to its end before the rows that look
// things up in it. Each of its partitions says when it has got there, and the repartitions pass that on.

// loadsTableFirst reports whether the node's second input is such a table.
func (n *node) loadsTableFirst() bool {
	if len(n.inputs) < 2 || !n.readsTable(1) {
		return false
	}
	return !n.waitsFor(1) || slices.ContainsFunc(n.inputs[1].timeSources(), func(from *node) bool {
		settings := from.Step.(*Source).EventTime
		return settings.Column != "" && !settings.allowsLate()
	})
}

// traceTables marks the nodes that feed such tables, and those whose rows wait for them.
func traceTables(plan *Plan) {
	var tableTopics []string
	for _, n := range slices.Backward(plan.nodes) {
		for i, input := range n.inputs {
			input.loadsFirst = input.loadsFirst || n.loadsFirst || i == 1 && n.loadsTableFirst()
		}
		if source, ok := n.Step.(*Source); ok && n.loadsFirst {
			tableTopics, plan.usesTime = append(tableTopics, source.Topics...), true
		}
	}
	for _, n := range plan.nodes {
		if !n.loadsTableFirst() {
			continue
		}
		// A topic that feeds a table cannot also wait for one, since the two might wait for each other.
		if slices.ContainsFunc(n.inputs[0].timeSources(), func(from *node) bool {
			return slices.ContainsFunc(from.Step.(*Source).Topics, func(topic string) bool { return slices.Contains(tableTopics, topic) })
		}) {
			continue
		}
		n.inputs[0].eachBefore(func(from *node) { from.awaitsTables = append(from.awaitsTables, n.inputs[1]) })
	}
}

// isLoaded reports that all which the node's inputs held at first has reached it.
func (s *site) isLoaded() bool {
	switch op := s.operator.(type) {
	case *sourceOperator:
		for _, clock := range op.clocks {
			if !clock.Loaded {
				return false
			}
		}
		return true
	case *exchange:
		return len(op.heard()) > 0 && !slices.ContainsFunc(op.heard(), func(from Sender) bool { return !from.Loaded })
	}
	return !s.remainder.isLeft() && !slices.ContainsFunc(s.previous, func(from *site) bool { return !from.isLoaded() })
}

func (s *site) awaitsTable() bool {
	return slices.ContainsFunc(s.awaitsTables, func(table *node) bool { return !s.partition.siteOf[table].isLoaded() })
}

// AwaitsTable reports that an input's rows must wait until a table has been read.
func (p *Partition) AwaitsTable(input int) bool {
	return slices.ContainsFunc(p.readers[input], func(s *sourceOperator) bool { return s.awaitsTable() })
}

// EndTables takes it that the tables have been read as far as they can be.
func (p *Partition) EndTables() {
	for _, source := range p.sources {
		for _, clock := range source.clocks {
			clock.Loaded = source.loadsFirst
		}
	}
}

// Admits counts the first records of a repartition that need not wait for a table. Their senders have seen it
// loaded, so it is on its way here, unless they sent the rows before the job had the table, and an epoch now stops it.
func (p *Partition) Admits(topic string, records []record.In, aligning int64) int {
	isComing := func(other *exchange) bool { return other.loadsFirst && !other.isAligned(aligning) }
	if !p.exchanges[topic].awaitsTable() || aligning != NoEpoch && !slices.ContainsFunc(slices.Collect(maps.Values(p.exchanges)), isComing) {
		return len(records)
	}
	for i, r := range records {
		if m, err := decodeMessage(r.Value); err == nil && m.holdsRows() && m.timeline == p.env.Timeline {
			return i
		}
	}
	return len(records)
}

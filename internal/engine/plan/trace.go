package plan

import (
	"slices"

	"github.com/varve-stream/varve/internal/engine/latefilter"
	"github.com/varve-stream/varve/internal/engine/op"
)

// traceTime marks the nodes whose watermarks some later node waits for.
func traceTime(plan *Plan) {
	for _, n := range slices.Backward(plan.Graph) {
		plan.usesTime = plan.usesTime || n.Fires() || n.Clocks.Ticks || n.Clocks.Expires
		byEventTime := n.Clocks.Event != nil
		for i, input := range n.Inputs {
			input.FeedsTime = input.FeedsTime || !n.Requires(i).Untimed && (byEventTime || n.FeedsTime && !n.Clocks.Processing)
			input.FeedsStream = input.FeedsStream || !n.Requires(i).Table && (byEventTime || n.FeedsStream)
		}
	}
}

// checkTimeOfTables refuses to wait for a table's watermark. A source of changes has none, and any other would overtake the changes that wait for a commit.
func (c *compiler) checkTimeOfTables(plan *Plan) {
	at := slices.IndexFunc(plan.Graph, func(n *Node) bool { return n.FeedsTime && n.Out.IsTable() })
	if at >= 0 && len(c.problems) == 0 {
		c.report(OwnerOf(plan.Graph[at].Name)).Errorf("it is a table, whose changes have no watermark, and a later node goes by event time: " +
			"derive the period as a column and aggregate by that, or write the changes to a topic and read that as a stream")
	}
}

// A table whose times do not say when it is complete is read to its end before the rows that look
// things up in it. Each of its partitions says when it has got there, and the repartitions pass that on.

// loadsFirstAt reports whether an input of the node is such a table.
func (n *Node) loadsFirstAt(input int) bool {
	need := n.Requires(input)
	return need.Table && (need.Untimed || slices.ContainsFunc(n.Inputs[input].timeSources(), func(from op.TimeSource) bool {
		return from.EventTime.Column != "" && !from.EventTime.AllowsLate()
	}))
}

// traceTables marks the nodes that feed such tables, and those whose rows wait for them.
func traceTables(plan *Plan) {
	var tableTopics []string
	for _, n := range slices.Backward(plan.Graph) {
		for i, input := range n.Inputs {
			input.LoadsFirst = input.LoadsFirst || n.LoadsFirst || n.loadsFirstAt(i)
		}
		if n.Reads != nil && n.LoadsFirst {
			tableTopics, plan.usesTime = append(tableTopics, n.Reads.Topics...), true
		}
	}
	feedsTable := func(from op.TimeSource) bool {
		return slices.ContainsFunc(from.Topics, func(topic string) bool { return slices.Contains(tableTopics, topic) })
	}
	for _, n := range plan.Graph {
		for i, table := range n.Inputs {
			// A topic that feeds a table must take care in waiting for one, since the two might wait for each other.
			if n.looksUpAt(i) && plan.sharedTopic(n.Inputs[0], table) == "" || n.loadsFirstAt(i) && !slices.ContainsFunc(n.Inputs[0].timeSources(), feedsTable) {
				n.Inputs[0].eachBefore(func(from *Node) { from.AwaitsTables = append(from.AwaitsTables, table) })
			}
		}
	}
}

// looksUpAt reports that an input is a table by key, of which nothing but its end says that it is complete.
func (n *Node) looksUpAt(input int) bool {
	need := n.Requires(input)
	return need.Table && need.Untimed && !need.Broadcast
}

// looksUp reports that the node's first input only passes through it, to find rows in its second.
func (n *Node) looksUp() bool {
	return len(n.Inputs) == 2 && n.Requires(1).Table && !n.Requires(1).Broadcast
}

// sharedTopic returns a topic of some rows that must be read before a table can be complete, if there is one.
func (p *Plan) sharedTopic(rows, table *Node) string {
	var topics []string
	for _, source := range rows.timeSources() {
		topics = append(topics, source.Topics...)
	}
	for queue, at := []*Node{table}, 0; at < len(queue); at++ {
		before := slices.Clone(queue[at].Inputs)
		for i := 0; queue[at].Reads != nil && i < len(queue[at].Reads.Topics); i++ {
			topic := queue[at].Reads.Topics[i]
			if slices.Contains(topics, topic) {
				return topic
			}
			before = append(before, p.tablesBefore(topic)...)
		}
		queue = append(queue, slices.DeleteFunc(before, func(n *Node) bool { return slices.Contains(queue, n) })...)
	}
	return ""
}

// tablesBefore returns those that a topic waits for, on behalf of any of its sources.
func (p *Plan) tablesBefore(topic string) (tables []*Node) {
	for _, n := range p.Graph {
		if n.Reads != nil && slices.Contains(n.Reads.Topics, topic) {
			tables = append(tables, n.AwaitsTables...)
		}
	}
	return tables
}

// traceUsersCode limits the steps of the nodes whose rows reach a user's code without crossing a repartition.
func traceUsersCode(plan *Plan) {
	for _, n := range slices.Backward(plan.Graph) {
		for _, input := range n.Inputs {
			if n.Repartition == nil {
				input.StepRows = JointStepRows(input.StepRows, n.StepRows)
			}
		}
	}
}

// JointStepRows is the limit for a node that feeds two. Of two that are below a whole batch it is the larger, since that one's node needs it.
func JointStepRows(a, b int) int {
	if min(a, b) > 0 && max(a, b) == op.BatchRows {
		return min(a, b)
	}
	return max(a, b)
}

// layOut works out, from the sinks back, which columns each node must carry, and fills in the rest of its Layout.
func layOut(graph []*Node) {
	wanted := map[*Node]op.Names{}
	for _, n := range slices.Backward(graph) {
		n.Layout.Out, n.Layout.Carried = n.Out, wanted[n].With(n.Out.UpdateKey...).Of(n.Out.All())
		needsTimes := n.Clocks.Event != nil || n.Layout.MustBeTimed && !n.Clocks.Processing && !n.Clocks.OwnTimes
		for i, input := range n.Inputs {
			input.Layout.MustBeTimed = input.Layout.MustBeTimed || needsTimes && !n.Requires(i).Untimed
			input.Layout.FeedsState = input.Layout.FeedsState || !isLookedUp(n.Requires(i)) && (n.State != nil && !n.looksUp() || n.Layout.FeedsState)
		}
		// A join asks both inputs for the columns of either, so wanted can name some that n lacks.
		for name := range n.Step.Needs(op.NamesIn(n.Layout.Carried)) {
			for _, input := range n.Inputs {
				wanted[input] = wanted[input].With(name)
			}
		}
	}
	for _, n := range graph {
		l := n.Layout
		l.Stamped = n.FeedsTime || len(op.SharedNames(l.Carried, op.TimeSchema)) > 0
		_, filtersLate := n.Step.(*latefilter.Filter)
		for _, input := range n.Inputs {
			in := op.Inflow{Edge: input.Out, Carried: input.Layout.Carried}
			if filtersLate || n.Clocks.Event != nil {
				in.Sources = input.timeSources()
			}
			l.In = append(l.In, in)
		}
		if n.Fires() {
			l.Backdater = n.backdater()
		}
	}
}
